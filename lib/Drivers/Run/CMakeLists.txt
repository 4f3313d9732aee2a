einsum_add_library(EinsumRun LLVM
  SOURCES
    Adjust.cpp
    Arguments.cpp
    Assemble.cpp
    Machine.cpp
    Outputs.cpp
    Report.cpp
    RunMain.cpp
    Runner.cpp
    Suite.cpp
    Targets.cpp
    Watchdog.cpp
  LINK
    EinsumCompiler
    EinsumInterpreter
)
target_compile_definitions(EinsumRun PRIVATE
  "EINSUM_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")
target_compile_options(EinsumRun PRIVATE $<$<CONFIG:Release>:-O1>)
