// What a function must give, found from its source alone: an einsum's
// subscripts, or the ops of a .mlir file as they were written. The plan says
// only how long the sums on tensor cores are, which widens the error bounds.

#ifndef EINSUM_INTERPRETER_EXPECTED_H
#define EINSUM_INTERPRETER_EXPECTED_H

#include "einsum/Check/WholeRun.h"
#include "einsum/Compiler/Compiler.h"

namespace einsum::check {

/// Both limits are in the reference's multiply-adds.
struct Effort {
  /// Above this cost, only a box of each result is computed.
  double budget = 0;
  /// A result is left out if one element of it costs more than this.
  double limit = 0;
  /// Picks the boxes.
  uint64_t seed = 0;
};

struct SourceCheck {
  Comparison comparison;
  /// Whether every element of every result was compared.
  bool isWhole = true;
  /// Why some result was left out, or empty.
  std::string omission;
};

/// Compares what a whole call wrote, as WholeRun::execute gives it, with the
/// results of `source`.
Result<SourceCheck> checkOutputs(const Source &source, StepReader &steps,
                                 const Arguments &arguments,
                                 std::span<const Array> outputs, Effort effort);

/// For a call that is too large to run: evaluates a small box of each result
/// through all the launches of `variant`, and compares that with `source`. This
/// finds the faults of ordering, fusion, slicing and workspace planning, while
/// `profile` finds those between each launch's IR and its PTX.
Result<SourceCheck> checkLaunches(const Source &source, StepReader &steps,
                                  size_t variant, const Arguments &arguments,
                                  Effort effort);

} // namespace einsum::check

#endif // EINSUM_INTERPRETER_EXPECTED_H
