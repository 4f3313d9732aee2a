einsum_add_library(EinsumCheck IR
  SOURCES
    BoundStep.cpp
    Cone.cpp
    DirectSum.cpp
    Evaluator.cpp
    Model.cpp
    Profile.cpp
    Ratios.cpp
    Roundoff.cpp
    Sampler.cpp
    Simulator.cpp
    StepReader.cpp
    SyntheticData.cpp
    WholeResults.cpp
    WholeRun.cpp
  LINK
    EinsumDialect
    EinsumReference
    EinsumRuntime
    EinsumSchedule
    EinsumTargetPlan
    MLIRLinalgDialect
    MLIRMathDialect
    MLIRParser
)
# It has the loops over whole tensors.
set_source_files_properties(WholeResults.cpp
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
