// From linalg to loop nests in a host function. Link EinsumLinalgToNest.

#ifndef EINSUM_CONVERSION_LINALGTONEST_PASSES_H
#define EINSUM_CONVERSION_LINALGTONEST_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Conversion/LinalgToNest/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_CONVERSION_LINALGTONEST_PASSES_H
