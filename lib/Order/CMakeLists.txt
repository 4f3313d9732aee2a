einsum_add_library(EinsumOrder
  SOURCES
    AnnealSteps.cpp
    AnnealSums.cpp
    Annealing.cpp
    BigCount.cpp
    Bisect.cpp
    Budget.cpp
    Cuts.cpp
    Drawing.cpp
    Exact.cpp
    Greedy.cpp
    Limits.cpp
    Order.cpp
    Parts.cpp
    Pieces.cpp
    Problem.cpp
    Score.cpp
    Search.cpp
    Slicing.cpp
  LINK EinsumSchedule Threads::Threads)

# A fused multiply-add rounds differently, and the order would then depend on
# the machine.
target_compile_options(EinsumOrder PRIVATE -ffp-contract=off)
