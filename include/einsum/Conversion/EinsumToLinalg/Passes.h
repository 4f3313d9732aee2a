// The conversion from the einsum dialect to linalg. Link EinsumToLinalg.

#ifndef EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H
#define EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H

#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Conversion/EinsumToLinalg/Passes.h.inc"

/// Adds the passes that take a module from the einsum dialect to linalg. They
/// aim at the memory limit, and leave it to a later pass to enforce.
void addEinsumToLinalgPasses(mlir::OpPassManager &manager,
                             const EinsumOrderPairwiseOptions &order = {},
                             OrderObserver observer = {},
                             const EinsumSimplifyOptions &simplify = {});

} // namespace einsum

#endif // EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H
