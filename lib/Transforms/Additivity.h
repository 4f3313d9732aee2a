// Finds whether the results of calls on ranges of the slices add up.

#ifndef EINSUM_LIB_TRANSFORMS_ADDITIVITY_H
#define EINSUM_LIB_TRANSFORMS_ADDITIVITY_H

#include "TensorGraph.h"

namespace einsum {

/// A call on a range of the slices applies the ops after the loop to a partial
/// sum. So the results of ranges add up to those of the whole call only if each
/// result is linear in that sum.
///
/// Returns the numbers of the scalar arguments that must be zero for this to
/// hold, as `beta` must in `alpha * sum + beta * c`. Returns nothing if it does
/// not hold even then.
std::optional<llvm::SmallVector<int64_t>>
findAdditiveCondition(const TensorGraph &graph, const HostArguments &host);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_ADDITIVITY_H
