einsum_add_library(EinsumNestToTile IR SOURCES Bufferize.cpp LINK EinsumNest MLIRPass)
