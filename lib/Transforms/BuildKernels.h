// Fills a host function with kernels and the buffers between them.

#ifndef EINSUM_LIB_TRANSFORMS_BUILDKERNELS_H
#define EINSUM_LIB_TRANSFORMS_BUILDKERNELS_H

#include "Fusion.h"

namespace einsum {

/// Adds a `tile.kernel` for each group that writes anything to the empty body
/// of `function`, and ends it.
void buildKernels(mlir::func::FuncOp function, const HostArguments &host,
                  llvm::ArrayRef<KernelGroup> groups);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_BUILDKERNELS_H
