einsum_add_library(EinsumLayout LLVM
  SOURCES Boxes.cpp Descriptor.cpp Layout.cpp SharedLayout.cpp Size.cpp View.cpp)
