einsum_add_library(EinsumOrderMain LLVM
  SOURCES OrderMain.cpp
  LINK EinsumInputFiles EinsumOrder EinsumOutputFiles EinsumSpelling)
