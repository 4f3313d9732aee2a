einsum_add_library(EinsumDialect IR
  SOURCES Boundary.cpp EinsumOps.cpp ElementTypes.cpp ExtentAnalysis.cpp
          Machine.cpp SliceLoops.cpp Upgrade.cpp
  LINK EinsumSchedule EinsumSubscripts MLIRArithDialect MLIRAsmParser
       MLIRComplexDialect MLIRFunctionInterfaces MLIRIR MLIRLinalgDialect
       MLIRSCFDialect MLIRSideEffectInterfaces MLIRTensorDialect)
