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

#include "Annealing.h"

using namespace einsum::order;

/// So many bits of workspace above the limit count as one bit of price.
static constexpr Fixed excessPerPrice = 2;
/// A step gains one more unit of temperature for so many bits that it lies
/// below the costliest. Cheap steps then stay fluid and make way for costly
/// ones.
static constexpr Fixed bitsPerHeat = 10, maxExtraHeat = 2;

namespace {

class StepAnnealer {
public:
  StepAnnealer(const Problem &problem, const Tree &tree,
               const CostModel &model);

  size_t getStepsPerSweep() const {
    return 1 + leaves * (sets.blocks + (sized ? 8 : 4)) / 6;
  }
  [[gnu::always_inline]] size_t sweep(Fixed temperature, Random &random) {
    if (sized)
      sweepAs<true>(temperature, random);
    else
      sweepAs<false>(temperature, random);
    return getStepsPerSweep();
  }
  void keepIfBest();
  Tree getBest() const { return sortTree(best, leaves, root); }

private:
  struct State {
    Pair children{none, none};
    Node parent = none;
    /// The price of the step, and its penalty for exceeding the limit.
    Fixed price = 0, penalty = 0;
    Fixed size = 0;
  };

  void findLabels(const Problem &problem);
  Fixed getHeld(Node node, Fixed size) const {
    return node < leaves || node == root ? toFixed(logOfZero) : size;
  }
  Fixed getPrice(Fixed cost, Fixed a, Fixed b, Fixed result) const {
    if (!model.countsTraffic())
      return cost;
    Fixed traffic = element + tables.add(tables.add(a, b), result);
    return tables.add(overlapPower * cost, overlapPower * traffic) /
           overlapPower;
  }
  Fixed getPenalty(Fixed a, Fixed b, Fixed result) const {
    if (!model.limit)
      return 0;
    Fixed held = model.limitsWidth ? std::max({a, b, result})
                                   : tables.add(tables.add(a, b), result);
    return std::max<Fixed>(0, held - limit) / excessPerPrice;
  }
  template <bool Sized>
  [[gnu::always_inline]] inline void sweepAs(Fixed temperature, Random &random);

  const Tables &tables = Tables::get();
  const CostModel &model;
  /// Whether the objective needs the sizes of tensors as well as costs.
  bool sized;
  /// The highest price of a step in the last sweep.
  Fixed top = 0;
  Fixed element, limit;
  Node leaves, root;
  std::vector<State> states;
  LabelSets sets;
  std::vector<Pair> best;
  /// The largest penalty of `best`, and its price.
  std::pair<Fixed, double> bestValue;
};

} // namespace

/// A step keeps the labels that are both below it and outside it.
void StepAnnealer::findLabels(const Problem &problem) {
  LabelSets outside = sets;
  for (Node leaf = 0; leaf < leaves; ++leaf)
    for (Label label : problem.leaves[leaf]) {
      sets.insert(leaf, label);
      if (problem.open[label])
        outside.insert(root, label);
    }
  for (Node node = leaves; node <= root; ++node) {
    auto [a, b] = states[node].children;
    for (size_t i = 0; i < sets.blocks; ++i)
      sets[node][i] = sets[a][i] | sets[b][i];
  }
  for (Node node = root; node >= leaves; --node) {
    auto [a, b] = states[node].children;
    for (size_t i = 0; i < sets.blocks; ++i) {
      outside[a][i] = outside[node][i] | sets[b][i];
      outside[b][i] = outside[node][i] | sets[a][i];
      sets[node][i] &= outside[node][i];
    }
  }
}

StepAnnealer::StepAnnealer(const Problem &problem, const Tree &tree,
                           const CostModel &model)
    : model(model), sized(model.limit || model.countsTraffic()),
      element(toFixed(model.element)), limit(toFixed(model.limit.value_or(0))),
      leaves(problem.leaves.size()), root(2 * leaves - 2), states(root + 1),
      sets(problem, root + 1) {
  for (Node node = leaves; node <= root; ++node)
    for (Node child : states[node].children = tree[node - leaves])
      states[child].parent = node;
  findLabels(problem);
  for (Node node = 0; node <= root; ++node) {
    State &state = states[node];
    state.size = sets.weighUnion(node, node);
    if (node < leaves)
      continue;
    auto [a, b] = state.children;
    state.price = getPrice(sets.weighUnion(a, b), states[a].size,
                           states[b].size, state.size);
    state.penalty =
        getPenalty(getHeld(a, states[a].size), getHeld(b, states[b].size),
                   getHeld(node, state.size));
  }
}

template <bool Sized>
void StepAnnealer::sweepAs(Fixed temperature, Random &random) {
  size_t blocks = sets.blocks;
  Block *bits = sets[0];
  Fixed highest = 0;
  for (Node node = leaves; node < root; ++node) {
    uint64_t draw = random.next();
    State &lower = states[node], &upper = states[lower.parent];
    unsigned movedSide = draw >> 63, uncleSide = upper.children[0] == node;
    Node moved = lower.children[movedSide], kept = lower.children[!movedSide];
    Node uncle = upper.children[uncleSide];
    const Block *keptBits = bits + kept * blocks,
                *movedBits = bits + moved * blocks;
    const Block *uncleBits = bits + uncle * blocks;
    const Block *parentBits = bits + lower.parent * blocks;

    Block lowerSum{}, upperSum{}, sizeSum{};
    for (size_t i = 0; i < blocks; ++i) {
      // The labels of the lower step and of the upper one.
      Block joined = keptBits[i] | uncleBits[i];
      Block needed = movedBits[i] | parentBits[i];
      sets.weigh(lowerSum, joined, i);
      sets.weigh(upperSum, needed, i);
      if constexpr (Sized)
        sets.weigh(sizeSum, joined & needed, i);
    }
    Fixed lowerPrice = LabelSets::total(lowerSum);
    Fixed upperPrice = LabelSets::total(upperSum);
    Fixed size = LabelSets::total(sizeSum);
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
    Fixed price = std::max(lower.price, upper.price);
    highest = std::max(highest, price);
    Fixed extraHeat = std::clamp<Fixed>((top - price) / bitsPerHeat, 0,
                                        maxExtraHeat * fixedOne);
    if (!tables.accepts(change,
                        temperature + (temperature * extraHeat >> fractionBits),
                        draw))
      continue;

    for (size_t i = 0; i < blocks; ++i)
      bits[node * blocks + i] =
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
  top = highest;
}

void StepAnnealer::keepIfBest() {
  Fixed penalty = 0;
  std::vector<double> prices;
  prices.reserve(leaves);
  for (Node node = leaves; node <= root; ++node) {
    penalty = std::max(penalty, states[node].penalty);
    prices.push_back(toDouble(states[node].price));
  }
  std::pair value(penalty, logSum(prices));
  if (!best.empty() && value >= bestValue)
    return;
  bestValue = value;
  best.clear();
  for (Node node = leaves; node <= root; ++node)
    best.push_back(states[node].children);
}

Tree einsum::order::annealSteps(const Problem &problem, const Tree &tree,
                                const CostModel &model, Cooling cooling,
                                Worker &worker) {
  if (tree.size() < 2 || worker.mustStop())
    return tree;
  StepAnnealer annealer(problem, tree, model);
  worker.spend(12 * annealer.getStepsPerSweep());
  cool(annealer, cooling, worker);
  return annealer.getBest();
}
