einsum_add_library(EinsumTargetC
  SOURCES
    EmitC.cpp
    Names.cpp
  LINK
    EinsumPlan
    ${CMAKE_DL_LIBS}
)
