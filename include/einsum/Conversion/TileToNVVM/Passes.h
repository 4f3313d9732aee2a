// The last pass over the tile dialect. Link EinsumTileToNVVM.

#ifndef EINSUM_CONVERSION_TILETONVVM_PASSES_H
#define EINSUM_CONVERSION_TILETONVVM_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Conversion/TileToNVVM/Passes.h.inc"

} // namespace einsum::tile

#endif // EINSUM_CONVERSION_TILETONVVM_PASSES_H
