einsum_add_library(EinsumTargetPlan IR
  SOURCES HostValues.cpp TranslateRequirements.cpp
          TranslateSteps.cpp TranslateToPlan.cpp
  LINK EinsumHostTransforms EinsumPlan MLIRGPUDialect MLIRSCFDialect
       MLIRTransformUtils)
