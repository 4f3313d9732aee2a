einsum_add_library(EinsumTile IR
  SOURCES Attributes.cpp Chains.cpp TileDialect.cpp TileOps.cpp
  LINK EinsumSchedule MLIRFunctionInterfaces MLIRIR MLIRSideEffectInterfaces)
