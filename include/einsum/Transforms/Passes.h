// The passes that make and refine host functions. Link EinsumHostTransforms.

#ifndef EINSUM_TRANSFORMS_PASSES_H
#define EINSUM_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Transforms/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_TRANSFORMS_PASSES_H
