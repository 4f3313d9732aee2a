einsum_add_library(EinsumTransforms IR
  SOURCES Draft.cpp IndexOrder.cpp Magnitudes.cpp OrderPairwise.cpp
          PermuteIndices.cpp SetTarget.cpp Simplify.cpp Slicing.cpp Splitter.cpp
  LINK EinsumDialect EinsumOrder MLIRFuncDialect MLIRPass MLIRTransforms)
