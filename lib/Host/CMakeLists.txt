einsum_add_library(EinsumHost IR
  SOURCES
    BuildLoop.cpp
    ChainKernels.cpp
    Chunks.cpp
    Kernels.cpp
    Parts.cpp
    PlanWorkspace.cpp
    ShareSlices.cpp
    SliceToFit.cpp
    Symbols.cpp
    Workspace.cpp
  LINK EinsumHostTransforms MLIRSCFDialect)
