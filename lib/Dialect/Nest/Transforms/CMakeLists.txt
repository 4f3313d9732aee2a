einsum_add_library(EinsumNestTransforms IR
  SOURCES DecideFusion.cpp FuseNests.cpp Graph.cpp
  LINK EinsumDialect EinsumNest EinsumTileTransforms MLIRPass MLIRSCFDialect)
