einsum_add_library(EinsumDialect IR
  SOURCES Boundary.cpp EinsumOps.cpp ElementTypes.cpp ExtentAnalysis.cpp
          SliceLoops.cpp
  LINK EinsumSubscripts MLIRFunctionInterfaces MLIRIR MLIRLinalgDialect
       MLIRSCFDialect MLIRSideEffectInterfaces MLIRTensorDialect)
