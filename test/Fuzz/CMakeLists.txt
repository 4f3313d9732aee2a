set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

# einsum_add_fuzzer(Name SOURCES ... [LINK ...])
#
# einsum-fuzz-name, from NameFuzzer.cpp. SOURCES, which are patterns under lib,
# are compiled anew with the instrumentation. LINK gives the rest without it.
function(einsum_add_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  string(TOLOWER "einsum-fuzz-${name}" target)
  list(TRANSFORM ARG_SOURCES PREPEND "${PROJECT_SOURCE_DIR}/lib/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${target} EXCLUDE_FROM_ALL ${name}Fuzzer.cpp ${sources})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(${target} PRIVATE -O1 -gline-tables-only -UNDEBUG ${sanitizers})
  target_link_options(${target} PRIVATE ${sanitizers})
  target_link_libraries(${target} PRIVATE ${ARG_LINK})
  # clang-tidy would check each of the sources twice.
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  # test_fuzz.py makes a dictionary of their strings.
  list(JOIN sources "\n" lines)
  file(CONFIGURE OUTPUT "${target}.sources" CONTENT "${lines}\n")
endfunction()

einsum_add_fuzzer(Subscripts SOURCES Subscripts/*.cpp LINK EinsumSubscripts)
einsum_add_fuzzer(Spelling
  SOURCES Compiler/Spelling.cpp Layout/Layout.cpp Schedule/Schedule.cpp
  LINK EinsumPlan EinsumSchedule)
einsum_add_fuzzer(Source SOURCES Registration/Source.cpp LINK EinsumSource)
einsum_add_fuzzer(Npy SOURCES Reference/Array.cpp Reference/Npy.cpp LINK EinsumReference)
einsum_add_fuzzer(Tuning
  SOURCES Compiler/InputFiles.cpp Compiler/TuningFile.cpp Layout/*.cpp
          Schedule/Instruction.cpp Schedule/Mapping.cpp Schedule/Problem.cpp Schedule/Schedule.cpp
  LINK EinsumPlan EinsumSchedule)
foreach(name IN ITEMS subscripts spelling source npy tuning)
  einsum_use_llvm(einsum-fuzz-${name})
endforeach()

einsum_add_fuzzer(Package
  SOURCES Plan/*.cpp Runtime/CallChecker.cpp Runtime/Executable.cpp Runtime/Launcher.cpp
  LINK EinsumRuntime)

einsum_add_fuzzer(PTX SOURCES Simulator/*.cpp)
target_include_directories(einsum-fuzz-ptx PRIVATE "${PROJECT_SOURCE_DIR}/lib/Simulator")
# Optimising the instructions, which never run here, would take minutes.
target_compile_options(einsum-fuzz-ptx PRIVATE -O0)
