// Reads kernels and shared tiles into the terms of the IR-free libraries.

#ifndef EINSUM_DIALECT_TILE_TRANSFORMS_ANALYSIS_H
#define EINSUM_DIALECT_TILE_TRANSFORMS_ANALYSIS_H

#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Schedule/Chain.h"

namespace einsum::tile {

/// One side of a product, as a value of the term, before any widening that a
/// matrix instruction does itself.
struct Factor {
  mlir::Value value;
  bool isUnsigned = false;
};

/// A term that matrix instructions can add up.
struct Product {
  Factor lhs, rhs;
  Multiplicand type;
};
std::optional<Product> matchProduct(KernelOp op);

/// The real number, if `value` is one made complex; else `value`.
mlir::Value stripZeroImaginary(mlir::Value value);

/// What some values of a kernel's region vary with.
struct Sources {
  /// The numbers of the region's arguments.
  llvm::SmallVector<unsigned> arguments;
  llvm::SmallVector<IndexOp> positions;

  bool empty() const { return arguments.empty() && positions.empty(); }
};
Sources sourcesOf(mlir::ValueRange values, mlir::Block &block);

/// Roughly how many instructions a block of scalar ops takes.
double countInstructions(mlir::Block &block);

/// Whether `value` is zero when the block arguments that `isZero` accepts are.
bool vanishes(mlir::Value value,
              llvm::function_ref<bool(mlir::BlockArgument)> isZero);

/// An epilogue's argument matters only where `value` equals `wanted`.
struct Condition {
  mlir::Value value;
  bool wanted;
};
std::optional<Condition> conditionOf(mlir::BlockArgument argument);

/// Reports, by name, what keeps `launch` from being a chain: the one kind of
/// launch that can be scheduled.
mlir::LogicalResult checkIsChain(LaunchOp launch);

Problem describe(KernelOp op);
/// Each of `kernels` feeds the next.
Chain describe(llvm::ArrayRef<KernelOp> kernels);

/// Empty unless every kernel has one.
ChainSchedule schedulesOf(LaunchOp launch);

/// How `user`, which is a copy, a write or a read, touches its shared tile.
SharedUser describeUser(mlir::Operation *user, const Target &target);
/// Those and any `wgmma`, the writers first.
llvm::SmallVector<SharedUser, 2> describeUsers(AllocOp alloc,
                                               const Target &target);

} // namespace einsum::tile

#endif // EINSUM_DIALECT_TILE_TRANSFORMS_ANALYSIS_H
