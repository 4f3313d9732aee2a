einsum_add_unit_test(PlanTest SOURCES FitTest.cpp PlanTest.cpp WalkTest.cpp
                     LINK EinsumPlan EinsumTargetC)
target_compile_definitions(PlanTest PRIVATE
  "INPUTS=\"${CMAKE_CURRENT_SOURCE_DIR}/Inputs\"")
