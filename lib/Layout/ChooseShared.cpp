// The shared layout that suits a tile's users best.

#include "Banks.h"

#include "einsum/Layout/Descriptor.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cmath>

using namespace einsum;
using llvm::ArrayRef;
using llvm::is_contained;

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
    llvm::SmallVector<Subspace *, 4> sharers;
    for (auto [phase, banks] : llvm::zip_equal(phases, taken))
      if (is_contained(phase, bit))
        sharers.push_back(&banks);
    auto fewest = std::ssize(sharers) + 1;
    for (unsigned mask = 0; mask < 1U << (high - low) && fewest > 0; ++mask) {
      auto clashes = llvm::count_if(sharers, [&](const Subspace *banks) {
        return banks->contains(start ^ mask);
      });
      if (clashes < fewest) {
        fewest = clashes;
        best = mask;
      }
    }
    if (best != 0)
      shared.swizzle.emplace_back(bit, best << low);
    for (Subspace *banks : sharers)
      banks->add(start ^ best);
  }
}

SharedLayout einsum::bestSharedLayout(ArrayRef<int> shape,
                                      ArrayRef<SharedUser> users,
                                      int elementBytes) {
  if (const std::optional<FactorBits> &factor = users.back().factor)
    return atomLayout(shape, *factor, users.front(), elementBytes,
                      /*swizzled=*/true);
  for (auto [copier, others] : {std::pair{&users.front(), users.drop_front()},
                                {&users.back(), users.drop_back()}})
    if (std::optional<SharedLayout> atoms =
            boxLayout(shape, *copier, elementBytes)) {
      SharedCost cost = estimateCost(others, *atoms, elementBytes);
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

  // A copy of single words suits any order, so the reader's own wins a tie.
  if (users.front().source == Bits() && elementBytes == bankBytes)
    std::ranges::reverse(vectors);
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
