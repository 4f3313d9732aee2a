// Simulated annealing over rotations, after Kalachev, Panteleev and Yung,
// "Multi-tensor contraction for XEB verification of quantum circuits".
//
//        parent              parent
//        /    \              /    \        The labels of `node` become
//      node   uncle  ->    node   moved    (kept | uncle) & (moved | parent),
//      /  \                /  \            also where a label is on many
//   kept  moved         kept  uncle        tensors. No other node changes.
//
// A rotation is judged by the ratio of the price of its two steps, after and
// before, so that cheap parts of the tree are ordered as well as costly ones.

#include "Methods.h"

#include <map>

using namespace einsum::order;

namespace {

/// A logarithm in fixed point.
using Fixed = int64_t;
constexpr int fractionBits = 16;
constexpr Fixed fixedOne = Fixed{1} << fractionBits;

Fixed toFixed(double value) { return static_cast<Fixed>(value * fixedOne); }
double toDouble(Fixed value) { return static_cast<double>(value) / fixedOne; }

/// Bitsets are processed in blocks of this many words.
constexpr size_t blockWords = 4;
/// With more distinct extents than this, close ones share a weight.
constexpr size_t maxWeights = 24;
constexpr size_t maxLabels = 4096, maxLeaves = 16384;
/// What a bit of workspace above the limit counts for, in bits of price.
constexpr Fixed excessPenalty = 2;

struct Tables {
  static constexpr int gapShift = fractionBits - 7;
  static constexpr size_t gaps = 17 << 7, draws = 1024;

  Tables() {
    for (size_t i = 0; i + 1 < gaps; ++i)
      softPlus[i] = static_cast<int32_t>(
          toFixed(logSum(0, -toDouble(static_cast<Fixed>(i) << gapShift))));
    for (size_t i = 0; i < draws; ++i)
      exponential[i] = static_cast<int32_t>(
          toFixed(-portableLog2((static_cast<double>(i) + 0.5) / draws) *
                  std::numbers::ln2));
  }

  /// `logSum` in fixed point.
  Fixed add(Fixed a, Fixed b) const {
    Fixed high = std::max(a, b), gap = (high - std::min(a, b)) >> gapShift;
    return high + softPlus[std::min<Fixed>(gap, gaps - 1)];
  }

  std::array<int32_t, gaps> softPlus{};
  /// Quantiles of the exponential distribution.
  std::array<int32_t, draws> exponential{};
};

const Tables &getTables() {
  static const Tables tables;
  return tables;
}

class Annealer {
public:
  Annealer(const Problem &problem, const Tree &tree, const CostModel &model);

  Tree run(Cooling cooling, Worker &worker);

private:
  struct State {
    Pair children{none, none};
    Node parent = none;
    /// The price of the step, and its penalty for exceeding the limit.
    Fixed price = 0, penalty = 0;
    Fixed size = 0;
  };

  std::vector<uint32_t> assignBits(const Problem &problem);
  uint64_t *getBits(Node node) { return &bits[node * words]; }
  Fixed weighUnion(Node a, Node b);
  Fixed getHeld(Node node, Fixed size) const {
    return node < leaves || node == root ? toFixed(logOfZero) : size;
  }
  Fixed getPrice(Fixed cost, Fixed a, Fixed b, Fixed result) const {
    if (!model.countsTraffic())
      return cost;
    return std::max(cost, element + tables.add(tables.add(a, b), result));
  }
  Fixed getPenalty(Fixed a, Fixed b, Fixed result) const {
    if (!model.limit)
      return 0;
    Fixed held = tables.add(tables.add(a, b), result);
    return excessPenalty * std::max<Fixed>(0, held - limit);
  }
  Tree getTree() const;
  /// The excess over the limit, and the price.
  std::pair<double, double> assess() const;

  /// Tries one rotation at every step. `Sized` tracks sizes as well as costs.
  template <bool Sized>
  [[gnu::always_inline]] inline void sweepAs(Fixed temperature, Random &random);
  [[gnu::always_inline]] void sweepPortably(Fixed temperature, Random &random) {
    if (model.limit || model.countsTraffic())
      sweepAs<true>(temperature, random);
    else
      sweepAs<false>(temperature, random);
  }
#ifdef __x86_64__
  // The same integer arithmetic, compiled for faster instructions.
  [[gnu::target("popcnt")]] void sweepWithPopcnt(Fixed temperature,
                                                 Random &random) {
    sweepPortably(temperature, random);
  }
  [[gnu::target("avx512vpopcntdq,avx512vl")]] void
  sweepWithAvx512(Fixed temperature, Random &random) {
    sweepPortably(temperature, random);
  }
#endif
  void sweep(Fixed temperature, Random &random) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vpopcntdq") &&
        __builtin_cpu_supports("avx512vl"))
      return sweepWithAvx512(temperature, random);
    if (__builtin_cpu_supports("popcnt"))
      return sweepWithPopcnt(temperature, random);
#endif
    sweepPortably(temperature, random);
  }

  const Tables &tables = getTables();
  const CostModel &model;
  Fixed element, limit;
  Node leaves, root;
  std::vector<State> states;
  /// The labels of each node. All the labels in a word have the same weight.
  size_t words = 0;
  std::vector<uint64_t> bits, wordWeights;
};

} // namespace

/// Sets `words` and `wordWeights`, and returns the bit of each label.
std::vector<uint32_t> Annealer::assignBits(const Problem &problem) {
  std::vector<bool> used(problem.weights.size());
  for (const Labels &leaf : problem.leaves)
    for (Label label : leaf)
      used[label] = true;
  std::map<Fixed, Labels> groups;
  for (int shift = 0; shift == 0 || groups.size() > maxWeights; ++shift) {
    groups.clear();
    for (Label label = 0; label < used.size(); ++label)
      if (used[label])
        groups[toFixed(problem.weights[label]) >> shift].push_back(label);
  }
  std::vector<uint32_t> places(used.size());
  for (const auto &[key, labels] : groups) {
    for (size_t i = 0; i < labels.size(); ++i)
      places[labels[i]] = 64 * words + i;
    words += (labels.size() + 63) / 64;
    wordWeights.resize(words, toFixed(problem.weigh(labels) /
                                      static_cast<double>(labels.size())));
  }
  words =
      (std::max<size_t>(words, 1) + blockWords - 1) / blockWords * blockWords;
  wordWeights.resize(words);
  return places;
}

Fixed Annealer::weighUnion(Node a, Node b) {
  uint64_t sum = 0;
  for (size_t word = 0; word < words; ++word)
    sum +=
        wordWeights[word] * std::popcount(getBits(a)[word] | getBits(b)[word]);
  return static_cast<Fixed>(sum);
}

Annealer::Annealer(const Problem &problem, const Tree &tree,
                   const CostModel &model)
    : model(model), element(toFixed(model.element)),
      limit(toFixed(model.limit.value_or(0))), leaves(problem.leaves.size()),
      root(2 * leaves - 2), states(root + 1) {
  std::vector<uint32_t> places = assignBits(problem);
  bits.resize(states.size() * words);
  std::vector<uint64_t> outside(bits.size());
  for (Node leaf = 0; leaf < leaves; ++leaf)
    for (Label label : problem.leaves[leaf]) {
      uint64_t bit = uint64_t{1} << places[label] % 64;
      getBits(leaf)[places[label] / 64] |= bit;
      if (problem.open[label])
        outside[root * words + places[label] / 64] |= bit;
    }
  // A step keeps the labels that are both below it and outside it.
  for (Node node = leaves; node <= root; ++node) {
    auto [a, b] = states[node].children = tree[node - leaves];
    states[a].parent = states[b].parent = node;
    for (size_t word = 0; word < words; ++word)
      getBits(node)[word] = getBits(a)[word] | getBits(b)[word];
  }
  for (Node node = root; node >= leaves; --node) {
    auto [a, b] = states[node].children;
    for (size_t word = 0; word < words; ++word) {
      uint64_t above = outside[node * words + word];
      outside[a * words + word] = above | getBits(b)[word];
      outside[b * words + word] = above | getBits(a)[word];
      getBits(node)[word] &= above;
    }
  }
  for (Node node = 0; node <= root; ++node) {
    State &state = states[node];
    state.size = weighUnion(node, node);
    if (node < leaves)
      continue;
    auto [a, b] = state.children;
    state.price =
        getPrice(weighUnion(a, b), states[a].size, states[b].size, state.size);
    state.penalty =
        getPenalty(getHeld(a, states[a].size), getHeld(b, states[b].size),
                   getHeld(node, state.size));
  }
}

using Block
    [[gnu::vector_size(8 * blockWords), gnu::aligned(8), gnu::may_alias]] =
        uint64_t;

template <bool Sized>
void Annealer::sweepAs(Fixed temperature, Random &random) {
  size_t blocks = words / blockWords;
  const auto *weights = reinterpret_cast<const Block *>(wordWeights.data());
  auto getBlocks = [base = reinterpret_cast<Block *>(bits.data()),
                    blocks](Node node) { return base + node * blocks; };
  for (Node node = leaves; node < root; ++node) {
    uint64_t draw = random.next();
    State &lower = states[node], &upper = states[lower.parent];
    unsigned movedSide = draw & 1, uncleSide = upper.children[0] == node;
    Node moved = lower.children[movedSide], kept = lower.children[!movedSide];
    Node uncle = upper.children[uncleSide];
    const Block *keptBits = getBlocks(kept), *movedBits = getBlocks(moved);
    const Block *uncleBits = getBlocks(uncle);
    const Block *parentBits = getBlocks(lower.parent);

    Block lowerSum{}, upperSum{}, sizeSum{};
    for (size_t i = 0; i < blocks; ++i) {
      // Weights fit 32 bits, and saying so gives a cheaper multiplication.
      Block weight = weights[i] & 0xffffffff;
      Block joined = keptBits[i] | uncleBits[i];
      // The upper step has each label of the parent and of `moved`.
      Block needed = movedBits[i] | parentBits[i];
      lowerSum += weight * __builtin_elementwise_popcount(joined);
      upperSum += weight * __builtin_elementwise_popcount(needed);
      if constexpr (Sized)
        sizeSum += weight * __builtin_elementwise_popcount(joined & needed);
    }
    auto lowerPrice = static_cast<Fixed>(__builtin_reduce_add(lowerSum));
    auto upperPrice = static_cast<Fixed>(__builtin_reduce_add(upperSum));
    auto size = static_cast<Fixed>(__builtin_reduce_add(sizeSum));
    Fixed change = 0, lowerPenalty = 0, upperPenalty = 0;
    if constexpr (Sized) {
      Fixed a = states[kept].size, b = states[uncle].size;
      Fixed c = states[moved].size;
      lowerPrice = getPrice(lowerPrice, a, b, size);
      upperPrice = getPrice(upperPrice, size, c, upper.size);
      lowerPenalty = getPenalty(getHeld(kept, a), getHeld(uncle, b), size);
      upperPenalty = getPenalty(size, getHeld(moved, c),
                                getHeld(lower.parent, upper.size));
      change = lowerPenalty + upperPenalty - lower.penalty - upper.penalty;
    }
    change += tables.add(lowerPrice, upperPrice) -
              tables.add(lower.price, upper.price);
    Fixed allowed =
        temperature * tables.exponential[(draw >> 1) % Tables::draws];
    if (change > allowed >> fractionBits)
      continue;

    Block *nodeBits = getBlocks(node);
    for (size_t i = 0; i < blocks; ++i)
      nodeBits[i] =
          (keptBits[i] | uncleBits[i]) & (movedBits[i] | parentBits[i]);
    lower.children[movedSide] = uncle;
    upper.children[uncleSide] = moved;
    states[uncle].parent = node;
    states[moved].parent = lower.parent;
    lower.price = lowerPrice;
    upper.price = upperPrice;
    if constexpr (Sized) {
      lower.size = size;
      lower.penalty = lowerPenalty;
      upper.penalty = upperPenalty;
    }
  }
}

Tree Annealer::getTree() const {
  std::vector<Pair> steps;
  steps.reserve(leaves);
  for (Node node = leaves; node <= root; ++node)
    steps.push_back(states[node].children);
  return steps;
}

std::pair<double, double> Annealer::assess() const {
  Fixed penalty = 0, highest = 0;
  for (Node node = leaves; node <= root; ++node) {
    penalty = std::max(penalty, states[node].penalty);
    highest = std::max(highest, states[node].price);
  }
  double sum = 0;
  for (Node node = leaves; node <= root; ++node)
    if (Fixed gap = states[node].price - highest; gap > -24 * fixedOne)
      sum += portableExp2(toDouble(gap));
  return {toDouble(penalty), toDouble(highest) + portableLog2(sum)};
}

Tree Annealer::run(Cooling cooling, Worker &worker) {
  // Near the end, the tree is assessed after this many sweeps.
  constexpr unsigned sweepsPerLook = 8;
  bool sized = model.limit || model.countsTraffic();
  size_t stepsPerSweep = 1 + leaves * (words + (sized ? 32 : 16)) / 24;
  worker.spend(12 * stepsPerSweep);

  std::vector<Pair> best;
  std::pair<double, double> bestValue;
  auto look = [&] {
    std::pair<double, double> value = assess();
    if (best.empty() || value < bestValue) {
      bestValue = value;
      best = getTree();
    }
  };
  double begin = worker.used();
  for (unsigned count = 0; !worker.mustStop(); ++count) {
    if (!cooling.sweeps && worker.used() >= cooling.until)
      break;
    if (cooling.sweeps && count == cooling.sweeps)
      break;
    double done = cooling.sweeps
                      ? static_cast<double>(count) / cooling.sweeps
                      : (worker.used() - begin) / (cooling.until - begin);
    double beta =
        cooling.firstBeta + (cooling.lastBeta - cooling.firstBeta) * done;
    // The last tenth freezes the tree.
    if (done > 0.9)
      beta *= portableExp2(30 * (done - 0.9));
    sweep(toFixed(1 / beta), worker.random);
    worker.spend(stepsPerSweep);
    if (done > 0.8 && count % sweepsPerLook == 0)
      look();
  }
  look();
  return sortTree(best, leaves, root);
}

bool einsum::order::fitsBitsets(const Problem &problem) {
  return problem.weights.size() <= maxLabels &&
         problem.leaves.size() <= maxLeaves;
}

Tree einsum::order::annealWhole(const Problem &problem, const Tree &tree,
                                const CostModel &model, Cooling cooling,
                                Worker &worker) {
  if (tree.size() < 2 || worker.mustStop())
    return tree;
  return Annealer(problem, tree, model).run(cooling, worker);
}
