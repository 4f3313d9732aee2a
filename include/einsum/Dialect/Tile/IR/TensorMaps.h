// What a `tile.tensor_map` may ask of TMA beyond a copy.

#ifndef EINSUM_DIALECT_TILE_IR_TENSORMAPS_H
#define EINSUM_DIALECT_TILE_IR_TENSORMAPS_H

#include "llvm/ADT/StringRef.h"

namespace einsum::tile {

/// A unit attribute on the map of an f32 buffer: elements arrive rounded.
constexpr llvm::StringLiteral roundsToTF32AttrName = "tile.rounds_to_tf32";

} // namespace einsum::tile

#endif // EINSUM_DIALECT_TILE_IR_TENSORMAPS_H
