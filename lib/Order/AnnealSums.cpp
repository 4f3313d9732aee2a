// Simulated annealing over the order in which labels are summed.
//
// Where tensors far outnumber labels, as in graphical models, a tree of steps
// is slow to anneal: a label crosses a cut only when all its small tensors have
// wandered across. An elimination tree has one vertex for each summed label and
// none for tensors. A vertex stands for the tensor that is left when the labels
// at and below it are summed, and its parent is the first of that tensor's
// labels to be summed. A move exchanges a vertex with its parent.

#include "Annealing.h"

using namespace einsum::order;

/// A move at a vertex with more children than this is not worth its time.
static constexpr size_t maxChildren = 64;

namespace {

class SumAnnealer {
public:
  /// Starts from the order in which `whole` sums its labels.
  explicit SumAnnealer(const Contraction &whole);

  [[gnu::always_inline]] inline size_t sweep(Fixed temperature, Random &random);
  void keepIfBest();
  /// The best order of the labels.
  std::vector<Label> getBest() const;

private:
  struct Vertex {
    Label parent = none;
    /// The weight of the label, and of the tensor that its sum leaves.
    Fixed weight = 0, size = 0;
    std::vector<Label> children;
  };

  /// The numbers in `sets` of the labels that the sum of `label` leaves, and of
  /// those that share a leaf with it.
  static size_t getLeft(Label label) { return 2 * size_t{label} + 1; }
  static size_t getAdjacent(Label label) { return 2 * size_t{label} + 2; }
  static constexpr size_t scratch = 0;

  [[gnu::always_inline]] void addLeft(size_t set, Label label) {
    Block *to = sets[set], *from = sets[getLeft(label)];
    for (size_t i = 0, end = sets.blocks; i < end; ++i)
      to[i] |= from[i];
  }
  void relink(Label lower, Label upper);

  const Tables &tables = Tables::get();
  LabelSets sets;
  std::vector<Vertex> vertices;
  std::vector<Label> summed, bestParents;
  double bestCost = 0;
};

} // namespace

/// The labels that join leaves, in the order in which `whole` sums them.
static std::vector<Label> listSums(const Contraction &whole) {
  std::vector<Label> order;
  size_t leaves = whole.problem.leaves.size();
  for (size_t step = 0; step < whole.tree.size(); ++step) {
    auto [a, b] = whole.tree[step];
    Labels shared;
    std::ranges::set_intersection(whole.labels[a], whole.labels[b],
                                  std::back_inserter(shared));
    std::ranges::set_difference(shared, whole.labels[leaves + step],
                                std::back_inserter(order));
  }
  return order;
}

SumAnnealer::SumAnnealer(const Contraction &whole)
    : sets(whole.problem, getLeft(whole.problem.weights.size())),
      vertices(whole.problem.weights.size()), summed(listSums(whole)) {
  const Problem &problem = whole.problem;
  std::vector<uint32_t> turns(vertices.size(), none);
  for (uint32_t turn = 0; turn < summed.size(); ++turn)
    turns[summed[turn]] = turn;
  // Everything that is not summed yet.
  for (const Labels &leaf : problem.leaves)
    for (Label label : leaf) {
      if (turns[label] == none && !problem.open[label])
        continue;
      sets.insert(scratch, label);
      for (Label other : leaf)
        sets.insert(getAdjacent(other), label);
    }
  for (Label label : summed) {
    Vertex &vertex = vertices[label];
    size_t left = getLeft(label);
    sets.erase(scratch, label);
    for (Label child : vertex.children)
      addLeft(left, child);
    for (size_t i = 0; i < sets.blocks; ++i)
      sets[left][i] =
          (sets[left][i] | sets[getAdjacent(label)][i]) & sets[scratch][i];
    vertex.weight = toFixed(problem.weights[label]);
    vertex.size = sets.weighUnion(left, left);
    auto next =
        std::find_if(summed.begin() + turns[label], summed.end(),
                     [&](Label other) { return sets.has(left, other); });
    if (next == summed.end())
      continue;
    vertex.parent = *next;
    vertices[*next].children.push_back(label);
  }
}

/// Makes `lower` the parent of its parent `upper`, which takes those children
/// of `lower` that have it.
void SumAnnealer::relink(Label lower, Label upper) {
  Vertex &rising = vertices[lower], &sinking = vertices[upper];
  std::erase(sinking.children, lower);
  std::erase_if(rising.children, [&](Label child) {
    if (!sets.has(getLeft(child), upper))
      return false;
    vertices[child].parent = upper;
    sinking.children.push_back(child);
    return true;
  });
  rising.children.push_back(upper);
  rising.parent = sinking.parent;
  sinking.parent = lower;
  if (rising.parent != none)
    *std::ranges::find(vertices[rising.parent].children, upper) = lower;
}

size_t SumAnnealer::sweep(Fixed temperature, Random &random) {
  size_t blocks = sets.blocks, work = 0;
  Block *fresh = sets[scratch];
  for (Label lower : summed) {
    Vertex &rising = vertices[lower];
    Label upper = rising.parent;
    if (upper == none)
      continue;
    Vertex &sinking = vertices[upper];
    size_t children = rising.children.size() + sinking.children.size();
    if (children > maxChildren)
      continue;
    work += 2 + children;

    // What `upper` leaves if it is summed first. The pair then leaves the same.
    Block *pair = sets[getLeft(upper)], *adjacent = sets[getAdjacent(upper)];
    for (size_t i = 0; i < blocks; ++i)
      fresh[i] = adjacent[i] & pair[i];
    for (Label child : sinking.children)
      if (child != lower)
        addLeft(scratch, child);
    for (Label child : rising.children)
      if (sets.has(getLeft(child), upper))
        addLeft(scratch, child);
    sets.insert(scratch, lower);
    sets.erase(scratch, upper);
    Fixed size = sets.weighUnion(scratch, scratch);
    Fixed change =
        tables.add(size + sinking.weight, sinking.size + rising.weight) -
        tables.add(rising.size + rising.weight, sinking.size + sinking.weight);
    if (!tables.accepts(change, temperature, random.next()))
      continue;

    relink(lower, upper);
    Block *left = sets[getLeft(lower)];
    for (size_t i = 0; i < blocks; ++i) {
      left[i] = pair[i];
      pair[i] = fresh[i];
    }
    rising.size = sinking.size;
    sinking.size = size;
  }
  return 1 + summed.size() / 8 + work * (blocks + 8) / 16;
}

void SumAnnealer::keepIfBest() {
  std::vector<double> costs;
  costs.reserve(summed.size());
  for (Label label : summed)
    costs.push_back(toDouble(vertices[label].size + vertices[label].weight));
  double cost = logSum(costs);
  if (!bestParents.empty() && cost >= bestCost)
    return;
  bestCost = cost;
  bestParents.clear();
  for (const Vertex &vertex : vertices)
    bestParents.push_back(vertex.parent);
}

std::vector<Label> SumAnnealer::getBest() const {
  std::vector<uint32_t> waiting(vertices.size());
  for (Label parent : bestParents)
    if (parent != none)
      ++waiting[parent];
  std::vector<Label> order;
  for (Label label : summed)
    if (!waiting[label])
      order.push_back(label);
  for (size_t next = 0; next < order.size(); ++next)
    if (Label parent = bestParents[order[next]];
        parent != none && !--waiting[parent])
      order.push_back(parent);
  return order;
}

Tree einsum::order::annealSums(const Problem &problem, const Tree &tree,
                               Cooling cooling, Worker &worker) {
  if (worker.mustStop())
    return tree;
  SumAnnealer annealer(Contraction(problem, tree, worker));
  worker.spend(20 * problem.leaves.size());
  cool(annealer, cooling, worker);
  return buildFromSums(problem, annealer.getBest(), worker);
}
