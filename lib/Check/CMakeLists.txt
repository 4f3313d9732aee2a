einsum_add_library(EinsumCheck LLVM
  SOURCES
    Array.cpp
    BoundStep.cpp
    DirectSum.cpp
    Evaluator.cpp
    Files.cpp
    Indexing.cpp
    Model.cpp
    Npy.cpp
    Number.cpp
    Operations.cpp
    Profile.cpp
    Ratios.cpp
    Reference.cpp
    Roundoff.cpp
    Sampler.cpp
    Simulator.cpp
    WholeResults.cpp
    WholeRun.cpp
  LINK
    EinsumRuntime
    EinsumSchedule
)
# The inner loops gain nothing from -O3, and the rest is not worth optimising.
target_compile_options(EinsumCheck PRIVATE $<$<CONFIG:Release>:-O2>)
set_source_files_properties(
  BoundStep.cpp Files.cpp Indexing.cpp Npy.cpp Operations.cpp Profile.cpp Ratios.cpp
  Roundoff.cpp Simulator.cpp WholeRun.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
