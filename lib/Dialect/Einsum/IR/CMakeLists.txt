einsum_add_library(EinsumDialect IR
  SOURCES Boundary.cpp EinsumOps.cpp ElementTypes.cpp ExtentAnalysis.cpp
          Machine.cpp
          SliceLoops.cpp
  LINK EinsumSchedule EinsumSubscripts MLIRAsmParser
       MLIRFunctionInterfaces MLIRIR MLIRLinalgDialect
       MLIRSCFDialect MLIRSideEffectInterfaces MLIRTensorDialect)
