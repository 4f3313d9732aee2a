// The two passes that every launch needs before it is lowered, as functions.
// Each leaves a launch alone if it has been applied already.

#ifndef EINSUM_DIALECT_TILE_TRANSFORMS_SHAREDMEMORY_H
#define EINSUM_DIALECT_TILE_TRANSFORMS_SHAREDMEMORY_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace einsum::tile {

/// As --einsum-allocate-shared-memory.
mlir::LogicalResult allocateSharedMemory(mlir::gpu::LaunchOp launch);

/// As --einsum-insert-barriers.
mlir::LogicalResult insertBarriers(mlir::gpu::LaunchOp launch);

/// The number of loops around `op`. Both passes keep barriers out of deep ones.
int loopDepthOf(mlir::Operation *op);

} // namespace einsum::tile

#endif // EINSUM_DIALECT_TILE_TRANSFORMS_SHAREDMEMORY_H
