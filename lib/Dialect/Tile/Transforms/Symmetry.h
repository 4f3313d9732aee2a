// Finds the kernels whose sums stay the same when their sides change places.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SYMMETRY_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SYMMETRY_H

#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Schedule/Problem.h"

namespace einsum::tile {

/// Sets `mirror` and `conjugates` in the description of `op`, if it has such a
/// symmetry. `root` is the op that joins the two sides of its term.
void describeSymmetry(KernelOp op, mlir::Operation *root, Problem &problem);

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SYMMETRY_H
