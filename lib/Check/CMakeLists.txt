einsum_add_library(EinsumCheck IR
  SOURCES
    BoundStep.cpp
    Cone.cpp
    DirectSum.cpp
    Evaluator.cpp
    Profile.cpp
    Ratios.cpp
    Roundoff.cpp
    Sampler.cpp
    Simulator.cpp
    StepReader.cpp
    SyntheticData.cpp
    Totals.cpp
    Traffic.cpp
    WholeResults.cpp
    WholeRun.cpp
  LINK
    EinsumDialect
    EinsumReference
    EinsumRuntime
    EinsumSchedule
    EinsumTargetPlan
    EinsumTileTransforms
    MLIRLinalgDialect
    MLIRMathDialect
    MLIRParser
)
# It has the loops over whole tensors.
set_source_files_properties(WholeResults.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
