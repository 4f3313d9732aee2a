# The simulator shares no code with the compiler, so that one misreading of the
# PTX manual cannot sit on both sides and cancel out.

set(execution_sources
  AtomicOps.cpp
  BarrierOps.cpp
  BulkCopyOps.cpp
  Cluster.cpp
  ConvertOps.cpp
  FloatOps.cpp
  GlobalAccess.cpp
  IntegerOps.cpp
  Lanewise.cpp
  MatrixUnit.cpp
  MbarrierOps.cpp
  MemoryOps.cpp
  MmaOps.cpp
  MoveOps.cpp
  SharedMemory.cpp
  Warp.cpp
  WarpOps.cpp
  WgmmaOps.cpp)

# The driver comes first, so that the linker keeps its copies of inline
# functions: they must run on any CPU, to be able to refuse it.
add_library(einsum_sim SHARED
  Controls.cpp
  ControlFlow.cpp
  Decoder.cpp
  Driver.cpp
  DriverLaunch.cpp
  DriverMemory.cpp
  DriverStreams.cpp
  Fault.cpp
  KernelParser.cpp
  Launch.cpp
  Lexer.cpp
  Memory.cpp
  ModuleParser.cpp
  ${execution_sources})
target_include_directories(einsum_sim PUBLIC
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_options(einsum_sim PRIVATE
  -ffp-contract=off -fno-math-errno $<$<CONFIG:Release>:-O2>)
target_link_libraries(einsum_sim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Its calls of its own functions must not reach a real driver in the process,
# and threads that have used it run its code when they end.
target_link_options(einsum_sim PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)

include(CheckCXXSourceRuns)
check_cxx_source_runs(
  "int main() { return !__builtin_cpu_supports(\"avx2\") || !__builtin_cpu_supports(\"fma\"); }"
  EINSUM_HOST_HAS_AVX2)
option(EINSUM_SIM_AVX2 "Build the simulator for CPUs with AVX2" ${EINSUM_HOST_HAS_AVX2})
if(EINSUM_SIM_AVX2)
  set_source_files_properties(${execution_sources} PROPERTIES
    COMPILE_OPTIONS -march=x86-64-v3)
  target_compile_definitions(einsum_sim PRIVATE EINSUM_SIM_NEEDS_AVX2)
endif()
