#include "einsum/Layout/SharedLayout.h"

#include "Banks.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

using namespace einsum;
using llvm::ArrayRef;
using llvm::is_contained;
using llvm::StringRef;

static int oddPart(int tile) { return tile >> fullBitCount(tile); }

SharedLayout SharedLayout::strided(Shape shape, Shape strides,
                                   int elementBytes) {
  SharedLayout shared{.shape = std::move(shape), .strides = std::move(strides)};
  for (auto [axis, tile] : llvm::enumerate(shared.shape))
    for (int index = 0;
         shared.strides[axis] == 1 && index < fullBitCount(tile) &&
         index < bitsWithin(vectorBytes, elementBytes);
         ++index)
      shared.order.emplace_back(axis, index);
  shared.vector = static_cast<int>(shared.order.size());
  return shared;
}

SharedLayout SharedLayout::seenAs(ArrayRef<int> flat, int elementBytes) const {
  if (flat == ArrayRef(shape))
    return *this;
  Shape own = strides;
  for (auto [stride, before, after] : llvm::zip_equal(own, shape, flat))
    stride = after > before ? 1 : stride;
  return strided(Shape(flat), own, elementBytes);
}

int64_t SharedLayout::elements() const {
  int64_t product = 1;
  for (int tile : shape)
    product *= tile;
  return product;
}

unsigned SharedLayout::slabOffset(Bit bit) const {
  const auto *place = llvm::find(order, bit);
  unsigned offset = place == order.end() ? 0 : 1U << (place - order.begin());
  for (auto [swizzled, mask] : swizzle)
    if (swizzled == bit)
      offset ^= mask;
  return offset;
}

int64_t SharedLayout::slabStart(Bit bit) const {
  if (bit && !strides.empty())
    return is_contained(order, bit) ? 0
                                    : int64_t{strides[bit.axis]} << bit.index;
  if (!bit || isFull(bit, shape))
    return 0;
  int64_t start = int64_t{1} << order.size();
  for (int tile : ArrayRef(shape).take_front(bit.axis))
    start *= oddPart(tile);
  return start << (bit.index - fullBitCount(shape[bit.axis]));
}

int64_t SharedLayout::offsetOf(ArrayRef<Bit> bits, unsigned number) const {
  unsigned within = 0;
  int64_t start = 0;
  for (auto [place, bit] : llvm::enumerate(bits))
    if (number >> place & 1) {
      within ^= slabOffset(bit);
      start += slabStart(bit);
    }
  return start + within;
}

static std::string checkStrides(const SharedLayout &shared) {
  if (shared.strides.size() != shared.shape.size())
    return "there must be a stride for each axis";
  llvm::SmallVector<std::pair<int, int>> axes;
  for (auto [stride, tile] : llvm::zip_equal(shared.strides, shared.shape))
    axes.emplace_back(stride, tile);
  llvm::sort(axes);
  int64_t next = 1;
  for (auto [stride, tile] : axes)
    if (tile > 1 && stride != std::exchange(next, int64_t{stride} * tile))
      return "the strides must leave no gap and no overlap";
  Bits most = SharedLayout::strided(shared.shape, shared.strides, 1).order;
  if (!shared.swizzle.empty() ||
      static_cast<size_t>(shared.vector) != shared.order.size() ||
      ArrayRef(most).take_front(shared.vector) != ArrayRef(shared.order))
    return "with strides, the order is the vector, and there is no swizzle";
  return "";
}

std::string SharedLayout::check() const {
  constexpr double mostElements = 1 << 30;
  if (std::reduce(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) >
      mostElements)
    return "no shared memory holds so many elements";
  if (!strides.empty())
    return checkStrides(*this);
  Bits known = allBits(shape), full = known;
  llvm::erase_if(full, [&](Bit bit) { return !isFull(bit, shape); });
  if (!std::is_permutation(order.begin(), order.end(), full.begin(),
                           full.end()))
    return "the order must list the bits " + printBits(full);
  if (vector < 0 || static_cast<size_t>(vector) > order.size())
    return "the vector is longer than the order";
  for (auto [bit, mask] : swizzle) {
    auto place = llvm::find(order, bit) - order.begin();
    if (!is_contained(known, bit) || mask >> place != 0 ||
        llvm::countr_zero(mask) < vector)
      return "the swizzle of " + printBits(bit) +
             " must change only faster bits, outside the vector";
  }
  return "";
}

std::string SharedLayout::str() const {
  auto print = [](std::pair<Bit, unsigned> entry) {
    return printBits(entry.first) + ":" + std::to_string(entry.second);
  };
  return printShape(shape) + " order=" + printBits(order) +
         " vector=" + std::to_string(vector) +
         " swizzle=" + llvm::join(llvm::map_range(swizzle, print), ",") +
         (strides.empty() ? "" : " strides=" + printShape(strides));
}

std::optional<SharedLayout> SharedLayout::parse(StringRef text) {
  llvm::SmallVector<StringRef> words, entries;
  llvm::SplitString(text, words);
  SharedLayout layout;
  if (words.size() == 5 && words[4].consume_front("strides=")) {
    std::optional<Shape> strides = parseShape(words.pop_back_val());
    if (!strides)
      return std::nullopt;
    layout.strides = *strides;
  }
  if (words.size() != 4 || !words[1].consume_front("order=") ||
      !words[2].consume_front("vector=") ||
      words[2].getAsInteger(10, layout.vector) ||
      !words[3].consume_front("swizzle="))
    return std::nullopt;
  std::optional<Shape> shape = parseShape(words[0]);
  std::optional<Bits> order = parseBits(words[1]);
  if (!shape || !order || order->size() >= 32)
    return std::nullopt;
  layout.shape = *shape;
  layout.order = *order;
  llvm::SplitString(words[3], entries, ",");
  for (StringRef entry : entries) {
    auto [name, number] = entry.split(':');
    std::optional<Bits> bit = parseBits(name);
    unsigned mask = 0;
    if (!bit || bit->size() != 1 || number.getAsInteger(10, mask))
      return std::nullopt;
    layout.swizzle.emplace_back(bit->front(), mask);
  }
  return layout;
}

llvm::hash_code einsum::hash_value(const SharedLayout &layout) {
  return llvm::hash_value(layout.str());
}
