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

#include "mlir/IR/Builders.h"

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

/// The elements of a tensor that one slice has.
struct Window {
  /// All of a tensor with these sizes.
  Window(mlir::Builder &builder, llvm::ArrayRef<mlir::OpFoldResult> sizes)
      : offsets(sizes.size(), builder.getIndexAttr(0)), sizes(sizes),
        strides(sizes.size(), builder.getIndexAttr(1)) {}

  llvm::SmallVector<mlir::OpFoldResult> offsets, sizes, strides;
};

/// Writes a nest of loops over slices. The dialects that it needs must be
/// loaded: arith, complex, linalg, scf and tensor.
class SliceNestBuilder {
public:
  /// Writes the zeros that the total starts from, and a loop for each of
  /// `cuts`, outermost first. Leaves `builder` in the innermost.
  SliceNestBuilder(mlir::OpBuilder &builder, mlir::Location location,
                   llvm::ArrayRef<mlir::OpFoldResult> totalSizes,
                   mlir::Type element, llvm::ArrayRef<Cut> cuts);

  /// Where the current slice of a loop starts, and how long it is.
  mlir::Value getOffset(unsigned loop) const { return offsets[loop]; }
  mlir::OpFoldResult getSize(unsigned loop) const { return sizes[loop]; }

  mlir::Value extract(mlir::Value whole, const Window &window);

  /// Puts `part` into `window` of the total, adding it to what is there if
  /// slices overlap. Leaves the builder after the loops, and returns the total.
  mlir::Value finish(mlir::Value part, const Window &window, bool overlaps);

private:
  mlir::Value convert(mlir::Value tensor, mlir::Type type);

  mlir::OpBuilder &b;
  mlir::Location loc;
  mlir::Type element;
  /// The total so far, in the innermost loop.
  mlir::Value total;
  llvm::SmallVector<mlir::Value> offsets;
  llvm::SmallVector<mlir::OpFoldResult> sizes;
};

/// Replaces the `einsum.slice` and `einsum.sum_slices` of format version 1, in
/// each function of the verified `root`, by a loop over slices.
mlir::LogicalResult upgradeSlices(mlir::Operation *root);

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_IR_SLICELOOPS_H
