einsum_add_library(EinsumHostTransforms IR
  SOURCES FinishKernels.cpp HostFunction.cpp Speculate.cpp
  LINK EinsumDialect EinsumTileTransforms MLIRAffineDialect MLIRArithDialect
       MLIRComplexDialect MLIRFuncDialect MLIRGPUDialect MLIRMathDialect
       MLIRNVVMDialect MLIRPass)
