einsum_add_unit_test(SpellingTest SOURCES SpellingTest.cpp LINK EinsumSpelling EinsumPlan)

# The runtime's C interface, for compiled.py to load.
add_library(einsum_test_runtime MODULE $<TARGET_OBJECTS:EinsumRuntimeC>)
target_link_libraries(einsum_test_runtime PRIVATE EinsumRuntime)
target_link_options(einsum_test_runtime PRIVATE LINKER:--exclude-libs,ALL)

# The parsers are compiled anew, with the fuzzer's instrumentation.
set(lib "${PROJECT_SOURCE_DIR}/lib")
add_executable(einsum-fuzz-text EXCLUDE_FROM_ALL
  TextFuzzer.cpp "${lib}/Compiler/Spelling.cpp" "${lib}/Registration/Source.cpp"
  "${lib}/Subscripts/Bind.cpp" "${lib}/Subscripts/Parse.cpp")
einsum_use_llvm(einsum-fuzz-text)
target_link_libraries(einsum-fuzz-text PRIVATE EinsumSchedule)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(einsum-fuzz-text PRIVATE -O1 -UNDEBUG ${sanitizers})
target_link_options(einsum-fuzz-text PRIVATE ${sanitizers})
