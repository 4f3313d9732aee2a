einsum_add_library(EinsumTargetPlan IR
  SOURCES HostValues.cpp TranslateRequirements.cpp
          TranslateSteps.cpp TranslateTime.cpp TranslateToPlan.cpp
  LINK EinsumHost EinsumPlan MLIRGPUDialect MLIRSCFDialect
       MLIRTransformUtils)
