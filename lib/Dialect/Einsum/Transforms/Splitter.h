// Replaces one contraction by steps of one or two operands.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SPLITTER_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SPLITTER_H

#include "einsum/Dialect/Einsum/IR/ExtentAnalysis.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

namespace einsum {

/// Where the workspace starts each intermediate.
constexpr uint32_t kWorkspaceAlignment = 256;

/// The workspace of a quick order, or with no memory limit its cost.
double estimateNeed(ContractOp op, const ExtentAnalysis &analysis,
                    order::Options options);

/// Follows the path of `op` or searches for one, and chooses the types of the
/// intermediates. `wantsOptimal` asks for a remark on an order that is not
/// proved best.
mlir::LogicalResult splitContraction(ContractOp op,
                                     const ExtentAnalysis &analysis,
                                     const OrderObserver &observer,
                                     order::Options options, int64_t minSlices,
                                     bool wantsOptimal);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SPLITTER_H
