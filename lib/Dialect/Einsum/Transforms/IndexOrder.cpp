#include "IndexOrder.h"

#include "einsum/Layout/Layout.h"
#include "einsum/Layout/View.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <limits>

using namespace einsum;
using llvm::ArrayRef;

static constexpr double kLineBytes = 128;

// Costs are in units of moving the tensor once in whole cache lines.

/// A run that differs from a peer's forces the kernel to interleave indices.
static constexpr double kDisagreementCost = 0.5;
/// A streaming step whose tensors disagree must transpose the smaller of them.
static constexpr double kTransposeCost = 1.5;
/// A streaming step gains from aligned rows only if they are this long.
static constexpr double kStreamedRowBytes = 256;
/// Each index that cannot merge with its neighbour costs address arithmetic.
static constexpr double kSeparateIndexCost = 0.01;
/// A batch index between a matrix's indices spreads a tile over more pages.
static constexpr double kScatteredMatrixCost = 0.05;
/// Rows that padding cannot align are moved in narrow accesses.
static constexpr double kUnalignedCost = 0.25;
/// A tensor is read once per tile of the other operand, but written only once.
static constexpr double kWriterWeight = 0.75;
/// Threads must transpose an operand that the instruction cannot.
static constexpr double kAcrossSumCost = 1;
/// Of an operand: the group of the indices that only the other operand has too.
static constexpr unsigned kSumGroup = 0b01;
/// The group of the indices that every tensor of a pairwise step has.
static constexpr unsigned kBatchGroup = 0b11;

static bool has(const Peer &peer, unsigned axis) {
  return ((peer.sharedAxes >> axis) & 1) != 0;
}

/// Returns which peers have `axis`, as a bit for each.
static unsigned getGroup(const StepAccess &access, unsigned axis) {
  unsigned group = 0;
  for (auto [number, peer] : llvm::enumerate(access.peers))
    group |= has(peer, axis) ? 1U << number : 0;
  return group;
}

static bool isTiledBatch(const StepAccess &access, unsigned axis) {
  return access.isMatrixProduct && getGroup(access, axis) == kBatchGroup;
}

static size_t getPosition(ArrayRef<unsigned> order, unsigned axis) {
  return llvm::find(order, axis) - order.begin();
}

/// Whether the step can treat `inner` and the next axis `outer` as one index.
static bool canMerge(const StepAccess &access, unsigned inner, unsigned outer) {
  return getGroup(access, inner) == getGroup(access, outer) &&
         llvm::all_of(access.peers, [&](const Peer &peer) {
           return peer.order.empty() || !has(peer, inner) ||
                  getPosition(peer.order, outer) ==
                      getPosition(peer.order, inner) + 1;
         });
}

static unsigned countRowAxes(const StepAccess &access,
                             ArrayRef<unsigned> order) {
  unsigned count = 1;
  while (count < order.size() &&
         canMerge(access, order[count - 1], order[count]))
    ++count;
  return count;
}

namespace {
class Chooser {
public:
  Chooser(ArrayRef<int64_t> extents, int64_t elementBytes,
          const StepAccess &writer, ArrayRef<StepAccess> readers)
      : extents(extents), elementBytes(elementBytes), writer(writer),
        readers(readers) {}

  IndexOrder choose() {
    AxisOrder current;
    AxisOrder units;
    for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(extents.size())))
      (extents[axis] == 1 ? units : current).push_back(axis);
    if (current.empty())
      return {units, 0};

    AxisOrder preferred = sortLikePeers(current);
    for (unsigned fastest : preferred)
      for (bool suitsWriter : {false, true})
        consider(startWith(preferred, fastest, suitsWriter));
    unsigned rowAxes = countRowAxes(readers.front(), best);
    if (!readers.front().isMatrixProduct &&
        getBytes(ArrayRef(best).take_front(rowAxes)) < kStreamedRowBytes)
      rowAxes = 0;
    llvm::append_range(best, units);
    return {best, rowAxes};
  }

private:
  /// Sorts axes as the reader's peers have them, else as the writer's do.
  AxisOrder sortLikePeers(AxisOrder order) const {
    auto getKey = [&](unsigned axis) {
      llvm::SmallVector<size_t, 8> key;
      for (const StepAccess *access : {&readers.front(), &writer}) {
        key.push_back(getGroup(*access, axis));
        for (const Peer &peer : access->peers)
          key.push_back(getPosition(peer.order, axis));
      }
      key.push_back(extents.size() - axis);
      return key;
    };
    llvm::sort(order,
               [&](unsigned a, unsigned b) { return getKey(a) < getKey(b); });
    return order;
  }

  /// Moves `fastest` to the front, and the rest of its group behind it: first,
  /// if `suitsWriter`, those that are in its group for the writer too.
  /// Batch indices go last.
  AxisOrder startWith(ArrayRef<unsigned> order, unsigned fastest,
                      bool suitsWriter) const {
    const StepAccess &reader = readers.front();
    auto getDistance = [&](unsigned axis) {
      if (axis == fastest)
        return 0;
      if (isTiledBatch(reader, axis) ||
          (suitsWriter && isTiledBatch(writer, axis)))
        return 4;
      if (getGroup(reader, axis) != getGroup(reader, fastest))
        return 3;
      return suitsWriter && getGroup(writer, axis) != getGroup(writer, fastest)
                 ? 2
                 : 1;
    };
    AxisOrder moved;
    for (int distance = 0; distance <= 4; ++distance)
      for (unsigned axis : order)
        if (getDistance(axis) == distance)
          moved.push_back(axis);
    return moved;
  }

  double getBytes(ArrayRef<unsigned> axes) const {
    auto bytes = static_cast<double>(elementBytes);
    for (unsigned axis : axes)
      bytes *= static_cast<double>(extents[axis]);
    return bytes;
  }

  /// Short runs waste parts of sectors, and less so of lines.
  static double getRunCost(double bytes) {
    return std::max(1.0, sectorBytes / bytes) +
           (1 - std::min(1.0, bytes / kLineBytes));
  }

  /// The share of a cache line, or of `run` if that is shorter, in which the
  /// peer has another order.
  double getDisagreement(ArrayRef<unsigned> run, const Peer &peer) const {
    size_t agreed = llvm::mismatch(run, peer.order).first - run.begin();
    double wanted = std::min(kLineBytes, getBytes(run));
    return 1 - std::min(1.0, getBytes(run.take_front(agreed)) / wanted);
  }

  /// The leading axes that are in one group.
  static ArrayRef<unsigned> getRun(const StepAccess &access,
                                   ArrayRef<unsigned> order) {
    return order.take_while([&](unsigned axis) {
      return getGroup(access, axis) == getGroup(access, order.front());
    });
  }

  double getMatrixCost(const StepAccess &access,
                       ArrayRef<unsigned> order) const {
    auto isBatch = [&](unsigned axis) { return isTiledBatch(access, axis); };
    if (isBatch(order.front()))
      return getRunCost(getBytes({}));
    ArrayRef<unsigned> run = getRun(access, order);
    double cost = getRunCost(getBytes(run));
    for (const Peer &peer : access.peers)
      if (peer.isFastest &&
          getGroup(access, peer.order.front()) == getGroup(access, run.front()))
        cost += kDisagreementCost * getDisagreement(run, peer);
    if (!llvm::all_of(order.drop_until(isBatch), isBatch))
      cost += kScatteredMatrixCost;
    if (access.wantsSumFastest && getGroup(access, run.front()) != kSumGroup)
      cost += kAcrossSumCost;
    return cost;
  }

  double getStreamingCost(const StepAccess &access,
                          ArrayRef<unsigned> order) const {
    double cost = getRunCost(getBytes(getRun(access, order)));
    // A peer as large as this tensor, in the same order, streams with it.
    for (const Peer &peer : access.peers)
      if (peer.isFastest && peer.relativeSize >= 1 &&
          getDisagreement(order, peer) == 0)
        cost = getRunCost(getBytes(order));
    for (const Peer &peer : access.peers)
      if (peer.isFastest)
        cost += kTransposeCost * std::min(1.0, peer.relativeSize) *
                getDisagreement(order, peer);
    return cost;
  }

  double getCost(const StepAccess &access, ArrayRef<unsigned> order) const {
    double cost = access.isMatrixProduct ? getMatrixCost(access, order)
                                         : getStreamingCost(access, order);
    for (size_t i = 1; i < order.size(); ++i)
      cost += canMerge(access, order[i - 1], order[i]) ? 0 : kSeparateIndexCost;
    return cost;
  }

  double getAlignmentCost(ArrayRef<unsigned> order) const {
    int64_t length = 1;
    for (unsigned axis : order.take_front(countRowAxes(readers.front(), order)))
      if (llvm::MulOverflow(length, extents[axis], length) ||
          length > std::numeric_limits<int32_t>::max())
        return 0;
    int64_t padded = getPaddedLength(length, elementBytes);
    if (length == 0 || padded * elementBytes % vectorBytes != 0)
      return kUnalignedCost;
    return static_cast<double>(padded - length) / static_cast<double>(length);
  }

  void consider(AxisOrder order) {
    double cost =
        (kWriterWeight * getCost(writer, order)) + getAlignmentCost(order);
    for (const StepAccess &reader : readers)
      cost += getCost(reader, order);
    if (best.empty() || cost < bestCost) {
      bestCost = cost;
      best = std::move(order);
    }
  }

  ArrayRef<int64_t> extents;
  int64_t elementBytes;
  const StepAccess &writer;
  ArrayRef<StepAccess> readers;
  AxisOrder best;
  double bestCost = 0;
};
} // namespace

IndexOrder einsum::chooseIndexOrder(ArrayRef<int64_t> extents,
                                    int64_t elementBytes,
                                    const StepAccess &writer,
                                    ArrayRef<StepAccess> readers) {
  return Chooser(extents, elementBytes, writer, readers).choose();
}

int64_t einsum::getPaddedLength(int64_t length, int64_t elementBytes) {
  auto roundUp = [&](int64_t bytes) {
    int64_t step = bytes / elementBytes;
    return llvm::divideCeilSigned(length, step) * step;
  };
  if (roundUp(sectorBytes) - length <= length / 8)
    return roundUp(sectorBytes);
  if (roundUp(vectorBytes) - length <= length / 4)
    return roundUp(vectorBytes);
  return length;
}
