#include "einsum/Plan/Walk.h"

#include "einsum/Plan/Fit.h"

#include <algorithm>

using namespace einsum::plan;

/// With Trips::Distinct, the most ragged loops in one nest that are told apart.
static constexpr unsigned maxRaggedLoops = 10;

Walker::Walker(const Function &function, const Variant &variant,
               Program &program)
    : function(function), variant(variant), program(program),
      nodes(variant.loops.size()), innermost(variant.launches.size(), none) {
  for (unsigned index = 0; index < nodes.size(); ++index) {
    const Loop &loop = variant.loops[index];
    Node &node = nodes[index];
    node.parent = innermost[loop.firstLaunch];
    std::fill(innermost.begin() + loop.firstLaunch,
              innermost.begin() + loop.endLaunch, index);
    node.next = index + 1;
    for (unsigned outer = node.parent; outer != none;
         outer = nodes[outer].parent) {
      ++node.depth;
      nodes[outer].next = node.next;
    }
    if (loop.isShared && node.parent != none)
      nodes[node.parent].innerShared = index;
    node.start = watchIn(node.parent, loop.start);
    node.stop = watchIn(node.parent, loop.stop);
    node.step = watchIn(node.parent, loop.step);
  }
}

Program::Slot Walker::watch(size_t launch, const Expr &expr) {
  return watchIn(innermost[launch], expr);
}

Program::Slot Walker::watchIn(unsigned loop, const Expr &expr) {
  Program::Slot root = program.add(expr);
  for (std::vector<Program::Slot> pending = {root}; !pending.empty();) {
    Program::Slot slot = pending.back();
    pending.pop_back();
    unsigned counters = program.needsOf(slot).counters;
    if (counters == 0)
      continue;
    // It changes with the innermost counter that it uses.
    unsigned owner = loop;
    while (nodes[owner].depth >= counters)
      owner = nodes[owner].parent;
    std::vector<Program::Slot> &changing = nodes[owner].changing;
    auto place = std::ranges::lower_bound(changing, slot);
    if (place != changing.end() && *place == slot)
      continue;
    changing.insert(place, slot);
    const Program::Instruction &instruction = program.instructions()[slot];
    for (unsigned i = 0; i < arity(instruction.op); ++i)
      pending.push_back(instruction.operands[i]);
  }
  return root;
}

class Walker::Pass {
public:
  Pass(const Walker &walker, const Bindings &bindings,
       const std::optional<einsum_slice_range> &slices, Trips trips,
       int64_t *values, const LaunchVisitor &visit)
      : walker(walker), loops(walker.variant.loops), nodes(walker.nodes),
        bindings(bindings), trips(trips), values(values), visit(visit) {
    if (slices && slices->end - slices->begin < walker.function.sliceCount)
      partial = &*slices;
  }

  /// Where a body stands among the loops around it.
  struct Context {
    unsigned depth = 0;
    /// How many of them have their ragged trip visited apart.
    unsigned raggedLoops = 0;
    double times = 1;
    /// The trips to run of the shared nest directly in the body, counted in its
    /// innermost loop.
    int64_t begin = 0, end = 0;
  };

  /// Runs the launches [launch, end). `loop` is the first that may be there.
  Status runBody(unsigned launch, unsigned end, unsigned loop,
                 const Context &context) {
    while (launch < end) {
      if (loop < loops.size() && loops[loop].firstLaunch == launch) {
        EINSUM_TRY(runLoop(loop, context));
        launch = loops[loop].endLaunch;
        loop = nodes[loop].next;
        continue;
      }
      bindings.counters = {counters, context.depth};
      if (partial || !walker.variant.launches[launch].isPartialOnly)
        EINSUM_TRY(visit(launch, bindings, context.times));
      ++launch;
    }
    return {};
  }

private:
  /// Poison if a bound is, or if the step is not positive.
  int64_t countTrips(const Node &node) const {
    int64_t start = values[node.start], stop = values[node.stop],
            step = values[node.step], length = 0;
    if (start == poison || stop == poison || step <= 0 ||
        __builtin_sub_overflow(stop, start, &length))
      return poison;
    return length <= 0 ? 0 : (length - 1) / step + 1;
  }

  /// The trips of the innermost loop of the shared nest that starts at `loop`.
  int64_t countSharedTrips(unsigned loop) const {
    int64_t total = 1;
    for (; loop != none; loop = nodes[loop].innerShared)
      if (int64_t count = countTrips(nodes[loop]);
          count == poison || __builtin_mul_overflow(total, count, &total))
        return poison;
    return total;
  }

  Status runLoop(unsigned loop, Context context) {
    const Node &node = nodes[loop];
    bool isShared = partial && loops[loop].isShared;
    int64_t count = countTrips(node),
            total = isShared ? countSharedTrips(loop) : count;
    if (total == poison)
      return makeError(EINSUM_ERROR_OVERFLOW,
                       "the bounds of a loop overflow 64 bits, or its step is "
                       "not positive");
    auto scale = [&](int64_t slice) {
      return int64_t(__int128_t(slice) * total / walker.function.sliceCount);
    };
    int64_t begin = 0, end = total;
    if (isShared)
      std::tie(begin, end) =
          context.depth == 0
              ? std::pair(scale(partial->begin), scale(partial->end))
              : std::pair(context.begin, context.end);
    if (begin == end)
      return {};

    int64_t inner = total / count;
    int64_t first = begin / inner, last = (end - 1) / inner;
    auto runTrip = [&](int64_t trip, int64_t standsFor) {
      counters[node.depth] = values[node.start] + trip * values[node.step];
      bindings.counters = {counters, node.depth + 1};
      for (Program::Slot slot : node.changing)
        walker.program.run(bindings, values, slot, slot + 1);
      return runBody(loops[loop].firstLaunch, loops[loop].endLaunch, loop + 1,
                     {node.depth + 1, context.raggedLoops,
                      context.times * double(standsFor),
                      std::max<int64_t>(begin - trip * inner, 0),
                      std::min(end - trip * inner, inner)});
    };
    if (trips == Trips::All) {
      for (int64_t trip = first; trip <= last; ++trip)
        EINSUM_TRY(runTrip(trip, 1));
      return {};
    }
    if (trips != Trips::Distinct || first == last)
      return runTrip(trips == Trips::Last ? last : first, last - first + 1);

    // The ends of a range may run only some trips of the shared loops inside.
    bool isRagged =
        last == count - 1 && context.raggedLoops < maxRaggedLoops &&
        (values[node.stop] - values[node.start]) % values[node.step] != 0;
    context.raggedLoops += isRagged;
    bool isFirstApart = begin % inner != 0;
    bool isLastApart = isRagged || end % inner != 0;
    if (isFirstApart)
      EINSUM_TRY(runTrip(first, 1));
    if (int64_t alike = last - first + 1 - isFirstApart - isLastApart)
      EINSUM_TRY(runTrip(first + isFirstApart, alike));
    return isLastApart ? runTrip(last, 1) : Status();
  }

  const Walker &walker;
  const std::vector<Loop> &loops;
  const std::vector<Node> &nodes;
  Bindings bindings;
  /// Null if the call runs all the slices.
  const einsum_slice_range *partial = nullptr;
  Trips trips;
  int64_t *values;
  const LaunchVisitor &visit;
  int64_t counters[Loop::maxDepth];
};

Status Walker::walk(const Bindings &bindings,
                    const std::optional<einsum_slice_range> &slices,
                    Trips trips, int64_t *values,
                    const LaunchVisitor &visit) const {
  return Pass(*this, bindings, slices, trips, values, visit)
      .runBody(0, variant.launches.size(), 0, {});
}

namespace {
/// The chunks of each variant, for one call.
struct FittedCall {
  FittedCall(const Function &function, const CallShape &shape)
      : shape(shape), fitter(function), fit(fitter.size()) {
    std::vector<int64_t> temporaries(fitter.temporaryCount());
    fitter.compute(shape.symbols, fit.data(), temporaries.data());
  }

  Result<Bindings> bind(size_t variant) const {
    if (!fitter.applies(fit.data(), variant))
      return fitter.refuse(shape.symbols, fit.data(), variant);
    return Bindings{.symbols = shape.symbols,
                    .multiprocessors = shape.multiprocessors,
                    .chunks = fitter.chunksOf(fit.data(), variant),
                    .firstSlice = shape.slices ? shape.slices->begin : 0};
  }

  const CallShape &shape;
  Fitter fitter;
  std::vector<int64_t> fit;
};
} // namespace

Status einsum::plan::forEachLaunch(const Function &function, size_t variant,
                                   const CallShape &shape, Trips trips,
                                   const LaunchVisitor &visit) {
  FittedCall call(function, shape);
  Result<Bindings> bindings = call.bind(variant);
  EINSUM_TRY(bindings.status());
  Program program;
  Walker walker(function, function.variants[variant], program);
  std::vector<int64_t> values(program.size());
  program.run(*bindings, values.data(), 0, values.size());
  return walker.walk(*bindings, shape.slices, trips, values.data(), visit);
}

Result<double> einsum::plan::countLaunches(const Function &function,
                                           size_t variant,
                                           const CallShape &shape) {
  double count = 0;
  EINSUM_TRY(forEachLaunch(
      function, variant, shape, Trips::Distinct,
      [&](size_t launch, const Bindings &bindings, double times) {
        const Launch &own = function.variants[variant].launches[launch];
        if (own.isQueued() &&
            std::ranges::none_of(own.grid, [&](const Expr &size) {
              return size.evaluate(bindings) == 0;
            }))
          count += times;
        return Status();
      }));
  return count;
}

std::vector<size_t> einsum::plan::rankVariants(const Function &function,
                                               int architecture,
                                               int64_t sharedBytes) {
  std::multimap<int, size_t> byAge;
  for (size_t index = 0; index < function.variants.size(); ++index) {
    const Variant &variant = function.variants[index];
    if (variant.architecture().runsOn(architecture) &&
        variant.mostSharedBytes() <= sharedBytes)
      byAge.emplace(-variant.architecture().number, index);
  }
  std::vector<size_t> ranked;
  ranked.reserve(byAge.size());
  for (auto [age, index] : byAge)
    ranked.push_back(index);
  return ranked;
}

Result<size_t> einsum::plan::chooseVariant(const Function &function,
                                           const CallShape &shape,
                                           int architecture,
                                           int64_t sharedBytes) {
  if (architecture == 0)
    architecture = function.variants.front().architecture().number;
  FittedCall call(function, shape);
  Status refusal = makeError(EINSUM_ERROR_UNSUPPORTED_DEVICE,
                             "no code fits sm_%d", architecture);
  for (size_t index : rankVariants(function, architecture, sharedBytes)) {
    Result<Bindings> bindings = call.bind(index);
    if (bindings.ok() &&
        std::ranges::all_of(function.variants[index].guards,
                            [&](const Expr &guard) {
                              return guard.evaluate(*bindings).value_or(0) != 0;
                            }))
      return index;
    refusal = bindings.ok() ? Status(EINSUM_ERROR_INVALID_ARGUMENT,
                                     "no variant takes these extents")
                            : bindings.status();
  }
  return refusal;
}
