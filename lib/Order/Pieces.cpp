// Improves a tree one connected piece at a time. A piece is a small problem of
// its own, so the work does not grow with the number of labels in the network.

#include "Methods.h"

#include <queue>

using namespace einsum::order;

namespace {

/// Some connected steps of a tree, and the tensors that feed them.
struct Piece {
  /// Each step comes after its operands.
  std::vector<Node> steps, operands;
  Problem problem;
  Tree tree;
};

class PieceEditor {
public:
  PieceEditor(const Problem &problem, const Tree &tree, const CostModel &model,
              Worker &worker)
      : leaves(problem.leaves.size()), root(2 * leaves - 2),
        whole(problem, tree, worker), cutter(problem), model(model),
        worker(worker), renamed(root + 1) {}

  double priceOf(Node node) const {
    return whole.priceOfStep(node - leaves, model);
  }
  double price() const { return whole.price(model); }
  Tree getTree() const { return sortTree(whole.tree, leaves, root); }

  /// The piece below `top` with up to `count` operands. It takes in the
  /// costliest steps first, after adding up to `noise` bits to each.
  Piece cut(Node top, size_t count, double noise);
  /// Puts `replacement` in the place of the piece that was cut last.
  void replace(const Piece &piece, const Contraction &replacement);

  const Node leaves, root;

private:
  /// Its steps keep their numbers, so they are soon out of order.
  Contraction whole;
  ProblemCutter cutter;
  const CostModel &model;
  Worker &worker;
  std::vector<Node> renamed;
};

} // namespace

Piece PieceEditor::cut(Node top, size_t count, double noise) {
  Piece piece;
  std::priority_queue<std::pair<double, Node>> frontier;
  frontier.emplace(0, top);
  while (!frontier.empty() && piece.steps.size() + 1 < count) {
    Node node = frontier.top().second;
    frontier.pop();
    piece.steps.push_back(node);
    for (Node child : whole.tree[node - leaves])
      if (child < leaves)
        piece.operands.push_back(child);
      else
        frontier.emplace(priceOf(child) + worker.random.between(0, noise),
                         child);
  }
  for (; !frontier.empty(); frontier.pop())
    piece.operands.push_back(frontier.top().second);
  std::ranges::reverse(piece.steps);

  Node next = 0;
  for (Node node : piece.operands)
    renamed[node] = next++;
  for (Node node : piece.steps) {
    auto [left, right] = whole.tree[node - leaves];
    piece.tree.push_back({renamed[left], renamed[right]});
    renamed[node] = next++;
  }
  piece.problem = cutter.cut(whole.labels, piece.operands, whole.labels[top]);
  worker.spend(5 * next + 2 * piece.problem.weights.size());
  return piece;
}

void PieceEditor::replace(const Piece &piece, const Contraction &replacement) {
  size_t count = piece.operands.size();
  auto place = [&](Node node) {
    return node < count ? piece.operands[node] : piece.steps[node - count];
  };
  for (size_t step = 0; step < piece.steps.size(); ++step) {
    Node node = piece.steps[step];
    auto [left, right] = replacement.tree[step];
    whole.tree[node - leaves] = {place(left), place(right)};
    whole.costs[node - leaves] = replacement.costs[step];
    whole.sizes[node] = replacement.sizes[count + step];
    whole.labels[node] = replacement.labels[count + step];
    for (Label &label : whole.labels[node])
      label = cutter.seen[label];
  }
}

/// The leaves and the root of a piece do take workspace, so only the whole tree
/// can be held to a limit. A piece keeps its own steps within it.
static Piece annealPiece(PieceEditor &editor, Node top, size_t count,
                         const CostModel &model, Cooling cooling,
                         Worker &worker) {
  Piece piece = editor.cut(top, count, 1);
  Tree tree = annealSteps(piece.problem, piece.tree, model, cooling, worker);
  editor.replace(piece, Contraction(piece.problem, tree, worker));
  return piece;
}

Tree einsum::order::anneal(const Problem &problem, const Tree &tree,
                           const CostModel &model, Cooling cooling,
                           Worker &worker) {
  if (fitsBitsets(problem) || tree.size() < 2)
    return annealSteps(problem, tree, model, cooling, worker);
  if (worker.mustStop())
    return tree;

  constexpr size_t pieceLeaves = 256;
  constexpr unsigned sweepsPerVisit = 150;
  PieceEditor editor(problem, tree, model, worker);
  double begin = worker.used();
  auto hasTime = [&] {
    return cooling.sweeps ? !worker.mustStop() : worker.used() < cooling.until;
  };
  // Each pass covers the tree with different pieces, costliest first.
  while (hasTime()) {
    std::priority_queue<std::pair<double, Node>> tops;
    tops.emplace(0, editor.root);
    while (!tops.empty() && hasTime()) {
      Node top = tops.top().second;
      tops.pop();
      Cooling visit = cooling;
      if (!cooling.sweeps) {
        visit.sweeps = sweepsPerVisit;
        visit.firstBeta =
            cooling.getBeta((worker.used() - begin) / (cooling.until - begin));
      }
      size_t count = pieceLeaves / 2 + worker.random.below(pieceLeaves);
      for (Node node :
           annealPiece(editor, top, count, model, visit, worker).operands)
        if (node >= editor.leaves)
          tops.emplace(editor.priceOf(node), node);
    }
    if (cooling.sweeps)
      break;
  }
  return editor.getTree();
}

Tree einsum::order::annealCore(const Problem &problem, const Tree &tree,
                               const CostModel &model, size_t leaves,
                               Cooling cooling, Worker &worker) {
  PieceEditor editor(problem, tree, model, worker);
  annealPiece(editor, editor.root, leaves, model, cooling, worker);
  return editor.getTree();
}

Tree einsum::order::reconfigure(const Problem &problem, Tree tree,
                                const CostModel &model, size_t leaves,
                                double until, Worker &worker) {
  if (tree.size() < 2 || worker.used() >= until)
    return tree;
  // Steps this many bits below the total are not worth the work.
  constexpr double negligible = 20;
  constexpr unsigned patience = 3;
  PieceEditor editor(problem, tree, model, worker);
  for (unsigned idle = 0; idle < patience && worker.used() < until; ++idle) {
    std::priority_queue<std::pair<double, Node>> tops;
    double floor = editor.price() - negligible;
    for (Node node = editor.leaves; node <= editor.root; ++node)
      if (double price = editor.priceOf(node); price > floor)
        tops.emplace(price, node);
    worker.spend(editor.leaves);
    for (; !tops.empty() && worker.used() < until; tops.pop()) {
      Piece piece = editor.cut(tops.top().second, leaves, 4.0 * idle);
      double before =
          Contraction(piece.problem, piece.tree, worker).price(model);
      Contraction best(piece.problem,
                       findBestTree(piece.problem, model, before, worker),
                       worker);
      if (best.price(model) < before - 1e-9) {
        editor.replace(piece, best);
        idle = 0;
      }
    }
  }
  return editor.getTree();
}
