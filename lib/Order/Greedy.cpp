// Trees that are built from the leaves up, by one local choice after another.

#include "Methods.h"

#include <queue>
#include <span>
#include <tuple>
#include <utility>

using namespace einsum::order;

/// A label on very many tensors offers only this many of them as partners,
/// which keeps the work near-linear.
static constexpr size_t maxPartners = 24;

namespace {

/// A tree builder that also knows which live tensors have each label.
class Graph : public TreeBuilder {
public:
  Graph(const Problem &problem, Worker &worker)
      : TreeBuilder(problem), worker(worker), holders(problem.findHolders()),
        indexed(labels.size()) {}

  /// The newest live tensors with `label`: all, or `maxPartners + 1` of them.
  std::span<const Node> findHolders(Label label) {
    for (; indexed < labels.size(); ++indexed)
      if (live[indexed])
        for (Label held : labels[indexed])
          holders[held].push_back(indexed);
    std::vector<Node> &list = holders[label];
    size_t read = list.size(), write = read;
    while (read > 0 && list.size() - write <= maxPartners)
      if (Node node = list[--read]; live[node])
        list[--write] = node;
    size_t count = list.size() - write;
    list.erase(list.begin() + static_cast<ptrdiff_t>(read),
               list.begin() + static_cast<ptrdiff_t>(write));
    worker.spend(1 + count / 2);
    return std::span(list).last(count);
  }

  /// Joins whatever is left, which shares no label.
  Tree finish() {
    joinAll(findLive());
    return std::move(tree);
  }

  Worker &worker;

private:
  std::vector<std::vector<Node>> holders;
  Node indexed;
};

/// The sizes of a step that could be taken.
struct Offer {
  Pair operands;
  double cost, left, right, result;
};

/// Joins neighbours, lowest score first.
class PairPicker {
public:
  /// Returns nothing for a step that must not be taken.
  using Score = std::function<std::optional<double>(const Offer &)>;

  PairPicker(Graph &graph, Score score)
      : graph(graph), score(std::move(score)),
        overlaps(2 * graph.labels.size()), lone(2 * graph.labels.size()) {}

  void run();

private:
  void queueBestPartner(Node node);

  /// The weight that two tensors share, and the part that their step sums.
  struct Overlap {
    double shared = 0, summed = 0;
    bool listed = false;
  };
  using Entry = std::tuple<double, Node, Node>;

  Graph &graph;
  Score score;
  std::vector<Overlap> overlaps;
  /// The weight of the labels that a leaf alone has.
  std::vector<double> lone;
  std::vector<Node> partners;
  Labels common;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
};

} // namespace

void PairPicker::queueBestPartner(Node node) {
  const std::vector<double> &weights = graph.problem.weights;
  partners.clear();
  common.clear();
  for (Label label : graph.labels[node]) {
    std::span<const Node> holders = graph.findHolders(label);
    bool complete = holders.size() <= maxPartners;
    if (!complete)
      common.push_back(label);
    for (Node other : holders) {
      if (other == node)
        continue;
      Overlap &overlap = overlaps[other];
      if (!std::exchange(overlap.listed, true))
        partners.push_back(other);
      overlap.shared += complete ? weights[label] : 0;
      overlap.summed += graph.endsWith(label, 2) ? weights[label] : 0;
    }
  }
  std::optional<Entry> best;
  for (Node other : partners) {
    Overlap overlap = std::exchange(overlaps[other], {});
    for (Label label : common)
      if (std::ranges::binary_search(graph.labels[other], label))
        overlap.shared += weights[label];
    double left = graph.sizes[node], right = graph.sizes[other];
    double cost = left + right - overlap.shared;
    double result = cost - overlap.summed - lone[node] - lone[other];
    std::optional<double> value =
        score({{node, other}, cost, left, right, result});
    if (value && (!best || Entry(*value, node, other) < *best))
      best.emplace(*value, node, other);
  }
  graph.worker.spend(8 + partners.size() * (1 + common.size()));
  if (best)
    queue.push(*best);
}

void PairPicker::run() {
  Node leaves = graph.labels.size();
  for (Node leaf = 0; leaf < leaves; ++leaf)
    for (Label label : graph.labels[leaf])
      if (graph.endsWith(label, 1))
        lone[leaf] += graph.problem.weights[label];
  for (Node leaf = 0; leaf < leaves; ++leaf)
    queueBestPartner(leaf);
  while (!queue.empty()) {
    auto [value, node, partner] = queue.top();
    queue.pop();
    if (graph.live[node])
      queueBestPartner(graph.live[partner] ? graph.join(node, partner) : node);
  }
}

/// Whether the operands have only a few labels, of which every two are already
/// together on some tensor. Every tree has a step with all such labels.
static bool formClique(Graph &graph, Pair operands) {
  constexpr size_t maxClique = 5;
  const Labels &a = graph.labels[operands[0]], &b = graph.labels[operands[1]];
  if (std::max(a.size(), b.size()) >= maxClique)
    return false;
  Labels onlyA, onlyB;
  std::ranges::set_difference(a, b, std::back_inserter(onlyA));
  std::ranges::set_difference(b, a, std::back_inserter(onlyB));
  if (a.size() + onlyB.size() > maxClique)
    return false;
  for (Label x : onlyA)
    for (Label y : onlyB)
      if (std::ranges::none_of(graph.findHolders(x), [&](Node node) {
            return std::ranges::binary_search(graph.labels[node], y);
          }))
        return false;
  return true;
}

Simplified einsum::order::simplify(const Problem &problem, double ceiling,
                                   Worker &worker) {
  Graph graph(problem, worker);
  PairPicker(graph, [&](const Offer &offer) -> std::optional<double> {
    if (offer.cost > ceiling)
      return std::nullopt;
    if (offer.result < std::max(offer.left, offer.right) + 1e-9)
      return offer.cost;
    // These come last, and largest first, so that few cliques cover the
    // network.
    if (formClique(graph, offer.operands))
      return 3 * ceiling + 1 - offer.cost;
    return std::nullopt;
  }).run();
  Labels open;
  for (Label label = 0; label < problem.open.size(); ++label)
    if (problem.open[label])
      open.push_back(label);
  std::vector<Node> nodes = graph.findLive();
  ProblemCutter cutter(problem);
  Problem rest = cutter.cut(graph.labels, nodes, open);
  return {std::move(rest), graph.tree, nodes, cutter.seen, graph.sizes};
}

Tree Simplified::restrict(const Tree &tree) const {
  size_t leaves = tree.size() + 1;
  std::vector<Node> renamed(leaves, none);
  for (Node leaf = 0; leaf < nodes.size(); ++leaf) {
    Node node = nodes[leaf];
    while (node >= leaves) {
      auto [a, b] = steps[node - leaves];
      node = sizes[a] < sizes[b] ? b : a;
    }
    renamed[node] = leaf;
  }
  Tree part;
  for (auto [left, right] : tree) {
    Node a = renamed[left], b = renamed[right];
    bool both = a != none && b != none;
    renamed.push_back(both ? nodes.size() + part.size() : std::min(a, b));
    if (both)
      part.push_back({a, b});
  }
  return part;
}

Tree Simplified::expand(const Tree &tree) const {
  Tree whole = steps;
  std::vector<Node> renamed = nodes;
  size_t leaves = nodes.size() + steps.size();
  for (auto [left, right] : tree) {
    renamed.push_back(leaves + whole.size());
    whole.push_back({renamed[left], renamed[right]});
  }
  return whole;
}

Tree einsum::order::buildGreedily(const Problem &problem, bool vary,
                                  Worker &worker) {
  Graph graph(problem, worker);
  double credit = vary ? portableExp2(worker.random.between(-1, 3)) : 1;
  double noise = vary ? worker.random.between(0, 0.3) : 0;
  PairPicker(graph, [&](const Offer &offer) {
    double growth =
        portableExp2(offer.result) -
        credit * (portableExp2(offer.left) + portableExp2(offer.right));
    return growth * (1 + worker.random.between(0, noise));
  }).run();
  return graph.finish();
}

/// Joins what is left of `graph`, always into the smallest result.
static Tree finishSmallestFirst(Graph &graph) {
  PairPicker(graph, [](const Offer &offer) { return offer.result; }).run();
  return graph.finish();
}

Tree einsum::order::buildFromSums(const Problem &problem,
                                  const std::vector<Label> &order,
                                  Worker &worker) {
  Graph graph(problem, worker);
  for (Label label : order)
    for (auto holders = graph.findHolders(label); holders.size() > 1;
         holders = graph.findHolders(label))
      graph.joinAll({holders.begin(), holders.end()});
  return finishSmallestFirst(graph);
}

Tree einsum::order::buildByElimination(const Problem &problem, Worker &worker) {
  Graph graph(problem, worker);
  size_t count = problem.weights.size();
  double noise = worker.random.between(0.01, 0.3);
  // With no credit for existing links, the rule is least degree.
  double credit = std::clamp(worker.random.between(-0.5, 1.5), 0.0, 1.0);
  using Entry = std::tuple<double, Label, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  // An entry is stale once its label has been rated again.
  std::vector<uint32_t> ratedAt(count), seenAt(count);
  uint32_t clock = 0;

  // Summing a label links all the labels beside it. The pairs within the
  // largest of its tensors are linked already, and the rest count as fill.
  auto rate = [&](Label label) {
    ratedAt[label] = ++clock;
    std::span<const Node> holders = graph.findHolders(label);
    if (problem.open[label] || holders.size() < 2)
      return;
    double all = 0, largest = 0;
    for (Node node : holders) {
      largest = std::max(largest, graph.sizes[node]);
      for (Label other : graph.labels[node])
        if (std::exchange(seenAt[other], clock) != clock)
          all += problem.weights[other];
      worker.spend(2 + graph.labels[node].size() / 8);
    }
    double fill = all * all - credit * largest * largest;
    queue.emplace(fill * (1 + worker.random.between(0, noise)), label, clock);
  };

  for (Label label = 0; label < count; ++label)
    rate(label);
  while (!queue.empty() && worker.used() < 1) {
    auto [fill, label, time] = queue.top();
    queue.pop();
    std::span<const Node> holders = graph.findHolders(label);
    if (time != ratedAt[label] || holders.size() < 2)
      continue;
    Node result = graph.joinAll({holders.begin(), holders.end()});
    for (Label other : graph.labels[result])
      rate(other);
  }
  return finishSmallestFirst(graph);
}
