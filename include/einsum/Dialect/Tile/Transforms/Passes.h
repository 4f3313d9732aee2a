// The passes over the tile dialect. Link EinsumTileTransforms.

#ifndef EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H
#define EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"

} // namespace einsum::tile

#endif // EINSUM_DIALECT_TILE_TRANSFORMS_PASSES_H
