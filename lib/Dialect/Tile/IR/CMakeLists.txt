einsum_add_library(EinsumTile IR
  SOURCES TileDialect.cpp TileOps.cpp
  LINK EinsumSchedule MLIRFunctionInterfaces MLIRIR MLIRSideEffectInterfaces)
