// Fits a contraction into a memory limit, as its slices will really run. It
// uses no IR.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SLICING_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SLICING_H

#include "einsum/Order/Order.h"

namespace einsum {

/// An order whose labels may be cut into equal parts. Each choice of one part
/// of every label is a slice.
struct SlicedOrder {
  /// Only their operands, labels and dependence on the slice are set.
  std::vector<order::Step> steps;
  order::Path path;
  /// For each label; 1 where it is whole.
  std::vector<uint64_t> parts;
  /// The product of `parts`.
  double slices = 1;
  /// Whether a label that is summed is cut, so that slices overlap.
  bool cutsSum = false;
  /// The peak bytes of the workspace. What is computed before the loop over the
  /// slices and read inside it counts for the whole loop.
  double bytes = 0;
  bool optimal = false;
};

/// The workspace that the total of the slices takes.
struct TotalBytes {
  double ifSumIsCut = 0;
  double otherwise = 0;
};

/// Searches, or follows `path` unless that is empty. If `options.memoryLimit`
/// cannot be met, gives the leanest order found. On failure, fills `error`.
std::optional<SlicedOrder>
findSlicedOrder(const order::Network &network, const order::Path &path,
                order::Options options, TotalBytes total, order::Error &error);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SLICING_H
