einsum_add_library(EinsumTileTransforms IR
  SOURCES Analysis.cpp Grid.cpp PadSharedMemory.cpp Pipeline.cpp Scalars.cpp
          SelectSchedule.cpp Skeleton.cpp Specialize.cpp SplitK.cpp TileForGPU.cpp
  LINK EinsumDialect EinsumTile MLIRAffineDialect MLIRArithDialect MLIRComplexDialect
       MLIRFuncDialect MLIRGPUDialect MLIRMathDialect MLIRPass MLIRSCFDialect)

einsum_add_library(EinsumTilePipelines IR
  SOURCES Pipelines.cpp
  LINK EinsumTileToNVVM EinsumTileTransforms)
