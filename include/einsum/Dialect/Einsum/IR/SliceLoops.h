// Loops that compute a tensor slice by slice. docs/dialect.md describes them.
//
//   %r = scf.for %i = %c0 to %c100 step %c32 iter_args(%total = %zeros) ... {
//     %left = arith.subi %c100, %i : index
//     %size = arith.minsi %left, %c32 : index
//     %rows = tensor.extract_slice %a[%i, 0] [%size, 8] [1, 1] ...
//     %part = einsum.contract ...
//     %next = tensor.insert_slice %part into %total[%i, 0] [%size, 8] [1, 1]
//     scf.yield %next
//   } {einsum.slices}

#ifndef EINSUM_DIALECT_EINSUM_IR_SLICELOOPS_H
#define EINSUM_DIALECT_EINSUM_IR_SLICELOOPS_H

#include "mlir/IR/Operation.h"

namespace einsum {

/// On an `scf.for` over slices.
constexpr llvm::StringLiteral kSlicesAttrName = "einsum.slices";

/// An index of `extent` values, taken `step` at a time.
struct Cut {
  int64_t extent = 0;
  int64_t step = 1;

  int64_t getTrips() const { return llvm::divideCeilSigned(extent, step); }
  /// Whether the last trip is shorter than the others.
  bool isRagged() const { return extent % step != 0; }
};

/// The bounds of `op`, if it is a loop over slices.
std::optional<Cut> getCut(mlir::Operation *op);

/// The bounds of the loop, if `size` is `min(extent - counter, step)` in a loop
/// over slices: the length of the current trip's slice.
std::optional<Cut> matchRaggedSize(mlir::Value size);

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_IR_SLICELOOPS_H
