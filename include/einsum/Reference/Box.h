// The part of a tensor that a check looks at: some positions on each axis.

#ifndef EINSUM_REFERENCE_BOX_H
#define EINSUM_REFERENCE_BOX_H

#include "einsum/Reference/Array.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace einsum::check {

using Index = std::span<const int64_t>;

/// A set of positions along one axis, in rising order. A range takes no memory,
/// so a set that would be very long is widened to the range around it.
class Positions {
public:
  /// The range [first, first + count).
  Positions(int64_t count = 0, int64_t first = 0)
      : count(count), first(first) {}
  /// `list` may be in any order, and have repeats.
  static Positions of(Shape list);

  int64_t size() const { return count; }
  int64_t operator[](int64_t place) const {
    return list.empty() ? first + place : list[place];
  }
  /// The place of the first member that is not below `position`.
  int64_t placeOf(int64_t position) const;

  void add(const Positions &other);
  /// Each member plus `step` times each member of `other`.
  Positions plus(const Positions &other, int64_t step) const;

  bool operator==(const Positions &) const = default;

private:
  int64_t count, first;
  /// Empty for a range.
  Shape list;
};

/// The elements whose position on each axis is in that axis's set.
using Box = std::vector<Positions>;

inline Box wholeBox(const Shape &shape) { return {shape.begin(), shape.end()}; }
/// The number of positions on each axis.
Shape shapeOf(const Box &box);
/// Visits the indices in row-major order.
void forEachIndex(const Box &box, llvm::function_ref<void(Index)> visit);

/// A random box of `shape`, with about `most` elements or fewer, whose `cost`
/// is within `budget`. It has one element at least. Where an axis has two
/// positions, one is its last, and where it has three, one is its first.
Box chooseBox(const Shape &shape, uint64_t seed, double most, double budget,
              llvm::function_ref<double(const Box &)> cost);

} // namespace einsum::check

#endif // EINSUM_REFERENCE_BOX_H
