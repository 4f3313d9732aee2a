einsum_add_library(EinsumToLinalg IR
  SOURCES EinsumToLinalg.cpp Scalars.cpp
  LINK EinsumDialect EinsumTransforms MLIRArithDialect MLIRComplexDialect MLIRFuncDialect
       MLIRLinalgDialect MLIRPass MLIRTensorDialect)
