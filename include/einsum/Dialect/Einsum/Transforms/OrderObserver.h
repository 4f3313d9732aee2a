// Lets a program follow --einsum-order-pairwise. Link EinsumTransforms.

#ifndef EINSUM_DIALECT_EINSUM_TRANSFORMS_ORDEROBSERVER_H
#define EINSUM_DIALECT_EINSUM_TRANSFORMS_ORDEROBSERVER_H

#include "einsum/Dialect/Einsum/Transforms/Passes.h"
#include "einsum/Order/Drawing.h"

namespace einsum {

/// Either function may be empty.
struct OrderObserver {
  /// As in `order::Options`.
  std::function<bool(const order::Progress &)> progress;
  /// Called for each contraction, with the extents of one slice.
  std::function<void(llvm::StringRef function, const order::Network &,
                     const order::Order &, const order::Names &)>
      found;
};

std::unique_ptr<mlir::Pass>
createEinsumOrderPairwise(EinsumOrderPairwiseOptions options,
                          OrderObserver observer);

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_TRANSFORMS_ORDEROBSERVER_H
