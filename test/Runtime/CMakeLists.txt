einsum_add_unit_test(RuntimeTest SOURCES RuntimeTest.cpp LINK EinsumRuntime einsum_sim)
target_include_directories(RuntimeTest PRIVATE "${PROJECT_SOURCE_DIR}/lib/Runtime")
target_compile_definitions(RuntimeTest PRIVATE
  "INPUTS=\"${CMAKE_CURRENT_SOURCE_DIR}/Inputs\""
  "SIMULATOR=\"$<TARGET_FILE:einsum_sim>\"")
