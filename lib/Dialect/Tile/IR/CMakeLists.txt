einsum_add_library(EinsumTile IR
  SOURCES
    Attributes.cpp
    BodyOps.cpp
    Chains.cpp
    Facts.cpp
    HostOps.cpp
    KernelOps.cpp
    TileDialect.cpp
    TileOps.cpp
  LINK EinsumSchedule MLIRArithDialect MLIRFunctionInterfaces MLIRIR
       MLIRSCFDialect MLIRSideEffectInterfaces)
