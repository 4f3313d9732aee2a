einsum_add_library(EinsumTileToNVVM IR
  SOURCES Emitter.cpp GlobalMemory.cpp Matrix.cpp ScalarOps.cpp SharedMemory.cpp
          Ring.cpp TileToNVVM.cpp Warpgroup.cpp Words.cpp
  LINK EinsumTileTransforms MLIRArithToLLVM MLIRComplexToLLVM
       MLIRComplexToStandard MLIRGPUToNVVMTransforms MLIRArithTransforms
       MLIRNVVMDialect)
