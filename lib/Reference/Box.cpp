#include "einsum/Reference/Box.h"

#include <algorithm>
#include <utility>

namespace einsum::check {

constexpr double longestList = 1 << 20;

Positions Positions::of(Shape list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
  Positions set(std::ssize(list), list.empty() ? 0 : list.front());
  if (!list.empty() && list.back() - list.front() >= set.count)
    set.list = std::move(list);
  return set;
}

int64_t Positions::placeOf(int64_t position) const {
  return list.empty() ? std::clamp<int64_t>(position - first, 0, count)
                      : std::ranges::lower_bound(list, position) - list.begin();
}

void Positions::add(const Positions &other) {
  if (other.count == 0 || other == *this)
    return;
  if (count == 0) {
    *this = other;
    return;
  }
  int64_t low = std::min(first, other.first);
  int64_t span = std::max((*this)[count - 1], other[other.count - 1]) - low + 1;
  if ((list.empty() && other.list.empty() && span <= count + other.count) ||
      span == std::max(count, other.count) ||
      static_cast<double>(count + other.count) > longestList) {
    *this = {span, low};
    return;
  }
  Shape both;
  for (const Positions *set : {&std::as_const(*this), &other})
    for (int64_t place = 0; place < set->count; ++place)
      both.push_back((*set)[place]);
  *this = of(std::move(both));
}

Positions Positions::plus(const Positions &other, int64_t step) const {
  if (count == 0 || other.count == 0)
    return {};
  int64_t start = step * other.first, end = step * other[other.count - 1];
  if ((list.empty() && other.list.empty() && std::abs(step) <= count) ||
      elementCount({count, other.count}) > longestList)
    return {(*this)[count - 1] - first + std::abs(end - start) + 1,
            first + std::min(start, end)};
  Shape sums;
  forEachIndex({*this, other},
               [&](Index pair) { sums.push_back(pair[0] + step * pair[1]); });
  return of(std::move(sums));
}

Shape shapeOf(const Box &box) {
  Shape shape;
  for (const Positions &positions : box)
    shape.push_back(positions.size());
  return shape;
}

void forEachIndex(const Box &box, llvm::function_ref<void(Index)> visit) {
  Shape shape = shapeOf(box), places(box.size()), index(box.size());
  for (bool more = elementCount(shape) > 0; more;
       more = nextIndex(places, shape)) {
    for (size_t axis = 0; axis < box.size(); ++axis)
      index[axis] = box[axis][places[axis]];
    visit(index);
  }
}

/// One position from each of `count` equal ranges.
static Positions choosePositions(int64_t extent, int64_t count, uint64_t seed) {
  if (count == extent)
    return extent;
  Shape positions;
  for (int64_t i = 0; i < count; ++i) {
    int64_t width = extent / count;
    int64_t begin = i * width + std::min(i, extent % count);
    positions.push_back(begin + static_cast<int64_t>(mixBits(seed, i) % width));
  }
  if (count > 1)
    positions.back() = extent - 1;
  if (count > 2)
    positions.front() = 0;
  return Positions::of(std::move(positions));
}

Box chooseBox(const Shape &shape, uint64_t seed, double most, double budget,
              llvm::function_ref<double(const Box &)> cost) {
  Box box = wholeBox(shape);
  if (elementCount(shape) == 0 ||
      (elementCount(shape) <= most && cost(box) <= budget))
    return box;
  auto resize = [&](Box &box, size_t axis, int64_t count) {
    box[axis] = choosePositions(shape[axis], std::min(count, shape[axis]),
                                mixBits(seed, axis));
  };
  for (size_t axis = 0; axis < shape.size(); ++axis)
    resize(box, axis, 1);
  // More elements often cost little more than the first.
  budget = std::max(budget, 1.5 * cost(box));
  for (bool grown = true; std::exchange(grown, false);) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (box[axis].size() == shape[axis])
        continue;
      Box larger = box;
      resize(larger, axis, 2 * box[axis].size());
      if (elementCount(shapeOf(larger)) <= most && cost(larger) <= budget) {
        box = std::move(larger);
        grown = true;
      }
    }
  }
  return box;
}

} // namespace einsum::check
