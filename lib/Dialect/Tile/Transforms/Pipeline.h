// The two ways to overlap a main loop's copies with its arithmetic.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_PIPELINE_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_PIPELINE_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace einsum::tile {

/// The body of a main loop as tiling leaves it: a barrier, the ops that fill
/// the shared tiles, a barrier, and the ops that use them. In a chain, those
/// have barriers of their own.
struct Step {
  mlir::Operation *before, *after;
  llvm::SmallVector<mlir::Operation *> fills;
};
mlir::FailureOr<Step> matchStep(mlir::scf::ForOp loop);

/// Gives the fills to a warpgroup of their own, and lets each block take one
/// tile after another.
mlir::LogicalResult specializeWarpgroups(mlir::scf::ForOp loop, int stages);

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_PIPELINE_H
