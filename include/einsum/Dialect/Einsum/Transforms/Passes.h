// The passes over the einsum dialect. Link EinsumTransforms.

#ifndef EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_H
#define EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_TRANSFORMS_PASSES_H
