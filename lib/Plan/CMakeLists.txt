einsum_add_library(EinsumPlan
  SOURCES
    Expr.cpp
    Plan.cpp
    Serialize.cpp
    Step.cpp
    Verify.cpp
)
