einsum_add_library(EinsumHostTransforms IR
  SOURCES Additivity.cpp BuildKernels.cpp ChainKernels.cpp Combiners.cpp FinishKernels.cpp FormKernels.cpp
          Fusion.cpp HostFunction.cpp LogSumExp.cpp PlanWorkspace.cpp SliceToFit.cpp Slices.cpp
          Speculate.cpp Supported.cpp TensorGraph.cpp
  LINK EinsumDialect EinsumTileTransforms MLIRAffineDialect MLIRArithDialect
       MLIRComplexDialect MLIRFuncDialect MLIRGPUDialect MLIRLinalgDialect
       MLIRMathDialect MLIRNVVMDialect
       MLIRPass MLIRTensorDialect)
