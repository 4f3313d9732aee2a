// The entry points: they check their input, run the search, and hold its result
// to the memory limit in exact arithmetic.

#include "Methods.h"
#include "Score.h"

#include <cmath>
#include <utility>

using namespace einsum::order;
using std::to_string;

/// The part of the budget that ignores a memory limit which may not bind.
static constexpr double unlimitedShare = 0.15;

/// A tree lists the indices of each intermediate, and the search builds trees
/// whose intermediates have most of them. So memory grows with the product.
static constexpr size_t maxTensors = 1 << 16, maxIndices = 1 << 20,
                        maxTensorsTimesIndices = 1 << 30;

static std::string findExcess(size_t tensors, size_t indices) {
  auto describe = [](const std::string &what, size_t limit) {
    return "the network has " + what + "; the limit is " + to_string(limit);
  };
  if (tensors > maxTensors)
    return describe(to_string(tensors) + " tensors", maxTensors);
  if (indices > maxIndices)
    return describe(to_string(indices) + " indices", maxIndices);
  if (tensors * indices > maxTensorsTimesIndices)
    return describe(to_string(tensors) + " tensors and " + to_string(indices) +
                        " indices, whose product is too large",
                    maxTensorsTimesIndices);
  return "";
}

/// What is wrong with the input, or nothing.
static std::string findFault(const Network &network, const Options &options) {
  if (network.inputs.empty())
    return "a contraction needs at least one operand";
  enum class Use : uint8_t { None, Input, Output };
  std::vector<Use> uses(network.sizes.size(), Use::None);
  for (size_t input = 0; input < network.inputs.size(); ++input)
    for (Label label : network.inputs[input]) {
      if (label >= uses.size())
        return "index " + to_string(label) + " of operand " + to_string(input) +
               " has no extent";
      uses[label] = Use::Input;
    }
  if (std::string excess = findExcess(network.inputs.size(),
                                      std::ranges::count(uses, Use::Input));
      !excess.empty())
    return excess;
  for (Label label : network.output) {
    if (label >= uses.size() || uses[label] == Use::None)
      return "output index " + to_string(label) + " is on no operand";
    if (std::exchange(uses[label], Use::Output) == Use::Output)
      return "index " + to_string(label) + " is in the output twice";
  }
  for (Label label : options.unsliceable)
    if (label >= uses.size())
      return "unsliceable index " + to_string(label) + " has no extent";
  auto isPositive = [](double value) {
    return std::isfinite(value) && value > 0;
  };
  auto isTime = [&](double value) { return value == 0 || isPositive(value); };
  if (options.steps && options.seconds)
    return "the budget is either in steps or in seconds, not both";
  if (options.limitsWidth && options.allowSlicing)
    return "a limit on the width cannot be met by slicing";
  if (options.seconds && !isTime(*options.seconds))
    return "the budget in seconds must be finite and not negative";
  if (!options.itemSize || !options.alignment)
    return "the item size and the alignment must be at least one byte";
  const Machine &machine = options.machine;
  if (!isPositive(machine.flopsPerSecond) ||
      !isPositive(machine.bytesPerSecond))
    return "the machine's rates must be finite and positive";
  if (!isTime(machine.launchSeconds))
    return "the machine's launch time must be finite and not negative";
  return "";
}

static std::nullopt_t fail(Error &error, Error::Kind kind,
                           std::string message) {
  error = {kind, std::move(message), 0};
  return std::nullopt;
}

static std::nullopt_t failCancelled(Error &error) {
  return fail(error, Error::Kind::Cancelled, "the search was cancelled");
}

static std::nullopt_t failOutOfMemory(Error &error) {
  return fail(error, Error::Kind::InvalidInput,
              "the search for an order ran out of memory");
}

/// What the memory limit is on.
static BigCount measure(const Order &order, const Options &options) {
  if (!options.limitsWidth)
    return order.workspaceBytes;
  BigCount width;
  for (size_t step = 0; step + 1 < order.steps.size(); ++step)
    width = std::max(width, order.steps[step].size);
  return width;
}

static std::nullopt_t failLimit(Error &error, const Options &options,
                                const Order &leanest, const char *means) {
  BigCount smallest = measure(leanest, options);
  std::string unit = options.limitsWidth ? " elements" : " bytes";
  error = {Error::Kind::MemoryLimit,
           "the memory limit of " + to_string(options.memoryLimit.value_or(0)) +
               unit + " cannot be met; the smallest that " + means + " is " +
               smallest.toString() + unit,
           smallest};
  return std::nullopt;
}

/// Labels of extent 1 change nothing and are left out. So are those of extent
/// 0, unless `weighEmpty` gives them a weight that outweighs all the others.
static Problem makeProblem(const Network &network, const Options &options,
                           bool weighEmpty = false) {
  Problem problem;
  double empty = -64;
  for (uint64_t size : network.sizes) {
    problem.weights.push_back(size ? portableLog2(static_cast<double>(size))
                                   : 0);
    empty -= problem.weights.back();
  }
  for (Label label = 0; weighEmpty && label < network.sizes.size(); ++label)
    if (!network.sizes[label])
      problem.weights[label] = empty;
  for (const std::vector<Label> &input : network.inputs)
    std::erase_if(problem.leaves.emplace_back(sortLabels(input)),
                  [&](Label label) { return problem.weights[label] == 0; });
  problem.open.resize(network.sizes.size());
  for (Label label : network.output)
    problem.open[label] = true;
  problem.sliceable.resize(network.sizes.size(), true);
  for (Label label : options.unsliceable)
    problem.sliceable[label] = false;
  return problem;
}

static CostModel makeModel(const Options &options) {
  CostModel model;
  double item = portableLog2(options.itemSize);
  if (options.objective == Objective::Time) {
    const Machine &machine = options.machine;
    double rate = portableLog2(machine.flopsPerSecond) - 1;
    model.element = rate + item - portableLog2(machine.bytesPerSecond);
    model.launch = rate + portableLog2(machine.launchSeconds);
  }
  if (options.memoryLimit)
    model.limit =
        portableLog2(std::max(0.5, static_cast<double>(*options.memoryLimit))) -
        (options.limitsWidth ? 0 : item);
  model.limitsWidth = options.limitsWidth;
  return model;
}

static bool fits(const Order &order, const Options &options) {
  return !options.memoryLimit ||
         measure(order, options) <= *options.memoryLimit;
}

static Order scoreTree(const Network &network, const Tree &tree,
                       const std::vector<Label> &sliced,
                       const Options &options) {
  return scoreSequence(network, scheduleTree(network, tree, sliced, options),
                       sliced, options);
}

static std::vector<Label> findSliceable(const Problem &problem) {
  std::vector<Label> labels;
  for (const Labels &leaf : problem.leaves)
    for (Label label : leaf)
      if (problem.sliceable[label])
        labels.push_back(label);
  return sortLabels(std::move(labels));
}

/// Slices `tree` until the order that `score` makes of the labels fits. The
/// search knows no alignment and may picture another sequence of steps, so its
/// limit is lowered until the exact figure agrees.
static std::optional<Order>
sliceExactly(const Problem &problem, const Tree &tree,
             std::vector<Label> sliced, const Options &options,
             Scheduler &scheduler,
             const std::function<Order(const std::vector<Label> &)> &score) {
  CostModel model = makeModel(options);
  double limit = model.limit.value_or(0);
  for (unsigned attempt = 0;; ++attempt) {
    if (Order order = score(sliced); fits(order, options))
      return order;
    if (*model.limit < 0 || scheduler.isCancelled())
      return std::nullopt;
    model.limit = limit - 0.02 * attempt * attempt * attempt;
    scheduler.run(1, 0, [&](size_t, Worker &worker) {
      sliced = sliceToFit(problem, tree, sliced, model, worker).sliced;
    });
  }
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

static std::optional<Order> meetLimit(const Network &network, const Tree &tree,
                                      const Options &options,
                                      Scheduler &scheduler, Error &error) {
  Problem problem = makeProblem(network, options);
  std::vector<Label> sliceable = findSliceable(problem);
  // With every label sliced, a chain holds two scalars at most.
  Tree leanest = makeChain(tree);
  if (options.allowSlicing) {
    Order least = scoreTree(network, leanest, sliceable, options);
    if (!fits(least, options) && !options.unsliceable.empty()) {
      Tree lean =
          searchLeanTree(problem.without(sliceable), options, scheduler);
      if (Order order = scoreTree(network, lean, sliceable, options);
          order.workspaceBytes < least.workspaceBytes) {
        least = std::move(order);
        leanest = std::move(lean);
      }
    }
    if (scheduler.isCancelled())
      return failCancelled(error);
    if (!fits(least, options))
      return failLimit(error, options, least, "slicing can meet");
  }
  Candidate best =
      searchWithinLimit(problem, tree, makeModel(options), options, scheduler);
  if (scheduler.isCancelled())
    return failCancelled(error);

  if (options.allowSlicing) {
    for (const Tree *choice : {&best.tree, &leanest}) {
      std::optional<Order> order =
          sliceExactly(problem, *choice, best.sliced, options, scheduler,
                       [&](const std::vector<Label> &sliced) {
                         return scoreTree(network, *choice, sliced, options);
                       });
      if (order)
        return order;
    }
    return scoreTree(network, leanest, sliceable, options);
  }
  if (Order order = scoreTree(network, best.tree, {}, options);
      fits(order, options))
    return order;
  Order lean = scoreTree(network, searchLeanTree(problem, options, scheduler),
                         {}, options);
  if (fits(lean, options))
    return lean;
  return failLimit(error, options, lean,
                   "an order was found for without slicing");
}

std::optional<Order> einsum::order::findOrder(const Network &network,
                                              const Options &options,
                                              Error &error) try {
  if (std::string fault = findFault(network, options); !fault.empty())
    return fail(error, Error::Kind::InvalidInput, fault);
  size_t inputs = network.inputs.size();
  if (inputs <= 2) {
    Order order = scoreTree(network, Tree(inputs - 1, {0, 1}), {}, options);
    order.optimal = true;
    return order;
  }

  Scheduler scheduler(options);
  Problem problem = makeProblem(network, options, inputs <= alwaysExact);
  CostModel model = makeModel(options);
  bool optimal = false;
  Candidate best =
      searchTree(problem, model, options,
                 options.memoryLimit ? unlimitedShare : 1, scheduler, optimal);
  if (inputs <= alwaysExact && model.countsTraffic() &&
      options.machine.chainWidth >= 1)
    scheduler.run(1, 0, [&](size_t, Worker &worker) {
      Tree chained = findBestChainedTree(
          problem, model, portableLog2(options.machine.chainWidth) + 1e-6,
          best.tree, worker);
      if (fits(scoreTree(network, chained, {}, options), options))
        best.tree = std::move(chained);
    });
  if (scheduler.isCancelled())
    return failCancelled(error);
  std::optional<Order> order = scoreTree(network, best.tree, {}, options);
  order->optimal = optimal && (inputs <= alwaysExact ||
                               std::ranges::count(network.sizes, 0) == 0);
  if (!options.memoryLimit)
    return order;

  if (!fits(*order, options)) {
    order = meetLimit(network, best.tree, options, scheduler, error);
  } else if (!optimal && (options.steps || options.seconds)) {
    // The limit does not bind, so the rest of the budget is free.
    Candidate other =
        searchTree(problem, model, options, 1, scheduler, optimal);
    if (Order next = scoreTree(network, other.tree, {}, options);
        other.isBetterThan(best) && fits(next, options))
      order = std::move(next);
  }
  if (scheduler.isCancelled())
    return failCancelled(error);
  return order;
} catch (const std::bad_alloc &) {
  return failOutOfMemory(error);
}

/// The network that the step with `operands` contracts into `output`.
static Network cutStep(const Network &network, const Order &order,
                       const Step &step) {
  Network part;
  size_t inputs = network.inputs.size();
  std::vector<Label> all;
  for (Node node : step.operands) {
    const std::vector<Label> &labels = part.inputs.emplace_back(
        node < inputs ? network.inputs[node]
                      : order.steps[node - inputs].labels);
    all.insert(all.end(), labels.begin(), labels.end());
  }
  all = sortLabels(std::move(all));
  for (Label label : all)
    part.sizes.push_back(network.sizes[label]);
  auto rename = [&](std::vector<Label> &labels) {
    for (Label &label : labels)
      label = std::ranges::lower_bound(all, label) - all.begin();
  };
  part.output = step.labels;
  rename(part.output);
  std::ranges::for_each(part.inputs, rename);
  return part;
}

/// Replaces each step of three or more operands by pairs.
static std::optional<Sequence> splitSteps(const Network &network,
                                          const Sequence &given,
                                          Options options, Error &error) {
  Order coarse = scoreSequence(network, given, {}, options);
  size_t inputs = network.inputs.size();
  // The steps that need a long search share the budget.
  size_t large =
      std::ranges::count_if(given, [](const std::vector<Node> &step) {
        return step.size() > alwaysExact;
      });
  if (options.steps && large)
    *options.steps /= large;
  if (options.seconds && large)
    *options.seconds /= static_cast<double>(large);
  options.memoryLimit.reset();
  options.unsliceable.clear();

  Sequence sequence;
  std::vector<Node> renamed(inputs);
  std::iota(renamed.begin(), renamed.end(), 0);
  for (const Step &step : coarse.steps) {
    std::optional<Order> part =
        findOrder(cutStep(network, coarse, step), options, error);
    if (!part)
      return std::nullopt;
    std::vector<Node> nodes;
    for (Node node : step.operands)
      nodes.push_back(renamed[node]);
    for (const Step &inner : part->steps) {
      nodes.push_back(inputs + sequence.size());
      for (Node &node : sequence.emplace_back(inner.operands))
        node = nodes[node];
    }
    renamed.push_back(nodes.back());
  }
  return sequence;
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

std::optional<Order> einsum::order::followPath(const Network &network,
                                               const Path &path,
                                               const Options &options,
                                               Error &error) try {
  std::string fault = findFault(network, options);
  if (!fault.empty())
    return fail(error, Error::Kind::InvalidInput, fault);
  std::optional<Sequence> given = readPath(path, network.inputs.size(), fault);
  if (!given)
    return fail(error, Error::Kind::InvalidInput, fault);
  // One step of everything leaves every choice open.
  if (given->size() == 1)
    return findOrder(network, options, error);
  std::optional<Sequence> sequence =
      splitSteps(network, *given, options, error);
  if (!sequence)
    return std::nullopt;

  auto score = [&](const std::vector<Label> &sliced) {
    return scoreSequence(network, *sequence, sliced, options);
  };
  Order order = score({});
  if (!options.memoryLimit || fits(order, options))
    return order;
  if (!options.allowSlicing)
    return failLimit(error, options, order,
                     "this path can meet without slicing");
  Problem problem = makeProblem(network, options);
  Order least = score(findSliceable(problem));
  if (!fits(least, options))
    return failLimit(error, options, least, "this path can meet");
  Tree tree = makeTree(*sequence, problem);
  Scheduler scheduler(options);
  std::optional<Order> sliced =
      sliceExactly(problem, tree, {}, options, scheduler, score);
  if (scheduler.isCancelled())
    return failCancelled(error);
  return sliced.value_or(least);
} catch (const std::bad_alloc &) {
  return failOutOfMemory(error);
}
