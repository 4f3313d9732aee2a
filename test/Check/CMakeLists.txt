einsum_add_unit_test(CheckTest
  SOURCES CheckTest.cpp SourceTest.cpp
  LINK EinsumCompiler EinsumInterpreter)
add_dependencies(CheckTest einsum_sim)
target_compile_definitions(CheckTest PRIVATE "SIMULATOR=\"$<TARGET_FILE:einsum_sim>\"")
