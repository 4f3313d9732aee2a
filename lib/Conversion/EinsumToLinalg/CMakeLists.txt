einsum_add_library(EinsumToLinalg IR
  SOURCES EinsumToLinalg.cpp Scalars.cpp
  LINK EinsumDialect MLIRArithDialect MLIRComplexDialect MLIRFuncDialect
       MLIRLinalgDialect MLIRPass MLIRTensorDialect)
