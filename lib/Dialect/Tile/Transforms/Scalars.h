// The scalar arithmetic inside a tiled kernel's maps and reductions.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SCALARS_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SCALARS_H

#include "einsum/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/IRMapping.h"

namespace einsum::tile {

/// Copies the ops of `block` that `value` needs and `mapping` lacks.
mlir::Value cloneValue(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                       mlir::Block &block, mlir::IRMapping &mapping);

mlir::Value buildIdentity(mlir::ImplicitLocOpBuilder &builder,
                          Combiner combiner, mlir::Type type);

mlir::Value buildCombine(mlir::ImplicitLocOpBuilder &builder, Combiner combiner,
                         mlir::Value lhs, mlir::Value rhs);

/// Combines `total` with the term of `op`, whose arguments `mapping` gives. A
/// product is added with one rounding.
mlir::Value buildAccumulate(mlir::ImplicitLocOpBuilder &builder, KernelOp op,
                            mlir::Value total, mlir::IRMapping &mapping);

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SCALARS_H
