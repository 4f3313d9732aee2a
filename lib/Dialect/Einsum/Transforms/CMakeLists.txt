einsum_add_library(EinsumTransforms IR
  SOURCES ChooseSteps.cpp Draft.cpp EmitSteps.cpp IndexOrder.cpp Magnitudes.cpp
          OrderPairwise.cpp PermuteIndices.cpp SetTarget.cpp Simplify.cpp
          StepLayouts.cpp StepTree.cpp StepWork.cpp StoredValues.cpp
          Transpositions.cpp
  LINK EinsumDialect EinsumOrder EinsumSchedule MLIRFuncDialect MLIRPass
       MLIRTransforms)
