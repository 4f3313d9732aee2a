// Decides which tensors each kernel computes.

#ifndef EINSUM_LIB_TRANSFORMS_FUSION_H
#define EINSUM_LIB_TRANSFORMS_FUSION_H

#include "TensorGraph.h"

namespace einsum {

/// A kernel's root, whose loops it has, and then the maps in its epilogue.
using KernelGroup = llvm::SmallVector<TensorNode *, 2>;

/// Sets `kernel` and `placement` on the nodes that the results depend on, and
/// returns the kernels in launch order. Without `fuse`, each map that computes
/// anything gets a kernel.
std::vector<KernelGroup> assignKernels(TensorGraph &graph,
                                       llvm::ArrayRef<int64_t> typicalSymbols,
                                       bool fuse);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_FUSION_H
