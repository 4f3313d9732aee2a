// The first half of the search: which loops form axes, and their tile sizes.

#ifndef EINSUM_LIB_SCHEDULE_TILINGS_H
#define EINSUM_LIB_SCHEDULE_TILINGS_H

#include "einsum/Schedule/CostModel.h"

#include <vector>

namespace einsum {

using Tiling = llvm::SmallVector<Axis, 6>;

/// The `count` most promising tilings of `family`, the best first.
std::vector<Tiling> proposeTilings(const Problem &problem,
                                   const CostModel &model, const Target &target,
                                   Family family, size_t count);

/// The preferred instruction for which the tile has enough full bits, or null.
const Instruction *fittingInstruction(const Problem &problem,
                                      llvm::ArrayRef<Axis> axes,
                                      const Target &target, Family family);

/// The same tiling with M and N exchanged.
Tiling swapSides(Tiling tiling);

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_TILINGS_H
