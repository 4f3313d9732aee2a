// The layouts that follow from a schedule. The cost model prices them and
// tiling builds them, so the two cannot disagree.

#ifndef EINSUM_SCHEDULE_MAPPING_H
#define EINSUM_SCHEDULE_MAPPING_H

#include "einsum/Layout/SharedLayout.h"
#include "einsum/Schedule/Problem.h"

namespace einsum {

struct OperandMapping {
  View view;
  /// The layout in which the arithmetic takes or gives it.
  Layout held;
  /// If it is staged: the layout in which it moves to or from global memory.
  std::optional<Layout> copy;
  /// The copy goes straight to shared memory.
  bool async = false;

  int64_t tileBytes() const;
};

struct Mapping {
  /// Scalar arithmetic: one position for every term of the tile.
  Layout terms;
  /// A matrix instruction's two operands, and whether the problem's `Rhs` is
  /// the one that has the M axes.
  Layout lhs, rhs;
  bool swapped = false;
  /// The running sums. Threads that differ in a K bit hold parts of one sum.
  Layout total;
  /// Where warps hold parts: those parts, numbered along the first K axis.
  std::optional<Layout> parts;
  /// The finished sums, and the epilogue.
  Layout result;
  llvm::SmallVector<OperandMapping, 4> operands;

  /// The shared memory of one stage of the main loop, and of what follows it.
  int64_t stageBytes = 0, epilogueBytes = 0;
  int64_t sharedBytes(int stages) const {
    return std::max(stages * stageBytes, epilogueBytes);
  }
};

/// Shared buffers, and their stages, start at multiples of this.
constexpr int sharedAlignment = phaseBytes;

/// `schedule` has its threads, and `checkSchedule` accepts them.
Mapping mapSchedule(const Problem &problem, const Schedule &schedule,
                    const Target &target);

/// The writer and the reader of a staged operand's shared tile.
llvm::SmallVector<SharedUser, 2> sharedUsers(const Problem &problem,
                                             const Mapping &mapping,
                                             int operand, const Target &target);

/// Empty if `schedule` computes `problem` within the limits of `machine`, and
/// else why it does not. A schedule with no threads has only its axes checked.
std::string checkSchedule(const Problem &problem, const Schedule &schedule,
                          const Machine &machine);

} // namespace einsum

#endif // EINSUM_SCHEDULE_MAPPING_H
