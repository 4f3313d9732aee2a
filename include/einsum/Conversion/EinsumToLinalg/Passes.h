// The conversion from the einsum dialect to linalg. Link EinsumToLinalg.

#ifndef EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H
#define EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Conversion/EinsumToLinalg/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_H
