einsum_add_library(EinsumDialect IR
  SOURCES Boundary.cpp EinsumOps.cpp ElementTypes.cpp ExtentAnalysis.cpp
  LINK EinsumSubscripts MLIRFunctionInterfaces MLIRIR MLIRLinalgDialect
       MLIRSideEffectInterfaces MLIRTensorDialect)
