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

struct SlicingOptions {
  /// The workspace that the total of the slices takes.
  double totalBytesIfSumIsCut = 0;
  double totalBytes = 0;
  /// Labels are cut until there are this many slices, or none is left to cut.
  double minSlices = 1;
};

/// Searches, or follows `path` unless that is empty. If `options.memoryLimit`
/// cannot be met, gives the leanest order found. On failure, fills `error`.
std::optional<SlicedOrder> findSlicedOrder(const order::Network &network,
                                           const order::Path &path,
                                           order::Options options,
                                           SlicingOptions slicing,
                                           order::Error &error);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_SLICING_H
