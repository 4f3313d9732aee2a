#include "einsum/Layout/SharedLayout.h"

#include "einsum/Layout/Descriptor.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <array>
#include <cmath>

using namespace einsum;
using llvm::ArrayRef;
using llvm::is_contained;
using llvm::StringRef;

/// How many bits number the elements in `bytes`; none if one does not fit.
static int bitsWithin(int bytes, int elementBytes) {
  return bytes > elementBytes ? bitCount(bytes / elementBytes) : 0;
}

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

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

/// `ldmatrix` or `stmatrix`, where the 16-byte rows of `shared` are what those
/// instructions spread over a warp.
static std::optional<SharedAccess> planMatrixAccess(const Layout &layout,
                                                    const SharedLayout &shared,
                                                    int elementBytes) {
  int wordBits = bitsWithin(bankBytes, elementBytes);
  if (elementBytes > bankBytes || shared.vector != wordBits + 2 ||
      llvm::any_of(layout.threads(),
                   [&](Bit bit) { return bit && !isFull(bit, layout.shape); }))
    return std::nullopt;

  ArrayRef<Bit> row = ArrayRef(shared.order).take_front(shared.vector);
  ArrayRef<Bit> lanes = layout.lanes;
  Bits free = layout.registers;
  llvm::erase_if(free, [&](Bit bit) { return !isFull(bit, layout.shape); });

  SharedAccess access;
  if (row.take_back(2) == lanes.take_front(2) &&
      llvm::all_of(row.drop_back(2),
                   [&](Bit bit) { return is_contained(free, bit); })) {
    access.kind = SharedAccess::Matrix;
    access.moved = Bits(row.drop_back(2));
    access.phase = Bits(lanes.drop_front(2));
  } else if (elementBytes == 2 && row == lanes.drop_front(2) && !free.empty()) {
    access.kind = SharedAccess::MatrixTransposed;
    access.moved = {free.front()};
    access.phase = {free.front(), lanes[0], lanes[1]};
  } else {
    return std::nullopt;
  }

  // Up to two more register bits choose among four matrices.
  access.addressed = access.phase;
  for (Bit bit : free)
    if (access.addressed.size() < laneBits &&
        !is_contained(access.moved, bit)) {
      access.moved.push_back(bit);
      access.addressed.push_back(bit);
    }
  access.addressed.resize(laneBits);
  access.addressed.append(layout.warps);
  return access;
}

SharedAccess einsum::planAccess(const SharedUser &user,
                                const SharedLayout &shared, int elementBytes) {
  SharedAccess access;
  for (auto [place, bit] :
       llvm::enumerate(ArrayRef(shared.order).take_front(shared.vector))) {
    if (!is_contained(user.layout.registers, bit) ||

        (user.source &&
         (place >= user.source->size() || (*user.source)[place] != bit)))
      break;
    access.moved.push_back(bit);
  }
  int bytes = elementBytes << access.moved.size();
  if (user.allowMatrix && bytes < vectorBytes)
    if (auto matrix = planMatrixAccess(user.layout, shared, elementBytes))
      return *matrix;
  access.addressed = user.layout.threads();
  ArrayRef<Bit> lanes = user.layout.lanes;
  int phaseBits = bitsWithin(bytes, bankBytes);
  // Phases merge in pairs if neighbouring lanes use one address.
  if (phaseBits > 0 && (!lanes[0] || !lanes[1]))
    --phaseBits;
  access.phase = Bits(lanes.drop_back(phaseBits));
  return access;
}

namespace {
/// The span of some vectors over GF(2).
class Subspace {
public:
  bool contains(unsigned vector) const { return reduce(vector) == 0; }
  void add(unsigned vector) {
    if (unsigned rest = reduce(vector))
      basis.push_back(rest);
  }
  int rank() const { return static_cast<int>(basis.size()); }

private:
  unsigned reduce(unsigned vector) const {
    for (unsigned member : basis)
      vector = std::min(vector, vector ^ member);
    return vector;
  }
  llvm::SmallVector<unsigned, 8> basis;
};
} // namespace

/// Strides are not linear over GF(2), so the lanes are followed one by one.
static double countConflicts(const SharedAccess &access,
                             const SharedLayout &shared, int elementBytes) {
  int unit = std::max(bankBytes, elementBytes << access.moved.size());
  if (access.kind != SharedAccess::Plain)
    unit = vectorBytes;
  llvm::SmallVector<int64_t, warpSize> units;
  Layout lanes{shared.shape, access.phase};
  llvm::erase(lanes.registers, Bit());
  for (unsigned lane : lanes.registerNumbers())
    units.push_back(shared.offsetOf(lanes.registers, lane) * elementBytes /
                    unit);
  llvm::sort(units);
  std::array<int, phaseBytes / bankBytes> loads{};
  for (int64_t each : llvm::make_range(units.begin(), llvm::unique(units)))
    ++loads[each % (phaseBytes / unit)];
  return *llvm::max_element(loads);
}

/// The passes that one phase takes.
static double conflictDegree(const SharedAccess &access,
                             const SharedLayout &shared, int elementBytes) {
  if (!shared.strides.empty())
    return countConflicts(access, shared, elementBytes);
  Subspace words, banks;
  for (Bit bit : access.phase) {
    if (!bit)
      continue;
    auto word =
        static_cast<unsigned>((shared.slabStart(bit) + shared.slabOffset(bit)) *
                              elementBytes / bankBytes);
    words.add(word);
    banks.add(word % (phaseBytes / bankBytes));
  }
  return std::ldexp(1.0, words.rank() - banks.rank());
}

/// The instructions that put the data of one access in the order that `user`
/// keeps it in.
static double shufflesPerAccess(const SharedUser &user,
                                const SharedAccess &access, int elementBytes) {
  auto follows = [&](size_t count) {
    return ArrayRef(access.moved).take_front(count) ==
           ArrayRef(user.layout.registers).take_front(count);
  };
  double words =
      std::ldexp(elementBytes / 4.0, static_cast<int>(access.moved.size()));
  if (int wordBits = bitsWithin(bankBytes, elementBytes); !follows(wordBits))
    return words * wordBits;
  return follows(std::min<size_t>(user.adjacentBits, access.moved.size()))
             ? 0
             : words;
}

SharedCost einsum::estimateCost(ArrayRef<SharedUser> users,
                                const SharedLayout &whole, int elementBytes) {
  SharedCost cost;
  for (const SharedUser &user : users) {
    if (user.factor)
      continue;
    std::optional<SharedLayout> flat;
    if (!whole.strides.empty())
      flat = whole.seenAs(user.layout.shape, elementBytes);
    const SharedLayout &shared = flat ? *flat : whole;
    SharedAccess access = planAccess(user, shared, elementBytes);
    double instructions =
        std::ldexp(static_cast<double>(user.layout.registerCount()),
                   static_cast<int>(user.layout.warps.size()) -
                       static_cast<int>(access.moved.size()));
    double phases = access.kind == SharedAccess::Plain
                        ? warpSize >> access.phase.size()
                        : (elementBytes << access.moved.size()) / bankBytes;
    cost.instructions += instructions;
    cost.instructions +=
        instructions * shufflesPerAccess(user, access, elementBytes);
    cost.idealPasses += instructions * phases;
    cost.passes +=
        instructions * phases * conflictDegree(access, shared, elementBytes);
  }
  return cost;
}

//===----------------------------------------------------------------------===//
// Choosing a layout
//===----------------------------------------------------------------------===//

/// Appends the full bits among `bits` that `order` lacks.
static void extendOrder(Bits &order, ArrayRef<Bit> bits, ArrayRef<int> shape) {
  for (Bit bit : bits)
    if (bit && isFull(bit, shape) && !is_contained(order, bit))
      order.push_back(bit);
}

/// The layout that starts with `vector`, then follows `writer`'s threads.
static SharedLayout layoutFrom(ArrayRef<int> shape, ArrayRef<Bit> vector,
                               const Layout &writer) {
  SharedLayout shared{Shape(shape), Bits(vector),
                      static_cast<int>(vector.size())};
  extendOrder(shared.order, writer.threads(), shape);
  extendOrder(shared.order, allBits(shape), shape);
  return shared;
}

/// The orders in which `user` could fill 16 bytes: from its source, or its
/// registers, or as the rows of a matrix instruction.
static llvm::SmallVector<Bits> vectorChoices(const SharedUser &user,
                                             ArrayRef<SharedUser> users,
                                             int elementBytes) {
  const Layout &layout = user.layout;
  ArrayRef<Bit> lanes = layout.lanes, registers = layout.registers;
  llvm::SmallVector<Bits> choices;
  auto offer = [&](std::initializer_list<ArrayRef<Bit>> parts) {
    Bits bits;
    for (ArrayRef<Bit> part : parts)
      extendOrder(bits, part, layout.shape);
    bits.truncate(
        std::min<size_t>(bits.size(), bitsWithin(vectorBytes, elementBytes)));
    choices.push_back(bits);
  };
  if (user.source) {
    offer({*user.source, lanes});
    return choices;
  }
  Bits common(registers);
  llvm::erase_if(common, [&](Bit bit) {
    return llvm::any_of(users, [&](const SharedUser &other) {
      return !is_contained(other.layout.registers, bit);
    });
  });
  offer({registers, lanes});
  offer({common, lanes});
  offer({lanes});
  if (user.allowMatrix) {
    offer({registers.take_front(bitsWithin(bankBytes, elementBytes)), lanes});
    offer({lanes.drop_front(2)});
  }
  return choices;
}

SharedLayout einsum::plainSharedLayout(ArrayRef<int> shape,
                                       ArrayRef<SharedUser> users,
                                       int elementBytes) {
  const SharedUser &first = users.front();
  if (const std::optional<FactorBits> &factor = users.back().factor)
    return atomLayout(shape, *factor, first, elementBytes, /*swizzled=*/false);
  return layoutFrom(shape, vectorChoices(first, users, elementBytes).front(),
                    first.layout);
}

/// Gives each bit above the banks the bank number that is independent of most
/// of the bits that share a phase with it.
static void deriveSwizzle(SharedLayout &shared, ArrayRef<SharedUser> users,
                          int elementBytes) {
  int low = std::max(shared.vector, bitsWithin(bankBytes, elementBytes));
  int high = std::min(bitsWithin(phaseBytes, elementBytes),
                      static_cast<int>(shared.order.size()));
  if (low >= high)
    return;
  ArrayRef<Bit> fixed = ArrayRef(shared.order).take_front(high);
  auto bankOf = [&](int64_t offset) {
    return static_cast<unsigned>(offset * elementBytes % phaseBytes) >>
           bitCount(elementBytes) >> low;
  };

  llvm::SmallVector<Bits, 4> phases;
  llvm::SmallVector<Subspace, 4> taken(users.size());
  Bits open;
  for (auto [user, banks] : llvm::zip_equal(users, taken)) {
    phases.push_back(planAccess(user, shared, elementBytes).phase);
    for (Bit bit : phases.back()) {
      if (is_contained(fixed, bit))
        banks.add(bankOf(shared.slabOffset(bit)));
      else if (bit && !is_contained(open, bit))
        open.push_back(bit);
    }
  }

  for (Bit bit : open) {
    unsigned start = bankOf(shared.slabStart(bit)), best = 0;
    size_t fewest = users.size() + 1;
    for (unsigned mask = 0; mask < 1U << (high - low); ++mask) {
      size_t clashes = 0;
      for (auto [phase, banks] : llvm::zip_equal(phases, taken))
        clashes += is_contained(phase, bit) && banks.contains(start ^ mask);
      if (clashes < fewest) {
        fewest = clashes;
        best = mask;
      }
    }
    if (best != 0)
      shared.swizzle.emplace_back(bit, best << low);
    for (auto [phase, banks] : llvm::zip_equal(phases, taken))
      if (is_contained(phase, bit))
        banks.add(start ^ best);
  }
}

SharedLayout einsum::bestSharedLayout(ArrayRef<int> shape,
                                      ArrayRef<SharedUser> users,
                                      int elementBytes) {
  if (const std::optional<FactorBits> &factor = users.back().factor)
    return atomLayout(shape, *factor, users.front(), elementBytes,
                      /*swizzled=*/true);
  if (std::optional<SharedLayout> atoms =
          boxLayout(shape, users.front(), elementBytes)) {
    SharedCost cost = estimateCost(users.drop_front(), *atoms, elementBytes);
    if (cost.passes == cost.idealPasses)
      return *atoms;
  }
  llvm::SmallVector<Bits> vectors;
  for (const SharedUser &user : users)
    for (Bits vector : vectorChoices(user, users, elementBytes))
      for (;; vector.pop_back()) {
        if (!is_contained(vectors, vector))
          vectors.push_back(vector);
        if (static_cast<int>(vector.size()) <=
            bitsWithin(bankBytes, elementBytes))
          break;
      }

  SharedLayout best = plainSharedLayout(shape, users, elementBytes);
  double lowest = HUGE_VAL;
  for (const Bits &vector : vectors) {
    SharedLayout shared = layoutFrom(shape, vector, users.front().layout);
    // A narrower copy would cost requests to global memory too.
    if (llvm::any_of(users, [&](const SharedUser &user) {
          return user.source &&
                 planAccess(user, shared, elementBytes).moved != *user.source;
        }))
      continue;
    deriveSwizzle(shared, users, elementBytes);
    SharedCost cost = estimateCost(users, shared, elementBytes);
    // A conflict holds up every warp, where an instruction takes one slot.
    double total =
        cost.instructions + cost.passes + 2 * (cost.passes - cost.idealPasses);
    if (total < lowest) {
      lowest = total;
      best = std::move(shared);
    }
  }
  return best;
}
