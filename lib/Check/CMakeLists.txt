einsum_add_library(EinsumCheck LLVM
  SOURCES
    BoundStep.cpp
    DirectSum.cpp
    Evaluator.cpp
    Model.cpp
    Profile.cpp
    Ratios.cpp
    Roundoff.cpp
    Sampler.cpp
    Simulator.cpp
    WholeResults.cpp
    WholeRun.cpp
  LINK
    EinsumReference
    EinsumRuntime
    EinsumSchedule
)
# The inner loops gain nothing from -O3, and the rest is not worth optimising.
target_compile_options(EinsumCheck PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(
  BoundStep.cpp Profile.cpp Ratios.cpp
  Roundoff.cpp Simulator.cpp WholeRun.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
