// Decides which size classes are worth their code, and which calls each takes.

#ifndef EINSUM_LIB_COMPILER_CLASSGUARDS_H
#define EINSUM_LIB_COMPILER_CLASSGUARDS_H

#include "einsum/Plan/Expr.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace einsum {

struct TimedClass {
  /// The values that it was scheduled for.
  llvm::ArrayRef<int64_t> symbols;
  /// The modelled time of a call.
  plan::Expr time;
};

/// The first of `classes` is that of the typical extents, and the others grow
/// in size. Gives the condition that each is the fastest, or nothing if it
/// is not `leastGain` times as fast as the others at its own extents. One
/// always holds, and at the typical extents the first does.
std::vector<std::optional<plan::Expr>>
guardSizeClasses(llvm::ArrayRef<TimedClass> classes, double leastGain);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_CLASSGUARDS_H
