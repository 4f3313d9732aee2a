// The passes on host functions. Link EinsumHost.

#ifndef EINSUM_HOST_PASSES_H
#define EINSUM_HOST_PASSES_H

#include "mlir/Pass/Pass.h"

namespace einsum {

/// With no limit, a workspace should stay below this many bytes.
constexpr double kDefaultBudget = 1 << 30;

/// On a function that `einsum-slice-to-fit` has refused: the smallest limit
/// that it could have met, as an f64.
constexpr llvm::StringLiteral kSmallestLimitAttrName = "tile.smallest_limit";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "einsum/Host/Passes.h.inc"

} // namespace einsum

#endif // EINSUM_HOST_PASSES_H
