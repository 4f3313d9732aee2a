#include "Limits.h"

#include "Methods.h"

using namespace einsum::order;

namespace {

/// The search slices whole labels, which would leave a matrix product nothing
/// but single rows. So for `Loops` it is shown each label as several digits:
/// 100 is 2 * 2 * 2 * 2 * 2 * 3.125, and slicing two twos leaves parts of 25.
/// A prime extent has as many digits as its neighbours.
struct DigitProblem : Problem {
  DigitProblem(const Network &network, const Options &options);

  Extents toExtents(const std::vector<Label> &sliced) const;
  /// The extents if everything is sliced that may be.
  Extents getShortest() const;

  const Network &network;
  /// For each digit, the network's label.
  std::vector<Label> origins;
};

/// A tree whose steps are scored exactly.
struct ScoredTree {
  Tree tree;
  std::function<Order(const Extents &)> score;
};

} // namespace

DigitProblem::DigitProblem(const Network &network, const Options &options)
    : Problem(makeProblem(network, options)), network(network),
      origins(weights.size()) {
  std::iota(origins.begin(), origins.end(), 0);
  if (!options.loops)
    return;
  std::vector<std::vector<Node>> holders = findHolders();
  for (Label label = 0; label < holders.size(); ++label)
    for (; sliceable[label] && weights[label] >= 2; --weights[label]) {
      for (Node leaf : holders[label])
        leaves[leaf].push_back(origins.size());
      origins.push_back(label);
      weights.push_back(1);
      open.push_back(open[label]);
      sliceable.push_back(true);
    }
}

Extents DigitProblem::toExtents(const std::vector<Label> &sliced) const {
  std::vector<double> bits(network.sizes.size());
  for (Label digit : sliced)
    bits[origins[digit]] += weights[digit];
  Extents extents = network.sizes;
  for (Label label = 0; label < bits.size(); ++label)
    if (bits[label] > 0)
      extents[label] = static_cast<uint64_t>(
          std::max(1.0, static_cast<double>(extents[label]) *
                            portableExp2(tolerance - bits[label])));
  return extents;
}

static std::vector<Label> findSliceable(const Problem &problem) {
  std::vector<Label> labels;
  for (const Labels &leaf : problem.leaves)
    for (Label label : leaf)
      if (problem.sliceable[label])
        labels.push_back(label);
  return sortLabels(std::move(labels));
}

Extents DigitProblem::getShortest() const {
  Extents extents = network.sizes;
  for (Label digit : findSliceable(*this))
    extents[origins[digit]] = 1;
  return extents;
}

static std::vector<Label> sliceGreedily(const Problem &problem,
                                        const Tree &tree,
                                        std::vector<Label> sliced,
                                        const CostModel &model,
                                        Scheduler &scheduler) {
  scheduler.run(1, 0, [&](size_t, Worker &worker) {
    sliced = sliceToFit(problem, tree, sliced, model, worker).sliced;
  });
  return sliced;
}

/// Adds to `sliced` until the order fits. The search knows no alignment and may
/// picture another sequence of steps, so its limit is lowered until the exact
/// figure agrees.
static std::optional<Order> sliceExactly(const DigitProblem &problem,
                                         const ScoredTree &steps,
                                         std::vector<Label> sliced,
                                         const Options &options,
                                         Scheduler &scheduler) {
  CostModel model = makeModel(options);
  double limit = model.limit.value_or(0);
  for (unsigned attempt = 0;; ++attempt) {
    if (Order order = steps.score(problem.toExtents(sliced));
        fits(order, options))
      return order;
    if (*model.limit < 0 || scheduler.isCancelled() ||
        (options.loops && problem.weigh(sliced) > hopelessBits))
      return std::nullopt;
    model.limit = limit - 0.02 * attempt * attempt * attempt;
    sliced = sliceGreedily(problem, steps.tree, sliced, model, scheduler);
  }
}

/// The leanest way found to cut the steps into at most `maxSlices` slices.
static Order sliceCountably(const DigitProblem &problem,
                            const ScoredTree &steps, const Options &options,
                            Scheduler &scheduler) {
  Order best = steps.score(problem.network.sizes);
  CostModel model = makeModel(options);
  double low = 0, high = best.workspaceBytes.log2();
  while (high - low > 1) {
    double middle = (low + high) / 2;
    model.limit = middle;
    Order order = steps.score(problem.toExtents(
        sliceGreedily(problem, steps.tree, {}, model, scheduler)));
    (order.slices > maxSlices ? low : high) = middle;
    if (order.slices <= maxSlices && order.workspaceBytes < best.workspaceBytes)
      best = std::move(order);
  }
  best.ranOutOfSlices = true;
  return best;
}

/// The best of `orders`, which all fit, once their parts are lengthened. If all
/// have too many slices, `steps` are cut less, and exceed the limit.
static Order chooseLoops(const DigitProblem &problem, std::vector<Order> orders,
                         const ScoredTree &steps, const Options &options,
                         Scheduler &scheduler) {
  // Lengthening scores the order for each sliced label, so it is kept from
  // orders that are far from countable.
  constexpr size_t maxSlicedLabels = 128;
  std::optional<Order> best;
  for (Order &order : orders) {
    if (order.sliced.size() > maxSlicedLabels)
      continue;
    order = lengthenParts(problem.network, std::move(order), options);
    if (order.slices <= maxSlices &&
        (!best || priceLoops(order, options) < priceLoops(*best, options)))
      best = std::move(order);
  }
  return best ? *best : sliceCountably(problem, steps, options, scheduler);
}

/// Returns the options that loops are searched with, given the order that the
/// most slicing makes of some options. The limit becomes one that can be met.
static Options
aimLoops(const Network &network, Options options,
         const std::function<Order(const Options &)> &findLeanest) {
  Loops loops = options.loops.value_or(Loops());
  uint64_t limit = options.memoryLimit.value_or(0);
  auto findLeast = [&](const Options &tried) {
    return findLeanest(tried).workspaceBytes.toUint64().value_or(UINT64_MAX);
  };
  uint64_t least = findLeast(options);
  // Cutting a sum can call for a total that takes more than the cut saves.
  if (least > limit && loops.totalBytesIfSumIsCut > loops.totalBytes) {
    Options outer = options;
    for (Label label = 0; label < network.sizes.size(); ++label)
      if (std::ranges::count(network.output, label) == 0)
        outer.unsliceable.push_back(label);
    if (uint64_t bytes = findLeast(outer); bytes < least) {
      least = bytes;
      options = std::move(outer);
    }
  }
  limit = std::max(limit, least);
  auto spare =
      static_cast<uint64_t>(static_cast<double>(limit - least) * loops.reserve);
  options.memoryLimit = limit - (spare - (spare % options.alignment));
  return options;
}

/// Takes the leaves of `tree` from left to right, so that only two
/// intermediates are ever live.
static Tree makeChain(const Tree &tree) {
  Node leaves = tree.size() + 1, last = none;
  Tree chain;
  for (Pair operands : sortTree(tree, leaves, 2 * leaves - 2))
    for (Node node : operands) {
      if (node >= leaves)
        continue;
      if (last != none)
        chain.push_back({last, node});
      last = chain.empty() ? node : leaves + chain.size() - 1;
    }
  return chain;
}

/// The tree that needs the least workspace when everything is sliced.
static Tree findLeanestSliced(const Network &network, const Tree &tree,
                              const Options &options, Scheduler &scheduler) {
  // With every label sliced, a chain holds two scalars at most.
  Tree chain = makeChain(tree);
  DigitProblem problem(network, options);
  Extents shortest = problem.getShortest();
  Order least = scoreTree(network, chain, shortest, options);
  if (fits(least, options) || options.unsliceable.empty())
    return chain;
  Tree lean = searchLeanTree(problem.without(findSliceable(problem)), options,
                             scheduler);
  return scoreTree(network, lean, shortest, options).workspaceBytes <
                 least.workspaceBytes
             ? lean
             : chain;
}

static Order searchWithoutSlices(const Network &network, const Tree &tree,
                                 Options options, Scheduler &scheduler) {
  options.allowSlicing = false;
  Problem problem = makeProblem(network, options);
  Candidate best =
      searchWithinLimit(problem, tree, makeModel(options), options, scheduler);
  Order order = scoreTree(network, best.tree, network.sizes, options);
  if (fits(order, options) || scheduler.isCancelled())
    return order;
  return scoreTree(network, searchLeanTree(problem, options, scheduler),
                   network.sizes, options);
}

Order einsum::order::searchToMeetLimit(const Network &network, const Tree &tree,
                                       const Options &given,
                                       Scheduler &scheduler) {
  if (!given.allowSlicing)
    return searchWithoutSlices(network, tree, given, scheduler);
  Options options = given;
  if (given.loops)
    options = aimLoops(network, given, [&](const Options &tried) {
      return scoreTree(network,
                       findLeanestSliced(network, tree, tried, scheduler),
                       DigitProblem(network, tried).getShortest(), tried);
    });
  auto withScore = [&](const Tree &steps) {
    return ScoredTree{steps, [&, steps](const Extents &extents) {
                        return scoreTree(network, steps, extents, options);
                      }};
  };
  DigitProblem problem(network, options);
  ScoredTree leanest =
      withScore(findLeanestSliced(network, tree, options, scheduler));
  Order least = leanest.score(problem.getShortest());
  if (scheduler.isCancelled() || (!given.loops && !fits(least, given)))
    return least;
  // A large total can take more than all slicing saves.
  if (!fits(least, given))
    if (Order whole = searchWithoutSlices(network, tree, given, scheduler);
        whole.workspaceBytes <= least.workspaceBytes)
      return whole;

  Candidate best =
      searchWithinLimit(problem, tree, makeModel(options), options, scheduler);
  std::optional<Order> order = sliceExactly(problem, withScore(best.tree),
                                            best.sliced, options, scheduler);
  if (!order)
    order = sliceExactly(problem, leanest, best.sliced, options, scheduler);
  if (!given.loops || scheduler.isCancelled())
    return order.value_or(least);
  // Exact figures may favour the tree that was best with no limit.
  std::vector<Order> orders{order.value_or(least)};
  if ((order = sliceExactly(problem, withScore(tree), {}, options, scheduler)))
    orders.push_back(std::move(*order));
  return chooseLoops(problem, std::move(orders), withScore(tree), options,
                     scheduler);
}

/// The tree of a sequence. A step of one operand becomes a step with a scalar
/// that is added to `problem`, since its result takes workspace too.
static Tree makeTree(const Sequence &sequence, Problem &problem) {
  size_t inputs = problem.leaves.size(), scalars = sequence.size() + 1 - inputs;
  problem.leaves.resize(inputs + scalars);
  auto rename = [&](Node node) -> Node {
    return node < inputs ? node : node + scalars;
  };
  Tree tree;
  Node scalar = inputs;
  for (const std::vector<Node> &operands : sequence)
    tree.push_back({rename(operands[0]),
                    operands.size() > 1 ? rename(operands[1]) : scalar++});
  return tree;
}

Order einsum::order::sliceToMeetLimit(const Network &network,
                                      const Sequence &sequence,
                                      const Options &given,
                                      Scheduler &scheduler) {
  auto score = [&](const Extents &extents) {
    return scoreSequence(network, sequence, extents, given);
  };
  auto findLeanest = [&](const Options &tried) {
    return score(DigitProblem(network, tried).getShortest());
  };
  Options options = given.loops ? aimLoops(network, given, findLeanest) : given;
  Order least = findLeanest(options);
  if (!fits(least, options))
    return least;
  DigitProblem problem(network, options);
  ScoredTree steps{makeTree(sequence, problem), score};
  Order order =
      sliceExactly(problem, steps, {}, options, scheduler).value_or(least);
  if (!given.loops)
    return order;
  return chooseLoops(problem, {std::move(order)}, steps, options, scheduler);
}
