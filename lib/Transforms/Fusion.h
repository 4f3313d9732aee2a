// Decides which tensors each kernel computes.

#ifndef EINSUM_LIB_TRANSFORMS_FUSION_H
#define EINSUM_LIB_TRANSFORMS_FUSION_H

#include "TensorGraph.h"

namespace einsum {

/// A kernel's root, whose loops it has, and then the maps in its epilogue.
using KernelGroup = llvm::SmallVector<TensorNode *, 2>;

struct FusionOptions {
  /// Without it, each map that computes anything gets a kernel.
  bool fuse = true;
  /// Tell each fusion that is declined.
  bool remarks = true;
};

/// Sets `kernel` and `placement` on the nodes that the results depend on, and
/// returns the kernels in launch order.
std::vector<KernelGroup> assignKernels(TensorGraph &graph,
                                       llvm::ArrayRef<int64_t> typicalSymbols,
                                       FusionOptions options);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_FUSION_H
