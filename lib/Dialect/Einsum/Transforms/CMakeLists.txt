einsum_add_library(EinsumTransforms IR
  SOURCES Draft.cpp IndexOrder.cpp OrderPairwise.cpp PermuteIndices.cpp Simplify.cpp
          Slicing.cpp
  LINK EinsumDialect EinsumOrder MLIRFuncDialect MLIRPass MLIRTransforms)
