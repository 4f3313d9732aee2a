einsum_add_unit_test(SpellingTest SOURCES SpellingTest.cpp LINK EinsumSpelling EinsumPlan)

# The runtime's C interface, for compiled.py to load.
add_library(einsum_test_runtime MODULE $<TARGET_OBJECTS:EinsumRuntimeC>)
target_link_libraries(einsum_test_runtime PRIVATE EinsumRuntime)
target_link_options(einsum_test_runtime PRIVATE LINKER:--exclude-libs,ALL)
