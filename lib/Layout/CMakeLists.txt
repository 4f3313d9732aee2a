einsum_add_library(EinsumLayout LLVM
  SOURCES Layout.cpp SharedLayout.cpp Size.cpp View.cpp)
