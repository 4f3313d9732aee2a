// From tensors to buffers. Link EinsumNestToTile.

#ifndef EINSUM_CONVERSION_NESTTOTILE_PASSES_H
#define EINSUM_CONVERSION_NESTTOTILE_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Conversion/NestToTile/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_CONVERSION_NESTTOTILE_PASSES_H
