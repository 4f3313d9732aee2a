#include "Bisect.h"

#include <queue>
#include <tuple>
#include <utility>

using namespace einsum::order;

/// Coarsening stops at this many vertices.
static constexpr size_t coarsestSize = 24;
/// A net with more pins says little about which vertices belong together.
static constexpr size_t maxPinsToMatch = 16;

namespace {

/// Vertices are leaves or clusters of them, and nets are labels.
struct Hypergraph {
  Hypergraph(const Problem &problem, const Balance &balance)
      : masses(balance.masses), nets(masses.size()) {
    std::vector<std::vector<Node>> holders = problem.findHolders();
    for (Label label = 0; label < holders.size(); ++label)
      addNet(std::move(holders[label]),
             1 + static_cast<int64_t>(problem.weights[label] * 256));
  }
  /// Merges the vertices of `fine` that have the same number in `clusters`.
  Hypergraph(const Hypergraph &fine, const std::vector<Node> &clusters,
             size_t count)
      : masses(count), nets(count) {
    for (Node vertex = 0; vertex < fine.size(); ++vertex)
      masses[clusters[vertex]] += fine.masses[vertex];
    std::vector<uint32_t> lastNet(count, none);
    std::vector<Node> merged;
    for (uint32_t net = 0; net < fine.pins.size(); ++net) {
      merged.clear();
      for (Node pin : fine.pins[net])
        if (std::exchange(lastNet[clusters[pin]], net) != net)
          merged.push_back(clusters[pin]);
      if (merged.size() > 1)
        addNet(merged, fine.weights[net]);
    }
  }

  size_t size() const { return masses.size(); }

  std::vector<double> masses;
  std::vector<std::vector<uint32_t>> nets;
  std::vector<std::vector<Node>> pins;
  std::vector<int64_t> weights;
  size_t pinCount = 0;

private:
  void addNet(std::vector<Node> vertices, int64_t weight) {
    if (vertices.size() < 2)
      return;
    for (Node vertex : vertices)
      nets[vertex].push_back(pins.size());
    pinCount += vertices.size();
    pins.push_back(std::move(vertices));
    weights.push_back(weight);
  }
};

/// How far a split is out of balance, and the weight of its cut.
using Quality = std::pair<double, int64_t>;

/// One pass moves each vertex at most once, always the one that gains most, and
/// then goes back to the best split that it saw.
class Pass {
public:
  Pass(const Hypergraph &graph, const Balance &balance, Sides &sides,
       Worker &worker);

  Quality getQuality() const { return {getImbalance(mass), cut}; }
  /// Returns the quality of the split that it leaves.
  Quality run();

private:
  double getImbalance(double side) const {
    return std::max({0.0, balance.low - side, side - balance.high});
  }
  void queue(Node vertex) {
    queues[sides[vertex]].emplace(gains[vertex], ++clock, vertex);
  }
  Node pickMove();
  void move(Node vertex);

  const Hypergraph &graph;
  const Balance &balance;
  Sides &sides;
  Worker &worker;
  /// The pins of each net on each side.
  std::vector<std::array<uint32_t, 2>> counts;
  std::vector<int64_t> gains;
  std::vector<bool> locked;
  /// Among equal gains the newest wins, which moves whole regions across.
  std::array<std::priority_queue<std::tuple<int64_t, uint32_t, Node>>, 2>
      queues;
  uint32_t clock = 0;
  double mass = 0;
  int64_t cut = 0;
};

} // namespace

Pass::Pass(const Hypergraph &graph, const Balance &balance, Sides &sides,
           Worker &worker)
    : graph(graph), balance(balance), sides(sides), worker(worker),
      counts(graph.pins.size()), gains(graph.size()), locked(graph.size()) {
  for (size_t net = 0; net < counts.size(); ++net) {
    for (Node pin : graph.pins[net])
      ++counts[net][sides[pin]];
    if (counts[net][0] && counts[net][1])
      cut += graph.weights[net];
  }
  for (Node vertex : worker.random.permutation(graph.size())) {
    unsigned side = sides[vertex];
    mass += side * graph.masses[vertex];
    bool onCut = false;
    for (uint32_t net : graph.nets[vertex]) {
      onCut |= counts[net][!side] != 0;
      gains[vertex] += graph.weights[net] *
                       ((counts[net][side] == 1) - (counts[net][!side] == 0));
    }
    if (onCut || cut == 0 || graph.size() <= coarsestSize)
      queue(vertex);
  }
  worker.spend(20 + graph.size() + graph.pinCount / 3);
}

Node Pass::pickMove() {
  Node best = none;
  for (unsigned side : {0, 1}) {
    // A split may leave its bounds by one vertex, and must then come back.
    if (side ? mass < balance.low : mass > balance.high)
      continue;
    for (auto &heap = queues[side]; !heap.empty(); heap.pop()) {
      auto [gain, time, vertex] = heap.top();
      if (locked[vertex] || gain != gains[vertex])
        continue;
      if (best == none || gain > gains[best] ||
          (gain == gains[best] && worker.random.below(2)))
        best = vertex;
      break;
    }
  }
  return best;
}

void Pass::move(Node vertex) {
  unsigned from = sides[vertex], to = !from;
  locked[vertex] = true;
  cut -= gains[vertex];
  mass += to ? graph.masses[vertex] : -graph.masses[vertex];
  sides[vertex] = to;
  for (uint32_t net : graph.nets[vertex]) {
    uint32_t stay = --counts[net][from], met = counts[net][to]++;
    std::array<int, 2> change{};
    change[from] = (met == 0) + (stay == 1);
    change[to] = -(met == 1) - (stay == 0);
    if (!change[0] && !change[1])
      continue;
    for (Node pin : graph.pins[net])
      if (!locked[pin] && change[sides[pin]]) {
        gains[pin] += change[sides[pin]] * graph.weights[net];
        queue(pin);
      }
    worker.spend(graph.pins[net].size());
  }
}

Quality Pass::run() {
  size_t patience = 20 + std::min<size_t>(graph.size() / 6, 300), kept = 0;
  Quality best = getQuality();
  std::vector<Node> moves;
  while (moves.size() < kept + patience) {
    Node vertex = pickMove();
    if (vertex == none)
      break;
    move(vertex);
    moves.push_back(vertex);
    if (getQuality() <= best) {
      best = getQuality();
      kept = moves.size();
    }
  }
  for (size_t i = kept; i < moves.size(); ++i)
    sides[moves[i]] ^= 1;
  return best;
}

static Quality refine(const Hypergraph &graph, const Balance &balance,
                      Sides &sides, Worker &worker) {
  constexpr unsigned maxPasses = 8;
  for (unsigned count = 1;; ++count) {
    Pass pass(graph, balance, sides, worker);
    Quality before = pass.getQuality(), after = pass.run();
    if (after >= before || count == maxPasses)
      return after;
  }
}

/// Pairs each vertex with the free neighbour that it is most strongly tied to,
/// on its own side if `sides` is not empty. Returns the number of clusters.
static size_t match(const Hypergraph &graph, const Sides &sides,
                    std::vector<Node> &clusters, Worker &worker) {
  clusters.assign(graph.size(), none);
  std::vector<double> ties(graph.size());
  std::vector<Node> neighbours;
  size_t count = 0;
  for (Node vertex : worker.random.permutation(graph.size())) {
    if (clusters[vertex] != none)
      continue;
    clusters[vertex] = count++;
    neighbours.clear();
    for (uint32_t net : graph.nets[vertex]) {
      const std::vector<Node> &pins = graph.pins[net];
      if (pins.size() > maxPinsToMatch)
        continue;
      for (Node pin : pins) {
        if (clusters[pin] != none ||
            (!sides.empty() && sides[pin] != sides[vertex]))
          continue;
        if (ties[pin] == 0)
          neighbours.push_back(pin);
        ties[pin] += static_cast<double>(graph.weights[net]) /
                     static_cast<double>(pins.size() - 1);
      }
    }
    std::pair<double, Node> best(0, vertex);
    for (Node other : neighbours)
      best =
          std::max(best, {std::exchange(ties[other], 0) / graph.masses[other] *
                              worker.random.between(1, 1.1),
                          other});
    clusters[best.second] = clusters[vertex];
  }
  worker.spend(4 * graph.size() + 2 * graph.pinCount);
  return count;
}

/// The best of a few splits that grow from one random vertex.
static Sides growSplit(const Hypergraph &graph, const Balance &balance,
                       Worker &worker) {
  std::optional<std::pair<Quality, Sides>> best;
  for (size_t tries = std::min<size_t>(4, graph.size() / 2); tries--;) {
    Sides sides(graph.size());
    sides[worker.random.below(graph.size())] = 1;
    Quality quality = refine(graph, balance, sides, worker);
    if (!best || quality < best->first)
      best.emplace(quality, std::move(sides));
  }
  return best ? best->second : Sides(graph.size());
}

/// Improves `sides`, or makes a split if it is empty.
static Sides solve(const Hypergraph &graph, const Balance &balance, Sides sides,
                   Worker &worker) {
  std::vector<Node> clusters;
  size_t count = graph.size() <= coarsestSize
                     ? graph.size()
                     : match(graph, sides, clusters, worker);
  if (count < graph.size() - graph.size() / 16) {
    Sides coarse(sides.empty() ? 0 : count);
    for (Node vertex = 0; vertex < sides.size(); ++vertex)
      coarse[clusters[vertex]] = sides[vertex];
    coarse = solve(Hypergraph(graph, clusters, count), balance, coarse, worker);
    sides.resize(graph.size());
    for (Node vertex = 0; vertex < graph.size(); ++vertex)
      sides[vertex] = coarse[clusters[vertex]];
  } else if (sides.empty()) {
    return growSplit(graph, balance, worker);
  }
  refine(graph, balance, sides, worker);
  return sides;
}

Sides einsum::order::bisect(const Problem &problem, const Balance &balance,
                            Worker &worker) {
  Sides sides = solve(Hypergraph(problem, balance), balance, {}, worker);
  if (std::ranges::find(sides, !sides[0]) == sides.end())
    sides[0] ^= 1;
  return sides;
}

Sides einsum::order::improveBisection(const Problem &problem,
                                      const Balance &balance, Sides sides,
                                      Worker &worker) {
  return solve(Hypergraph(problem, balance), balance, std::move(sides), worker);
}
