cmake_minimum_required(VERSION 3.24)

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_SOURCE_DIR}/cmake")
include(ChooseCompiler)

project(einsumc VERSION 0.3.0 LANGUAGES C CXX)

option(EINSUM_BUILD_TESTS "Build the unit tests and the check-einsum target" ON)
set(EINSUM_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

include(GNUInstallDirs)
include(Toolchain)
include(StaticMLIR)
include(AddEinsum)

add_subdirectory(include/einsum)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python-bindings)
add_subdirectory(benchmarks)
add_subdirectory(kit)
include(Install)
if(EINSUM_BUILD_TESTS)
  add_subdirectory(test)
endif()
