// Combines the methods. A tournament starts many trees of different kinds, and
// each round gives fewer of the best more effort.

#include "Methods.h"

#include <cmath>

using namespace einsum::order;

/// The most leaves for exact search, if the budget allows it.
static constexpr size_t maxExact = 16;
/// The operands of a piece that is reconfigured exactly.
static constexpr size_t exactPiece = 9;
/// Annealing melts a tree at `hotBeta` and hardly moves it at `coldBeta`.
static constexpr double hotBeta = 1, coldBeta = 15;

namespace {

/// Makes the candidate of job `index` in the first round.
using Starter = std::function<Candidate(size_t index, Worker &)>;
/// Spends a job on a candidate and returns one that is no worse.
using Improver = std::function<Candidate(Candidate, Worker &)>;

} // namespace

/// The default budget: enough to order any tree well, and more in proportion to
/// the contraction's `price`, up to a few seconds.
static double getDefaultSteps(size_t leaves, double price) {
  double least = std::min(6000 * static_cast<double>(leaves), 0x1p22);
  return std::clamp(portableExp2(price - 17), least, 0x1p27);
}

static Candidate runTournament(const Problem &problem, double amount,
                               Scheduler &scheduler, const Starter &start,
                               const Improver &improve) {
  double sweeps =
      scheduler.toSteps(amount) /
      static_cast<double>(problem.leaves.size() + problem.weights.size() / 2);
  auto count =
      static_cast<size_t>(std::clamp(std::sqrt(sweeps) / 10, 4.0, 512.0));
  constexpr size_t ratio = 3, finalists = 2;
  unsigned rounds = 1;
  for (size_t left = count; left > finalists; left = (left + ratio - 1) / ratio)
    ++rounds;

  double end = scheduler.spent() + amount;
  std::vector<Candidate> field;
  for (; rounds > 0 && (field.empty() || !scheduler.mustStop()); --rounds) {
    std::vector<std::optional<Candidate>> next(scheduler.fillThreads(count));
    scheduler.run(next.size(), (end - scheduler.spent()) / rounds,
                  [&](size_t index, Worker &worker) {
                    if (!field.empty())
                      next[index] = improve(field[index % count], worker);
                    else if (index == 0 || worker.used() < 1)
                      next[index] = start(index, worker);
                  });
    field.clear();
    for (std::optional<Candidate> &candidate : next)
      if (candidate) {
        auto place = std::ranges::upper_bound(field, *candidate,
                                              &Candidate::isBetterThan);
        field.insert(place, std::move(*candidate));
      }
    scheduler.setBest(field.front().cost);
    count = std::min(field.size(),
                     std::max(finalists, (count + ratio - 1) / ratio));
  }
  return field.front();
}

static void keepBetter(Candidate &best, Candidate other) {
  if (!best.isBetterThan(other))
    best = std::move(other);
}

static Candidate startTree(const Problem &problem, const CostModel &model,
                           size_t index, Worker &worker) {
  Tree tree;
  double beta = worker.random.between(3, 8);
  switch (index % 4) {
  case 0:
    tree = buildByElimination(problem, worker);
    break;
  case 1:
    tree = buildByDissection(problem, worker);
    break;
  case 2:
    tree = buildBySweep(problem, worker);
    break;
  default:
    tree = buildGreedily(problem, true, worker);
    beta = hotBeta;
  }
  Candidate best = assess(problem, tree, model, worker);
  tree = anneal(problem, tree, model, {beta, coldBeta}, worker);
  keepBetter(best, assess(problem, tree, model, worker));
  return best;
}

static Candidate improveTree(const Problem &problem, const CostModel &model,
                             Candidate best, Worker &worker) {
  while (worker.used() < 0.98) {
    double until = std::min(1.0, worker.used() + 0.25);
    double beta = worker.random.between(2, 8);
    Tree tree = best.tree;
    if (worker.random.below(2))
      tree = moveCostliestCut(problem, tree, worker);
    tree = anneal(problem, tree, model, {beta, coldBeta, until}, worker);
    keepBetter(best, assess(problem, tree, model, worker));
  }
  return best;
}

/// Spends `amount` on the trees of `problem`, and lowers `best` if it can.
static void searchLargeTree(const Problem &problem, const CostModel &model,
                            double amount, Scheduler &scheduler,
                            Candidate &best) {
  double end = scheduler.spent() + amount;
  // Together, the steps that simplification takes must hardly count.
  Simplified simple;
  double ceiling =
      best.cost - 5 - portableLog2(static_cast<double>(problem.leaves.size()));
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    simple = simplify(problem, ceiling, worker);
  });
  const Problem &core = simple.problem;
  Tree tree;
  if (core.leaves.size() > 1)
    tree = runTournament(
               core, 0.94 * (end - scheduler.spent()), scheduler,
               [&](size_t index, Worker &worker) {
                 return startTree(core, model, index, worker);
               },
               [&](Candidate candidate, Worker &worker) {
                 return improveTree(core, model, std::move(candidate), worker);
               })
               .tree;

  scheduler.run(1, end - scheduler.spent(), [&](size_t, Worker &worker) {
    keepBetter(best, assess(problem, simple.expand(tree), model, worker));
    if (worker.used() >= 1)
      return;
    tree = anneal(problem, best.tree, model, {coldBeta, 4 * coldBeta, 0.4},
                  worker);
    keepBetter(best, assess(problem, tree, model, worker));
    tree = reconfigure(problem, best.tree, model, exactPiece, 0.9, worker);
    keepBetter(best, assess(problem, tree, model, worker));
  });
  scheduler.setBest(best.cost);
}

/// The budget that the user set, in the scheduler's unit.
static std::optional<double> getBudget(const Options &options) {
  if (options.steps)
    return static_cast<double>(*options.steps);
  return options.seconds;
}

Candidate einsum::order::searchTree(const Problem &problem, CostModel model,
                                    const Options &options, double share,
                                    Scheduler &scheduler, bool &optimal) {
  model.limit.reset();
  size_t leaves = problem.leaves.size();
  std::optional<double> budget = getBudget(options);
  scheduler.setTotal(budget.value_or(0));
  Candidate best;
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    best =
        assess(problem, buildGreedily(problem, false, worker), model, worker);
  });
  scheduler.setBest(best.cost);

  // Each leaf triples the work of exact search.
  double exactSteps = portableExp2(1.585 * static_cast<double>(leaves) - 3);
  double steps = budget ? scheduler.toSteps(*budget * share)
                        : getDefaultSteps(leaves, best.price);
  optimal =
      leaves <= alwaysExact || (leaves <= maxExact && 4 * exactSteps <= steps);
  if (optimal) {
    scheduler.run(1, 0, [&](size_t, Worker &worker) {
      best = assess(problem, findBestTree(problem, model, best.price, worker),
                    model, worker);
    });
    return best;
  }
  if (budget) {
    searchLargeTree(problem, model, *budget * share - scheduler.spent(),
                    scheduler, best);
    return best;
  }
  // The greedy tree can overstate the price by far, so a short search sets the
  // budget of the real one.
  double least = getDefaultSteps(leaves, 0);
  scheduler.setTotal(least + steps);
  searchLargeTree(problem, model, least, scheduler, best);
  steps = getDefaultSteps(leaves, best.price);
  scheduler.setTotal(least + steps);
  if (steps > least && !scheduler.mustStop())
    searchLargeTree(problem, model, steps, scheduler, best);
  return best;
}

/// Looks for a tree that fits with nothing sliced.
static Candidate squeezeTree(const Problem &problem, const CostModel &model,
                             Candidate best, Worker &worker) {
  // Annealing sees the tensors of one step only, and others may be waiting.
  CostModel tighter = model;
  tighter.limit = model.limit.value_or(0) - worker.random.below(3) * 0.3;
  Tree tree = anneal(problem, best.tree, tighter,
                     {worker.random.between(hotBeta, 6), coldBeta}, worker);
  keepBetter(best, assess(problem, tree, model, worker));
  return best;
}

Candidate einsum::order::searchWithinLimit(const Problem &problem,
                                           const Tree &tree,
                                           const CostModel &model,
                                           const Options &options,
                                           Scheduler &scheduler) {
  Candidate first;
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    first = assess(problem, tree, model, worker);
  });
  double total = getBudget(options).value_or(
      scheduler.spent() +
      std::max(2e5, getDefaultSteps(problem.leaves.size(), first.price + 2)));
  scheduler.setTotal(total);
  auto improve = [&](Candidate candidate, Worker &worker) {
    if (!options.allowSlicing)
      return squeezeTree(problem, model, std::move(candidate), worker);
    return annealSliced(problem, candidate, model,
                        {worker.random.between(3, 8), coldBeta}, worker);
  };
  auto start = [&](size_t index, Worker &worker) {
    // Some jobs slice nothing, since a slightly costlier tree may fit.
    if (index % 4 == 3 && first.excess < 8)
      return squeezeTree(problem, model, first, worker);
    return improve(first, worker);
  };
  return runTournament(problem, 0.98 * (total - scheduler.spent()), scheduler,
                       start, improve);
}

Tree einsum::order::searchLeanTree(const Problem &problem,
                                   const Options &options,
                                   Scheduler &scheduler) {
  if (problem.leaves.size() <= alwaysExact)
    return findLeanestTree(problem, [&](double size) {
      double bytes = std::round(portableExp2(size)) * options.itemSize;
      return std::ceil(bytes / options.alignment) * options.alignment;
    });

  // Price the tensors of each step far above its arithmetic, and compare trees
  // by their excess over a limit of less than one element.
  CostModel traffic{.element = 64}, peak{.limit = -1};
  Options fixed;
  fixed.threads = options.threads;
  fixed.progress = [&](const Progress &) {
    scheduler.poll();
    return !scheduler.isCancelled();
  };
  Scheduler own(fixed);
  auto improve = [&](Candidate best, Worker &worker) {
    Tree tree = anneal(problem, best.tree, traffic,
                       {worker.random.between(hotBeta, 8), coldBeta}, worker);
    keepBetter(best, assess(problem, tree, peak, worker));
    return best;
  };
  auto start = [&](size_t index, Worker &worker) {
    return assess(problem, startTree(problem, traffic, index, worker).tree,
                  peak, worker);
  };
  return runTournament(problem, getDefaultSteps(problem.leaves.size(), 0), own,
                       start, improve)
      .tree;
}
