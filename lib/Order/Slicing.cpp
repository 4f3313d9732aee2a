// Fits a tree into a memory limit by slicing labels. Slicing a label of extent
// d shrinks the steps that have it d times, and repeats all the others d times.

#include "Methods.h"

using namespace einsum::order;

/// What a bit of workspace counts for, in bits of price.
static constexpr double excessPrice = 0.5;

namespace {

/// A fixed tree whose sliced labels change.
class Slicer {
public:
  Slicer(const Problem &problem, const Tree &tree,
         const std::vector<Label> &initial, const CostModel &model,
         Worker &worker);

  void slice(Label label) {
    sliced.push_back(label);
    shift(label, -problem.weights[label]);
  }
  void restore(Label label) {
    std::erase(sliced, label);
    shift(label, problem.weights[label]);
  }
  /// Slices until the workspace is within `limit` or that is hopeless. Each
  /// label's merit is off by a factor of up to `1 + noise`.
  void fit(double limit, double noise);
  /// Restores the labels that `limit` does not call for.
  void prune(double limit);
  /// Restores the label that costs the most and does the least for the peak.
  void restoreLeastNeeded();
  /// Replaces a random sliced label by another, unless that does more harm than
  /// a random share of `temperature`.
  void trySwap(double limit, double temperature);
  double getPeak() const;
  /// The price of all slices.
  double getPrice() const;
  Candidate getCandidate() const;

  std::vector<Label> sliced;

private:
  void shift(Label label, double weight);
  /// Which nodes each slice makes afresh. Empty if nothing is hoisted.
  std::vector<bool> findNodesInLoop() const;
  Label pickLabel(double limit, double noise, Label barred = none);

  const Problem &problem;
  const CostModel &model;
  Worker &worker;
  /// Its sizes and costs are those of one slice, but its labels are complete.
  Contraction whole;
  Node leaves;
  /// For each label, the nodes and the steps that have it.
  std::vector<std::vector<uint32_t>> nodesOf, stepsOf;
};

} // namespace

Slicer::Slicer(const Problem &problem, const Tree &tree,
               const std::vector<Label> &initial, const CostModel &model,
               Worker &worker)
    : problem(problem), model(model), worker(worker),
      whole(problem, tree, worker), leaves(problem.leaves.size()),
      nodesOf(problem.weights.size()), stepsOf(problem.weights.size()) {
  for (Node node = 0; node < whole.labels.size(); ++node) {
    for (Label label : whole.labels[node])
      nodesOf[label].push_back(node);
    worker.spend(4 + whole.labels[node].size() / 2);
  }
  for (uint32_t step = 0; step < tree.size(); ++step)
    for (Node child : tree[step])
      for (Label label : whole.labels[child])
        if (stepsOf[label].empty() || stepsOf[label].back() != step)
          stepsOf[label].push_back(step);
  for (Label label : initial)
    slice(label);
}

void Slicer::shift(Label label, double weight) {
  for (Node node : nodesOf[label])
    whole.sizes[node] += weight;
  for (uint32_t step : stepsOf[label])
    whole.costs[step] += weight;
}

std::vector<bool> Slicer::findNodesInLoop() const {
  if (!model.hoists || sliced.empty())
    return {};
  std::vector<bool> inLoop(whole.sizes.size());
  for (Label label : sliced)
    for (Node node : nodesOf[label])
      inLoop[node] = true;
  for (size_t step = 0; step < whole.tree.size(); ++step)
    if (inLoop[whole.tree[step][0]] || inLoop[whole.tree[step][1]])
      inLoop[leaves + step] = true;
  worker.spend(1 + whole.tree.size() / 4);
  return inLoop;
}

double Slicer::getPeak() const {
  worker.spend(1 + whole.tree.size());
  double total = logOfZero;
  for (Label label : sliced)
    total = std::max(total,
                     problem.open[label] ? model.total : model.totalIfSumIsCut);
  return findPeak(whole.tree, whole.sizes, findNodesInLoop(), total);
}

double Slicer::getPrice() const {
  worker.spend(1 + whole.tree.size());
  double slices = problem.weigh(sliced), repeated = 0;
  std::vector<bool> inLoop = findNodesInLoop();
  // Each slice pays its share of a hoisted step.
  std::vector<double> prices(whole.tree.size());
  for (size_t step = 0; step < prices.size(); ++step) {
    bool isHoisted = !inLoop.empty() && !inLoop[leaves + step];
    prices[step] = whole.priceOfStep(step, model) - (isHoisted ? slices : 0);
    repeated += !isHoisted;
  }
  // Every tree takes the same launches once, so only the repeats count.
  double launches = model.launch + portableLog2(repeated);
  return slices + logSum(logSum(prices),
                         launches + portableLog2(1 - portableExp2(-slices)));
}

Candidate Slicer::getCandidate() const {
  double excess = model.limit ? getPeak() - *model.limit : 0;
  return {whole.tree, sliced, getPrice(),
          problem.weigh(sliced) + logSum(whole.costs),
          excess > tolerance ? excess : 0};
}

/// The label that removes the most excess for each bit of cost that it adds.
Label Slicer::pickLabel(double limit, double noise, Label barred) {
  // A tensor presses on the limit from a few bits below it, since several are
  // live at once.
  constexpr double margin = 2;
  size_t root = whole.sizes.size() - 1;
  double largest = 0;
  for (Node node = leaves; node < root; ++node)
    largest = std::max(largest, whole.sizes[node]);
  std::vector<double> pressure(root + 1), share(whole.costs.size());
  double floor = std::min(limit, largest) - margin;
  for (Node node = leaves; node < root; ++node)
    if (double over = whole.sizes[node] - floor; over > 0)
      pressure[node] = portableExp2(whole.sizes[node] - largest) * over;
  double total = logSum(whole.costs);
  for (size_t step = 0; step < share.size(); ++step)
    share[step] = portableExp2(whole.costs[step] - total);
  std::vector<bool> free = problem.sliceable;
  for (Label label : sliced)
    free[label] = false;

  std::pair<double, Label> best(0, none);
  for (Label label = 0; label < nodesOf.size(); ++label) {
    double relief = 0, covered = 0, weight = problem.weights[label];
    for (Node node : nodesOf[label])
      relief += pressure[node];
    worker.spend(1 + nodesOf[label].size() / 12);
    if (!free[label] || label == barred || relief == 0)
      continue;
    for (uint32_t step : stepsOf[label])
      covered += share[step];
    covered = std::min(covered, 1.0);
    double added =
        logSum(portableLog2(covered), weight + portableLog2(1 - covered));
    double useful = std::min(weight, largest - floor);
    double merit = relief * useful / (added + 0.01 * weight) *
                   (1 + worker.random.between(0, noise));
    best = std::max(best, {merit, label});
  }
  return best.second;
}

void Slicer::fit(double limit, double noise) {
  while (getPeak() > limit + tolerance) {
    if (model.hoists && problem.weigh(sliced) > hopelessBits)
      return;
    Label label = pickLabel(limit, noise);
    if (label == none)
      return;
    slice(label);
  }
}

void Slicer::prune(double limit) {
  limit = std::max(limit, getPeak());
  for (Label label : std::vector<Label>(sliced)) {
    restore(label);
    if (getPeak() > limit + tolerance)
      slice(label);
  }
}

Candidate einsum::order::assess(const Problem &problem, const Tree &tree,
                                const CostModel &model, Worker &worker) {
  Contraction whole(problem, tree, worker);
  double excess = 0;
  if (model.limit)
    excess = (model.limitsWidth ? findWidth(tree, whole.sizes)
                                : findPeak(tree, whole.sizes)) -
             *model.limit;
  return {tree,
          {},
          whole.price(model),
          logSum(whole.costs),
          excess > tolerance ? excess : 0};
}

Candidate einsum::order::sliceToFit(const Problem &problem, const Tree &tree,
                                    const std::vector<Label> &sliced,
                                    const CostModel &model, Worker &worker) {
  double limit = model.limit.value_or(-logOfZero);
  Slicer slicer(problem, tree, sliced, model, worker);
  slicer.fit(limit, 0);
  slicer.prune(limit);
  return slicer.getCandidate();
}

void Slicer::trySwap(double limit, double temperature) {
  auto getEnergy = [&] {
    return getPrice() + excessPrice * std::max(0.0, getPeak() - limit);
  };
  double before = getEnergy();
  Label old = sliced[worker.random.below(sliced.size())];
  restore(old);
  Label fresh = pickLabel(limit, 1, old);
  if (fresh != none) {
    slice(fresh);
    if (getEnergy() < before + worker.random.between(0, temperature))
      return;
    restore(fresh);
  }
  slice(old);
}

void Slicer::restoreLeastNeeded() {
  std::pair<double, Label> best(-logOfZero, none);
  for (Label label : std::vector<Label>(sliced)) {
    restore(label);
    best = std::min(best, {getPrice() + excessPrice * getPeak(), label});
    slice(label);
  }
  restore(best.second);
}

Candidate einsum::order::annealSliced(const Problem &problem,
                                      const Candidate &start,
                                      const CostModel &model, Cooling cooling,
                                      Worker &worker) {
  constexpr unsigned sweepsPerTurn = 60, swapsPerTurn = 4;
  // An unsliced start is squeezed to the limit over this part of the course,
  // so that the tree adapts to each label before the next is chosen.
  constexpr double squeeze = 0.5;
  // The bits by which a turn may leave the limit for annealing to meet.
  constexpr double slack = 2, swapTemperature = 0.2;
  double limit = model.limit.value_or(-logOfZero);
  Candidate best = sliceToFit(problem, start.tree, start.sliced, model, worker);
  Tree tree = start.tree;
  std::vector<Label> sliced = start.sliced;
  CostModel current = model;
  double begin = worker.used();
  while (worker.used() < cooling.until) {
    double done = (worker.used() - begin) / (cooling.until - begin);
    double target = limit + start.excess * std::max(0.0, 1 - done / squeeze);
    Slicer slicer(problem, tree, sliced, model, worker);
    if (target == limit && slicer.getPrice() < best.price) {
      slicer.fit(limit, 0);
      if (Candidate next = slicer.getCandidate(); next.isBetterThan(best))
        best = std::move(next);
      while (slicer.sliced.size() > sliced.size())
        slicer.restore(slicer.sliced.back());
    }
    if (!sliced.empty() && slicer.getPeak() <= target + tolerance)
      slicer.restoreLeastNeeded();
    else
      slicer.fit(target + worker.random.between(0, slack), 0.2);
    for (unsigned swap = 0; swap < swapsPerTurn && !slicer.sliced.empty();
         ++swap)
      slicer.trySwap(target, swapTemperature * (1 - done));
    sliced = slicer.sliced;
    double beta = cooling.getBeta(done);
    current.limit = target;
    tree = anneal(problem.without(sliced), tree, current,
                  {beta, beta, 1, sweepsPerTurn}, worker);
  }
  if (worker.mustStop())
    return best;
  Candidate last = sliceToFit(problem, tree, sliced, model, worker);
  return last.isBetterThan(best) ? last : best;
}
