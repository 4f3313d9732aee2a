einsum_add_library(EinsumSubscripts LLVM SOURCES Bind.cpp Parse.cpp)
