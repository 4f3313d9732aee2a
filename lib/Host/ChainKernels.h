// Decides which values between kernels stay on the chip.

#ifndef EINSUM_LIB_HOST_CHAINKERNELS_H
#define EINSUM_LIB_HOST_CHAINKERNELS_H

#include "einsum/Schedule/Problem.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

/// Does what `einsum-chain-kernels` does, with no remarks. Slicing computes a
/// value anew for each reader, which can then take it from a link. A value
/// above `budget` bytes is linked even at some cost.
void chainKernels(mlir::func::FuncOp function, const Machine &machine,
                  double budget, bool onlyInLoops);

/// Whether each scratch buffer within `op` passes one reduction's only result
/// to one reader. If not, no choice of chains can take them all.
bool mayLinkAll(mlir::Operation *op);

/// Gives each kernel a launch of its own again, and each link memory. Returns
/// whether there was a link.
bool breakChains(mlir::func::FuncOp function);

} // namespace einsum

#endif // EINSUM_LIB_HOST_CHAINKERNELS_H
