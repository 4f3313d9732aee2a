// Methods that look at the whole network, through its small cuts. Rotations
// cannot turn a cut or carry it far, so annealing depends on these.

#include "Bisect.h"
#include "Methods.h"

#include <queue>
#include <tuple>
#include <utility>

using namespace einsum::order;

/// Asks for `share` of the mass on side 1, give or take `slack` of it.
static Balance makeBalance(std::vector<double> masses, double share,
                           double slack) {
  double total = std::accumulate(masses.begin(), masses.end(), 0.0);
  return {std::move(masses), total * (share - slack), total * (share + slack)};
}

namespace {

class Dissector {
public:
  Dissector(const Problem &problem, Worker &worker)
      : builder(problem), worker(worker),
        slack(worker.random.between(0.02, 0.3)),
        boundaryMass(worker.random.between(0, 1) *
                     worker.random.between(0, 8)) {}

  /// Contracts `part`, whose leaves are `nodes` of the whole problem.
  Node contract(const Problem &part, const std::vector<Node> &nodes);

  TreeBuilder builder;

private:
  Worker &worker;
  double slack;
  /// Open labels add mass, so that a split shares them out as well.
  double boundaryMass;
};

} // namespace

Node Dissector::contract(const Problem &part, const std::vector<Node> &nodes) {
  // Annealing soon orders a part this small.
  constexpr size_t smallPart = 10;
  if (nodes.size() <= smallPart || worker.used() >= 1) {
    std::vector<Node> renamed = nodes;
    for (auto [left, right] : buildGreedily(part, false, worker))
      renamed.push_back(builder.join(renamed[left], renamed[right]));
    return renamed.back();
  }
  std::vector<double> masses(nodes.size(), 1);
  for (Node leaf = 0; leaf < nodes.size(); ++leaf)
    for (Label label : part.leaves[leaf])
      if (part.open[label])
        masses[leaf] += boundaryMass * part.weights[label];
  Sides sides = bisect(part, makeBalance(masses, 0.5, slack), worker);

  Pair halves;
  ProblemCutter cutter(part);
  for (unsigned side : {0, 1}) {
    std::vector<Node> local, global;
    Labels kept;
    for (Node leaf = 0; leaf < nodes.size(); ++leaf) {
      for (Label label : part.leaves[leaf])
        if (sides[leaf] != side || part.open[label])
          kept.push_back(label);
      if (sides[leaf] != side)
        continue;
      local.push_back(leaf);
      global.push_back(nodes[leaf]);
    }
    worker.spend(8 * nodes.size());
    halves[side] = contract(cutter.cut(part.leaves, local, kept), global);
  }
  return builder.join(halves[0], halves[1]);
}

Tree einsum::order::buildByDissection(const Problem &problem, Worker &worker) {
  std::vector<Node> nodes(problem.leaves.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  Dissector dissector(problem, worker);
  dissector.contract(problem, nodes);
  return std::move(dissector.builder.tree);
}

/// For each leaf, how many labels away the nearest leaf of the other side is.
static std::vector<uint32_t>
findDepths(const Problem &problem,
           const std::vector<std::vector<Node>> &holders, const Sides &sides) {
  std::vector<uint32_t> depths(sides.size(), 0);
  std::vector<bool> crossed(holders.size());
  std::vector<Node> reached;
  auto cross = [&](Label label, uint32_t depth) {
    crossed[label] = true;
    for (Node leaf : holders[label])
      if (!depths[leaf]) {
        depths[leaf] = depth;
        reached.push_back(leaf);
      }
  };
  for (Label label = 0; label < holders.size(); ++label)
    if (std::ranges::any_of(holders[label], [&](Node leaf) {
          return sides[leaf] != sides[holders[label][0]];
        }))
      cross(label, 1);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Label label : problem.leaves[reached[next]])
      if (!crossed[label])
        cross(label, depths[reached[next]] + 1);
  return depths;
}

/// Takes the leaves of `side` away one by one, starting at the cut, so that
/// what is left stays small. Each unit of depth delays a leaf by `lag` bits.
static std::vector<Node> peel(const Problem &problem,
                              const std::vector<std::vector<Node>> &holders,
                              const Sides &sides, unsigned side,
                              const std::vector<uint32_t> &depths, double lag,
                              Worker &worker) {
  std::vector<uint32_t> inside(holders.size()), queuedAt(sides.size());
  for (Node leaf = 0; leaf < sides.size(); ++leaf)
    for (Label label : problem.leaves[leaf])
      inside[label] += sides[leaf] == side;
  std::priority_queue<std::tuple<double, uint32_t, Node>> queue;
  uint32_t clock = 0;
  auto rate = [&](Node leaf) {
    if (sides[leaf] != side || queuedAt[leaf] == none)
      return;
    // Every label that the leaf touches is on the front once it has gone,
    // until the label's last leaf follows. Each leaf gets a share of that gain.
    double gain = -lag * depths[leaf];
    for (Label label : problem.leaves[leaf]) {
      bool exposed =
          problem.open[label] || inside[label] < holders[label].size();
      gain += problem.weights[label] *
              (exposed ? 1.0 / inside[label] : -(inside[label] > 1));
    }
    queuedAt[leaf] = ++clock;
    queue.emplace(gain, clock, leaf);
    worker.spend(4);
  };
  for (Node leaf : worker.random.permutation(sides.size()))
    rate(leaf);

  constexpr uint32_t maxLeavesToRate = 8;
  std::vector<Node> order;
  while (!queue.empty()) {
    auto [gain, time, leaf] = queue.top();
    queue.pop();
    if (time != queuedAt[leaf])
      continue;
    queuedAt[leaf] = none;
    order.push_back(leaf);
    for (Label label : problem.leaves[leaf])
      --inside[label];
    for (Label label : problem.leaves[leaf])
      if (inside[label] <= maxLeavesToRate ||
          inside[label] + 1 == holders[label].size())
        for (Node other : holders[label])
          rate(other);
  }
  return order;
}

Tree einsum::order::buildBySweep(const Problem &problem, Worker &worker) {
  std::vector<std::vector<Node>> holders = problem.findHolders();
  Balance balance =
      makeBalance(std::vector<double>(problem.leaves.size(), 1), 0.5, 0.06);
  Sides sides = bisect(problem, balance, worker);
  sides = improveBisection(problem, balance, sides, worker);
  if (std::ranges::find(sides, !sides[0]) == sides.end())
    sides[0] ^= 1;
  std::vector<uint32_t> depths = findDepths(problem, holders, sides);
  double unit =
      std::accumulate(problem.weights.begin(), problem.weights.end(), 1.0) /
      static_cast<double>(problem.weights.size() + 1);

  // Peeling is cheap beside the cut, so a few lags are tried on each cut.
  constexpr unsigned tries = 4;
  std::pair<double, Tree> best;
  for (unsigned count = 0; count == 0 || (count < tries && worker.used() < 1);
       ++count) {
    double lag = unit * portableExp2(count - worker.random.between(1, 2));
    TreeBuilder builder(problem);
    Pair halves;
    for (unsigned side : {0, 1}) {
      std::vector<Node> order =
          peel(problem, holders, sides, side, depths, lag, worker);
      halves[side] = order.back();
      for (size_t i = order.size() - 1; i-- > 0;) {
        halves[side] = builder.join(halves[side], order[i]);
        worker.spend(6 + builder.labels.back().size() / 4);
      }
    }
    builder.join(halves[0], halves[1]);
    if (double cost = logSum(builder.costs); count == 0 || cost < best.first)
      best = {cost, std::move(builder.tree)};
  }
  return best.second;
}

/// A node whose labels are a large cut: an operand of a step that is drawn with
/// a chance in proportion to its cost.
static Node pickCut(const Contraction &whole, Worker &worker) {
  double total = logSum(whole.costs), left = worker.random.between(0, 1);
  size_t step = 0;
  for (; step + 1 < whole.tree.size(); ++step) {
    left -= portableExp2(whole.costs[step] - total);
    if (left < 0)
      break;
  }
  auto [a, b] = whole.tree[step];
  std::pair<double, Node> best(logOfZero, a);
  for (Node node : {a, b, static_cast<Node>(whole.tree.size() + 1 + step)})
    if (node + 1 < whole.sizes.size())
      best = std::max(
          best, {whole.sizes[node] * worker.random.between(1, 1.5), node});
  return best.second;
}

/// Makes each leaf that changes sides the sibling of its closest neighbour on
/// its new side.
static Tree regraft(const Problem &problem, Tree steps, const Sides &before,
                    const Sides &after) {
  Node leaves = before.size(), root = 2 * leaves - 2;
  std::vector<Node> parents = findParents(steps), waiting;
  auto substitute = [&](Node old, Node fresh) {
    Node parent = parents[fresh] = parents[old];
    if (parent == none)
      root = fresh;
    else
      steps[parent - leaves][steps[parent - leaves][1] == old] = fresh;
  };
  std::vector<bool> settled(leaves, true);
  for (Node leaf = 0; leaf < leaves; ++leaf)
    if (before[leaf] != after[leaf]) {
      settled[leaf] = false;
      waiting.push_back(leaf);
    }
  std::vector<std::vector<Node>> holders = problem.findHolders();
  std::vector<double> ties(leaves);
  auto place = [&](Node leaf) {
    std::pair<double, Node> best(0, none);
    for (Label label : problem.leaves[leaf])
      for (Node other : holders[label])
        if (settled[other] && after[other] == after[leaf]) {
          ties[other] += problem.weights[label] /
                         static_cast<double>(holders[label].size() - 1);
          best = std::max(best, {ties[other], other});
        }
    for (Label label : problem.leaves[leaf])
      for (Node other : holders[label])
        ties[other] = 0;
    if (best.second == none)
      return false;
    Node step = parents[leaf];
    Pair &operands = steps[step - leaves];
    substitute(step, operands[operands[0] == leaf]);
    substitute(best.second, step);
    operands = {best.second, leaf};
    parents[best.second] = step;
    settled[leaf] = true;
    return true;
  };
  while (std::erase_if(waiting, place))
    continue;
  return sortTree(steps, leaves, root);
}

Tree einsum::order::moveCostliestCut(const Problem &problem, const Tree &tree,
                                     Worker &worker) {
  size_t leaves = problem.leaves.size();
  Sides sides(2 * leaves - 1);
  sides[pickCut(Contraction(problem, tree, worker), worker)] = 1;
  for (size_t step = tree.size(); step-- > 0;)
    for (Node child : tree[step])
      sides[child] |= sides[leaves + step];
  sides.resize(leaves);

  // With much freedom, the smaller side would simply shrink.
  double share = static_cast<double>(std::ranges::count(sides, 1)) /
                 static_cast<double>(leaves);
  double slack = std::min(share, 1 - share) * worker.random.between(0, 0.15);
  Balance balance = makeBalance(std::vector<double>(leaves, 1), share, slack);
  worker.spend(10 * leaves);
  return regraft(problem, tree, sides,
                 improveBisection(problem, balance, sides, worker));
}
