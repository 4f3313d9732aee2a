einsum_add_library(EinsumSchedule LLVM
  SOURCES CostModel.cpp Instruction.cpp Key.cpp Mapping.cpp Problem.cpp Schedule.cpp
          Select.cpp Target.cpp Threads.cpp Tilings.cpp Timing.cpp
  LINK EinsumLayout)
