// How a user reads or writes a shared layout, and the passes that it takes.

#include "Banks.h"

#include "einsum/Layout/Descriptor.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cmath>

using namespace einsum;
using llvm::ArrayRef;
using llvm::is_contained;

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
  std::ranges::sort(units);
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
