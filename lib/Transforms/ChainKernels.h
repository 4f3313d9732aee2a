// Decides which values between kernels stay on the chip.

#ifndef EINSUM_LIB_TRANSFORMS_CHAINKERNELS_H
#define EINSUM_LIB_TRANSFORMS_CHAINKERNELS_H

#include "einsum/Schedule/Problem.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

/// With no limit, a workspace should stay below this many bytes.
constexpr double kDefaultBudget = 1 << 30;

/// On a scratch buffer: the source asks that its value lie in memory.
constexpr llvm::StringLiteral kMaterializedAttrName = "tile.materialized";

struct ChainOptions {
  Machine machine;
  /// A value above this many bytes is linked even at some cost.
  double budget = kDefaultBudget;
  /// Tell each link that is declined.
  bool remarks = true;
};

void chainKernels(mlir::func::FuncOp function, const ChainOptions &options);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_CHAINKERNELS_H
