einsum_add_library(EinsumNest IR
  SOURCES Indices.cpp NestOps.cpp
  LINK EinsumHost MLIRArithDialect)
