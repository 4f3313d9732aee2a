// Combines the methods. A tournament starts many trees of different kinds, and
// each round gives fewer of the best more effort.

#include "Methods.h"

#include <cmath>

using namespace einsum::order;

/// The most leaves for exact search, if the budget allows it.
static constexpr size_t maxExact = 16;
/// The operands of a piece that is reconfigured exactly.
static constexpr size_t exactPiece = 9;
/// Annealing melts a tree at `hotBeta`, tidies it at `coolBeta`, and hardly
/// moves it at `coldBeta`.
static constexpr double hotBeta = 1, coolBeta = 10, coldBeta = 15;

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

/// `fieldScale` thins out the first round where each start needs a longer job.
static Candidate runTournament(const Problem &problem, double amount,
                               double fieldScale, Scheduler &scheduler,
                               const Starter &start, const Improver &improve) {
  double sweeps =
      2 * scheduler.toSteps(amount) /
      static_cast<double>(2 * problem.leaves.size() + problem.weights.size());
  auto count = static_cast<size_t>(
      std::clamp(fieldScale * std::sqrt(sweeps) / 10, 4.0, 512.0));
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

/// Whether the order of sums is much the smaller space to search.
static bool hasFewLabels(const Problem &problem) {
  return fitsBitsets(problem) && problem.leaves.size() > problem.weights.size();
}

/// Builds the kind of tree that goes with `index`, and anneals it.
static Candidate startTree(const Problem &problem, const CostModel &model,
                           size_t index, double until, Worker &worker) {
  Tree tree;
  double beta = worker.random.between(3, 8);
  switch (index % 4) {
  case 0:
    tree = buildBySweep(problem, worker);
    break;
  case 1:
    tree = buildByElimination(problem, worker);
    break;
  case 2:
    tree = buildByDissection(problem, worker);
    break;
  default:
    tree = buildGreedily(problem, true, worker);
    beta = hotBeta;
  }
  Candidate best = assess(problem, tree, model, worker);
  if (hasFewLabels(problem) && worker.random.below(3) == 0) {
    tree = annealSums(problem, tree, {beta, coldBeta, 0.7 * until}, worker);
    beta = coolBeta;
  }
  tree = anneal(problem, tree, model, {beta, coldBeta, until}, worker);
  keepBetter(best, assess(problem, tree, model, worker));
  return best;
}

/// Disturbs the best tree in one way after another, and anneals it each time.
static Candidate improveTree(const Problem &problem, const CostModel &model,
                             Candidate best, Worker &worker) {
  constexpr double tries = 4;
  while (worker.used() < 0.98) {
    double until = std::min(1.0, worker.used() + 1 / tries);
    Cooling first{worker.random.between(2, 9), coldBeta,
                  until - 0.3 * (until - worker.used())};
    double beta = coolBeta;
    Tree tree = best.tree;
    switch (worker.random.below(hasFewLabels(problem) ? 4 : 3)) {
    case 0:
      beta = first.firstBeta;
      break;
    case 1:
      tree = moveCostliestCut(problem, tree, worker);
      beta = first.firstBeta + 2;
      break;
    case 2:
      tree =
          annealCore(problem, tree, model,
                     problem.leaves.size() / (2 + worker.random.below(6)) + 3,
                     first, worker);
      break;
    default:
      tree = annealSums(problem, tree, first, worker);
    }
    tree = anneal(problem, tree, model, {beta, coldBeta, until}, worker);
    keepBetter(best, assess(problem, tree, model, worker));
  }
  return best;
}

/// Takes the steps of `problem` that together hardly count beside `cost`.
static Simplified simplifyBelow(const Problem &problem, double cost,
                                Scheduler &scheduler) {
  Simplified simple;
  double ceiling =
      cost - 5 - portableLog2(static_cast<double>(problem.leaves.size()));
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    simple = simplify(problem, ceiling, worker);
  });
  return simple;
}

/// Spends `amount` on the trees of `problem`, and lowers `best` if it can.
static void searchLargeTree(const Problem &problem, const CostModel &model,
                            double amount, Scheduler &scheduler,
                            Candidate &best) {
  double end = scheduler.spent() + amount;
  Simplified simple = simplifyBelow(problem, best.cost, scheduler);
  const Problem &core = simple.problem;
  Tree tree;
  if (core.leaves.size() > 1)
    tree = runTournament(
               core, 0.94 * (end - scheduler.spent()), 1, scheduler,
               [&](size_t index, Worker &worker) {
                 return startTree(core, model, index, 1, worker);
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
  if (!model.limitsWidth)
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
  bool isExact = model.limitsWidth && problem.leaves.size() <= alwaysExact;
  Tree known = isExact ? searchLeanTree(problem, options, scheduler) : tree;
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    first = assess(problem, known, model, worker);
    if (isExact && first.excess == 0)
      first = assess(problem, findBestTree(problem, model, first.price, worker),
                     model, worker);
  });
  if (isExact)
    return first;
  // However costly it is, a network of a few tensors has few trees to try.
  constexpr double leastSteps = 2e5;
  size_t leaves = problem.leaves.size();
  double mostSteps =
      leastSteps * portableExp2(0.7 * (std::max<double>(leaves, 3) - 3));
  double total = getBudget(options).value_or(
      scheduler.spent() + std::clamp(getDefaultSteps(leaves, first.price + 2),
                                     leastSteps, mostSteps));
  scheduler.setTotal(total);
  double end = scheduler.spent() + 0.98 * (total - scheduler.spent());
  // A slice costs at least about as much as the memory that it fills.
  Simplified simple = simplifyBelow(
      problem, std::min(first.cost, model.limit.value_or(0)), scheduler);
  if (simple.problem.leaves.size() < 3)
    simple = simplifyBelow(problem, logOfZero, scheduler);
  const Problem &core = simple.problem;
  CostModel unlimited = model;
  unlimited.limit.reset();

  auto improve = [&](Candidate candidate, Worker &worker) {
    if (!options.allowSlicing)
      return squeezeTree(core, model, std::move(candidate), worker);
    return annealSliced(core, candidate, model,
                        {worker.random.between(2, 8), coldBeta}, worker);
  };
  // The tree that slices best can be far from the cheapest one, so most jobs
  // start afresh.
  auto start = [&](size_t index, Worker &worker) {
    Tree seed = index % 5 == 0
                    ? simple.restrict(tree)
                    : startTree(core, unlimited, index, 0.3, worker).tree;
    Candidate candidate = assess(core, seed, model, worker);
    // A slightly costlier tree may fit with nothing sliced.
    if (index % 3 == 2 && first.excess < 6)
      return squeezeTree(core, model, std::move(candidate), worker);
    return improve(std::move(candidate), worker);
  };
  Candidate best = runTournament(core, end - scheduler.spent(), 0.5, scheduler,
                                 start, improve);
  best.tree = simple.expand(best.tree);
  for (Label &label : best.sliced)
    label = simple.labels[label];
  return best;
}

Tree einsum::order::searchLeanTree(const Problem &problem,
                                   const Options &options,
                                   Scheduler &scheduler) {
  if (problem.leaves.size() <= alwaysExact)
    return findLeanestTree(problem, options.limitsWidth, [&](double size) {
      double bytes = std::round(portableExp2(size)) * options.itemSize;
      return std::ceil(bytes / options.alignment) * options.alignment;
    });

  // Price the tensors of each step far above its arithmetic, and compare trees
  // by their excess over a limit of less than one element.
  CostModel traffic{.element = 64},
      peak{.limit = -1, .limitsWidth = options.limitsWidth};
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
    return assess(problem, startTree(problem, traffic, index, 1, worker).tree,
                  peak, worker);
  };
  return runTournament(problem, getDefaultSteps(problem.leaves.size(), 0), 1,
                       own, start, improve)
      .tree;
}
