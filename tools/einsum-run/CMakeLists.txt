einsum_add_library(EinsumInterpreter IR
  SOURCES Expected.cpp Interpreter.cpp
  LINK EinsumCheck EinsumDialects EinsumSource MLIRParser)

einsum_add_tool(einsum-run
  SOURCES
    Adjust.cpp
    Arguments.cpp
    Assemble.cpp
    Machine.cpp
    Report.cpp
    Runner.cpp
    Suite.cpp
    Targets.cpp
    einsum-run.cpp
  LINK
    EinsumCompiler
    EinsumInterpreter
)
target_compile_definitions(einsum-run PRIVATE
  "EINSUM_LIBDIR=\"${CMAKE_INSTALL_LIBDIR}\"")
target_compile_options(einsum-run PRIVATE $<$<CONFIG:Release>:-O1>)
add_dependencies(einsum-run einsum_sim)
# It goes to GPU machines on its own, where it needs only glibc and the driver.
if(NOT EINSUM_SANITIZE)
  target_link_options(einsum-run PRIVATE -static-libstdc++ -static-libgcc)
endif()
