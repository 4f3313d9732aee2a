// What the results of a whole run show with no reference.

#include "einsum/Check/WholeRun.h"

#include <cmath>
#include <cstring>

namespace einsum::check {

template <typename Word>
static bool holdsPoison(std::span<const std::byte> bytes) {
  bool found = false;
  for (size_t i = 0; i < bytes.size(); i += sizeof(Word)) {
    Word word;
    std::memcpy(&word, &bytes[i], sizeof word);
    found |= word == static_cast<Word>(-1);
  }
  return found;
}

/// Whether any of the elements in `bytes`, of `size` bytes each, is poison.
static bool holdsPoison(std::span<const std::byte> bytes, size_t size) {
  if (size == 2)
    return holdsPoison<uint16_t>(bytes);
  return size == 4 ? holdsPoison<uint32_t>(bytes)
                   : holdsPoison<uint64_t>(bytes);
}

void checkCoverage(const Array &before, const Array &after,
                   const plan::Tensor &tensor, bool sampled,
                   Comparison &comparison) {
  const View &view = after.view();
  size_t size = plan::elementSize(tensor.type);
  std::span<const std::byte> bytes = after.bytes();
  // No arithmetic gives a NaN with all bits set, but an integer may have them.
  bool seeksPoison = sampled && !isIntegral(tensor.type), unwritten = false;
  if (elementCount(view.shape) <
      static_cast<double>(view.end() - view.begin())) {
    std::vector<std::byte> gaps(bytes.begin(), bytes.end());
    view.forEach([&](int64_t offset) {
      size_t place = after.address(offset) - bytes.data();
      unwritten |= seeksPoison && holdsPoison(bytes.subspan(place, size), size);
      std::memcpy(&gaps[place], before.address(offset), size);
    });
    if (!std::ranges::equal(gaps, before.bytes()))
      comparison.fail("a byte between the elements of " + tensor.name +
                      " was written");
  } else {
    unwritten = seeksPoison && holdsPoison(bytes, size);
  }
  if (unwritten)
    comparison.fail("an element of " + tensor.name + " was never written");
}

void compareBits(const Array &actual, const Array &expected,
                 const std::string &name, Comparison &comparison) {
  if (actual.hasSameBytes(expected))
    return;
  ElementType type = actual.type();
  auto isNaN = [](const Number &n) { return std::isnan(std::norm(n.value)); };
  Shape index(actual.view().shape.size());
  actual.view().forEach([&](int64_t offset) {
    Number got = actual.at(offset), wanted = expected.at(offset);
    if (std::memcmp(actual.address(offset), expected.address(offset),
                    plan::elementSize(type)) != 0 &&
        !(isNaN(got) && isNaN(wanted)))
      comparison.fail(name + indexToString(index) + " is " +
                      toString(got, type) + ", not " + toString(wanted, type));
    nextIndex(index, actual.view().shape);
  });
}

} // namespace einsum::check
