einsum_add_library(EinsumSchedule LLVM
  SOURCES Instruction.cpp Schedule.cpp Target.cpp
  LINK EinsumLayout)
