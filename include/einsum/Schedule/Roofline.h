// The cost model before there is a schedule: the time of a launch that keeps
// every SM busy and moves each byte once. CostModel.h refines it with the same
// launch cost, rates and rule for overlap.

#ifndef EINSUM_SCHEDULE_ROOFLINE_H
#define EINSUM_SCHEDULE_ROOFLINE_H

#include "einsum/Schedule/Instruction.h"

#include <cmath>
#include <initializer_list>
#include <optional>

namespace einsum {

struct Problem;

/// The time of work on several units that run side by side. It is the longest
/// of `times` if that one stands out, and 19% more if two are equal, since each
/// unit then sometimes waits for the other.
inline double overlap(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

struct LaunchWork {
  /// The real multiply-adds of the sum of products: 4 for a complex product.
  double multiplyAdds = 0;
  /// The type in which tensor cores could do them, if the target has such.
  std::optional<Multiplicand> matrix;
  bool doublePrecision = false;
  /// Other scalar instructions, over all threads.
  double operations = 0;
  /// To and from DRAM.
  double bytes = 0;
  /// The tensor-core products that one multiply-add takes: 3 for `3xtf32`.
  int matrixPasses = 1;
};

/// What the whole chip does in a second.
struct Rates {
  double multiplyAdds, operations, bytes;
  /// Whether the multiply-adds run on tensor cores, beside the operations.
  bool onTensorCores;
  double launchSeconds = 0;
};

/// The bytes that DRAM delivers in a second, in long runs.
double dramRate(const Target &target);

/// The rates for work of this kind. Its amounts do not matter.
Rates ratesOf(const LaunchWork &kind, const Target &target);

/// The cost of the launch, plus the overlapped times of the tensor cores, the
/// scalar units and DRAM.
double estimateSeconds(const LaunchWork &work, const Rates &rates);
double estimateSeconds(const LaunchWork &work, const Target &target);
/// What `work` adds to a launch that runs anyway.
double estimateExtraSeconds(const LaunchWork &work, const Target &target);

/// At the typical extents. Linked operands move no bytes.
LaunchWork workOf(const Problem &problem);

} // namespace einsum

#endif // EINSUM_SCHEDULE_ROOFLINE_H
