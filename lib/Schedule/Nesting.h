// The work of a kernel that runs another whenever it needs a tile of a link.

#ifndef EINSUM_LIB_SCHEDULE_NESTING_H
#define EINSUM_LIB_SCHEDULE_NESTING_H

#include "Work.h"

namespace einsum {

/// What it takes to get one tile of a link to the threads that use it.
struct Handover {
  /// The reader takes it in its term, and has a loop there.
  bool inTerm = true, inLoop = false;
  double sharedBytes = 0, registers = 0;
  SharedCost cost;
  /// What the feeder fetches once for all the reader's steps.
  double steadyBytes = 0;
};

/// Fills in the rest of a `handover` to the input `link`.
void priceHandover(const Problem &problem, const Schedule &schedule,
                   const Mapping &mapping, int link, const Layout &written,
                   const Target &target, Handover &handover);

/// `stages` are those of the feeder's loop, or 0 if it has none.
CostModel::Work nest(CostModel::Work reader, const CostModel::Work &feeder,
                     int stages, const Handover &handover);

} // namespace einsum

#endif // EINSUM_LIB_SCHEDULE_NESTING_H
