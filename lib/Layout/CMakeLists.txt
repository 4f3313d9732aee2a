einsum_add_library(EinsumLayout LLVM
  SOURCES Boxes.cpp ChooseShared.cpp Descriptor.cpp Layout.cpp SharedAccess.cpp
          SharedLayout.cpp Size.cpp View.cpp)
