// Where both factors are one value, as in `Lia,Ljb->iajb`, the sums are
// symmetric. A mirrored schedule computes the tiles of one triangle, and takes
// each through the epilogue twice: at its own place, and at its mirror image.

#ifndef EINSUM_SCHEDULE_MIRROR_H
#define EINSUM_SCHEDULE_MIRROR_H

#include "einsum/Schedule/Problem.h"

namespace einsum {

/// Whether `problem` has yet to be given the operands that `schedule` needs.
inline bool lacksImages(const Problem &problem, const Schedule &schedule) {
  return schedule.mirrored && problem.images == 0 && !problem.mirror.empty();
}

/// `problem`, followed by the image of each of its epilogue's inputs and
/// outputs: the same operand, with the strides of the two sides exchanged.
Problem withImages(Problem problem);

/// The axis that runs through the mirror images of the loops of `axis`.
Axis imageOf(const Problem &problem, Axis axis);

/// Empty if the two sides of `axes` are tiled alike, and else why not.
std::string checkMirror(const Problem &problem, llvm::ArrayRef<Axis> axes);

} // namespace einsum

#endif // EINSUM_SCHEDULE_MIRROR_H
