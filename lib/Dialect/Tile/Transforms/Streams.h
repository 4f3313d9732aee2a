// What a block of a stream-K kernel does in one turn. Schedule/Stream.h has the
// plan.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_STREAMS_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_STREAMS_H

#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Schedule/Stream.h"

namespace einsum::tile {

/// Values of a kernel's integer type, but for the two conditions.
struct Turn {
  mlir::Value tile, firstStep, endStep;
  /// A turn that is neither has no steps.
  mlir::Value isWhole, isPart;
  /// Of a part: its tile's counter, and its own slot.
  mlir::Value counter, slot;
  /// The tile's parts, whose slots are a group apart.
  mlir::Value parts, firstSlot;
};

/// Host values go where `host` is.
Turn buildTurn(mlir::ImplicitLocOpBuilder &builder,
               mlir::ImplicitLocOpBuilder &host, const StreamPlan &plan,
               mlir::Value number);

/// A view of the buffer of parts, in which a warp's accesses to a tile with
/// this layout are contiguous. The number of the tile on the first axis is its
/// slot.
mlir::Value buildViewOfParts(mlir::ImplicitLocOpBuilder &builder,
                             mlir::Value buffer, const Layout &layout,
                             int64_t slots);

/// Gives the launch of `op` its buffers, and puts a launch before it that
/// clears the counters.
mlir::LogicalResult prepareStream(KernelOp op, const Machine &machine);

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_STREAMS_H
