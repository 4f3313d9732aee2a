// The log-sum-exp semiring, in terms of the combiners that kernels have.

#ifndef EINSUM_LIB_TRANSFORMS_LOGSUMEXP_H
#define EINSUM_LIB_TRANSFORMS_LOGSUMEXP_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

/// Rewrites each linalg reduction that combines its running value a with a term
/// t as `log(exp(a) + exp(t))` or `max(a, t) + log1p(exp(-abs(a - t)))`. It
/// becomes a maximum, and a sum of exponentials relative to that, which cannot
/// overflow and is right for infinite terms.
void expandLogSumExp(mlir::func::FuncOp function);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_LOGSUMEXP_H
