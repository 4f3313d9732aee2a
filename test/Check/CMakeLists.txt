einsum_add_unit_test(CheckTest SOURCES CheckTest.cpp LINK EinsumCheck)
add_dependencies(CheckTest einsum_sim)
target_compile_definitions(CheckTest PRIVATE "SIMULATOR=\"$<TARGET_FILE:einsum_sim>\"")
