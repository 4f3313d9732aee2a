#include "einsum/Check/Profile.h"

#include "Model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace einsum::check {
namespace {

/// The thread-instructions after which a launch gets no more optional blocks,
/// and those that the model of DRAM traffic may spend.
constexpr double samplingBudget = 2e6, trafficBudget = 4e7;
/// The terms that the direct sum evaluates for one block.
constexpr double termsPerBlock = 3e5;

/// Adds `weight` times the fields of `counters` that grow with the grid.
void accumulate(einsum_sim_counters &total, const einsum_sim_counters &counters,
                double weight) {
  using Fields = std::array<uint64_t, sizeof total / sizeof(uint64_t)>;
  auto sums = std::bit_cast<Fields>(total);
  auto terms = std::bit_cast<Fields>(counters);
  for (size_t i =
           offsetof(einsum_sim_counters, shared_wavefronts) / sizeof(uint64_t);
       i < sums.size(); ++i)
    sums[i] += std::llround(weight * static_cast<double>(terms[i]));
  total = std::bit_cast<einsum_sim_counters>(sums);
}

/// A launch's grid, in clusters: the least that the simulator can run.
struct Clusters {
  std::array<uint64_t, 3> counts, sizes;

  uint64_t total() const { return counts[0] * counts[1] * counts[2]; }
  uint64_t firstBlockOf(uint64_t cluster) const {
    uint64_t block = 0, stride = 1;
    for (size_t axis = 0; axis < 3; ++axis) {
      block += cluster % counts[axis] * sizes[axis] * stride;
      cluster /= counts[axis];
      stride *= counts[axis] * sizes[axis];
    }
    return block;
  }
};

class LaunchProfiler {
public:
  LaunchProfiler(Sampler &sampler, const ProfileOptions &options,
                 const Target &target, size_t index, const BoundStep &step,
                 Clusters clusters)
      : sampler(sampler), options(options), target(target), index(index),
        step(step), clusters(clusters), seed(mixBits(options.seed, index)),
        data(step, seed) {}

  /// `profile` comes with its kernel's name and its operand bytes.
  Status run(const plan::Bindings &bindings, LaunchProfile &profile) {
    Result<DirectSum> direct =
        DirectSum::create(step, data, bindings, sampler.scalars());
    EINSUM_TRY(direct.status());
    std::vector<BlockRun> runs;
    double spent = 0;
    for (uint64_t cluster : chooseClusters()) {
      if (options.blocks == 0 && runs.size() >= 3 && spent > samplingBudget)
        break;
      uint64_t block = clusters.firstBlockOf(cluster);
      Comparison comparison;
      Result<BlockRun> result =
          sampler.run(index, step, data, {&block, 1}, comparison);
      EINSUM_TRY(result.status());
      compare(*direct, result->written, comparison);
      if (!comparison.passed())
        comparison.locate(profile.kernel + ", block " + std::to_string(block) +
                          ": ");
      profile.comparison.merge(comparison);
      spent += static_cast<double>(result->counters.thread_instructions);
      runs.push_back(std::move(*result));
    }
    scale(runs, profile);
    EINSUM_TRY(estimateTraffic(runs.front(), profile));
    completeModel(profile, step, target);
    return {};
  }

private:
  /// The first, the last, and distinct random ones between them.
  std::vector<uint64_t> chooseClusters() const {
    uint64_t total = clusters.total();
    uint64_t wanted =
        std::min<uint64_t>(total, options.blocks ? options.blocks : 16);
    std::vector<uint64_t> chosen = {0, total - 1};
    if (wanted > 2) {
      // A step that is coprime to the count visits each of them once.
      uint64_t count = total - 2, place = seed % count;
      auto stride = static_cast<uint64_t>(0.618 * static_cast<double>(count));
      while (std::gcd(stride, count) != 1)
        ++stride;
      for (; chosen.size() < wanted; place = (place + stride) % count)
        chosen.push_back(place + 1);
    }
    chosen.resize(wanted);
    return chosen;
  }

  /// Takes the two corners first and the rest in a random order, as the budget
  /// may not reach them all.
  void compare(DirectSum &direct, std::vector<Written> &written,
               Comparison &comparison) const {
    if (written.size() > 2)
      std::swap(written[1], written.back());
    for (size_t i = 2; i + 1 < written.size(); ++i)
      std::swap(written[i],
                written[i + mixBits(seed, i) % (written.size() - i)]);
    direct.setBudget(termsPerBlock);
    Shape position(step.extents.size());
    for (const Written &element : written) {
      const BoundOperand &output = step.outputs[element.output];
      output.locate(element.byte, position);
      std::optional<Number> expected = direct.expect(position, element.output);
      if (expected &&
          !comparison.add(loadNumber(element.value.data(), output.type),
                          *expected, output.type))
        comparison.locate("element " +
                          std::to_string((element.byte - output.offset) /
                                         output.elementBytes) +
                          " of " + sampler.nameOf(output.buffer) +
                          ", at loop position " + indexToString(position) +
                          ",");
    }
  }

  /// The last block is often a corner, so it stands for itself alone.
  void scale(const std::vector<BlockRun> &runs, LaunchProfile &profile) const {
    einsum_sim_counters &total = profile.counters;
    total = runs.front().counters;
    total.blocks_run = total.warnings = 0;
    accumulate(total, runs.front().counters, -1);
    size_t alone = runs.size() > 1;
    double typical = static_cast<double>(clusters.total() - alone) /
                     static_cast<double>(runs.size() - alone);
    double written = 0;
    einsum_sim_counters sampled = {};
    for (size_t i = 0; i < runs.size(); ++i) {
      double weight = i == 1 ? 1 : typical;
      accumulate(i == 1 ? total : sampled, runs[i].counters, 1);
      written += weight * static_cast<double>(runs[i].written.size());
      total.blocks_run += runs[i].counters.blocks_run;
      total.warnings += runs[i].counters.warnings;
    }
    accumulate(total, sampled, typical);

    double outputs =
        step.outputCount() * static_cast<double>(step.outputs.size());
    if (written + 0.5 < outputs &&
        (runs.size() == clusters.total() || written == 0)) {
      profile.comparison.fail(
          profile.kernel + " writes " + std::to_string(std::llround(written)) +
          " of " + std::to_string(std::llround(outputs)) + " elements");
      return;
    }
    // The number of outputs is known, which corrects the sample's stores.
    for (uint64_t *bytes : {&total.store_bytes_used, &total.store_bytes_moved,
                            &total.store_bytes_total})
      *bytes = std::llround(static_cast<double>(*bytes) * outputs /
                            std::max(written, 1.0));
  }

  /// Where one block alone suggests that a large input is read repeatedly, runs
  /// the first wave to see how much of it the blocks share.
  Status estimateTraffic(const BlockRun &first, LaunchProfile &profile) {
    double once = modelTraffic(step, {}, target);
    profile.dramBytes = modelTraffic(step, first.written, target);
    if (!options.modelTraffic ||
        arithmeticSeconds(step, target) > once / target.dramBytesPerSecond) {
      profile.dramBytes = once;
      return {};
    }
    if (profile.dramBytes <= 1.02 * once)
      return {};
    auto affordable = static_cast<uint64_t>(
        trafficBudget /
        static_cast<double>(first.counters.thread_instructions + 1));
    std::vector<uint64_t> blocks(
        std::min({clusters.total(), std::max<uint64_t>(affordable, 4),
                  target.multiprocessors / first.counters.blocks_run}));
    for (size_t i = 0; i < blocks.size(); ++i)
      blocks[i] = clusters.firstBlockOf(i);
    Result<BlockRun> wave =
        sampler.run(index, step, data, blocks, profile.comparison);
    EINSUM_TRY(wave.status());
    profile.dramBytes = modelTraffic(step, wave->written, target);
    return {};
  }

  Sampler &sampler;
  const ProfileOptions &options;
  const Target &target;
  size_t index;
  const BoundStep &step;
  Clusters clusters;
  uint64_t seed;
  SyntheticData data;
};

void addTo(Figures &totals, const LaunchProfile &launch, double repeats) {
  accumulate(totals.counters, launch.counters, repeats);
  totals.counters.blocks_run += launch.counters.blocks_run;
  totals.counters.warnings += launch.counters.warnings;
  totals.flopsUseful += repeats * launch.flopsUseful;
  totals.flopsIssued += repeats * launch.flopsIssued;
  totals.dramBytes += repeats * launch.dramBytes;
  totals.operandBytes += repeats * launch.operandBytes;
  totals.floorSeconds += repeats * launch.floorSeconds;
  double seconds = repeats * launch.rooflineSeconds;
  totals.rooflineSeconds += seconds;
  if (seconds > 0)
    totals.busy +=
        (launch.busy - totals.busy) * seconds / totals.rooflineSeconds;
  totals.comparison.merge(launch.comparison);
}

double repeatsOf(const plan::Function &function, const plan::Variant &variant,
                 size_t launch) {
  return launch >= variant.loopBegin && launch < variant.loopEnd
             ? static_cast<double>(function.sliceCount)
             : 1;
}

} // namespace

Number defaultScalar(size_t index, ElementType type) {
  bool even = index % 2 == 0;
  if (isIntegral(type))
    return {.integer = wrapTo(even ? 3 : 5, type)};
  return {{even ? 1.5 : -0.5, plan::isComplex(type) ? 0.25 : 0}};
}

Result<Profile> profile(const runtime::Executable &executable,
                        const Simulator &simulator,
                        const ProfileOptions &options) {
  const runtime::DeviceProperties &device = simulator.device->properties();
  llvm::ArrayRef<Target> targets = allTargets();
  const Target *target =
      std::ranges::find(targets, device.architecture, &Target::capability);
  if (target == targets.end())
    return refuse("there is no model of " + device.name);

  Sampler sampler(executable, simulator);
  Result<size_t> chosen = sampler.prepare(options);
  EINSUM_TRY(chosen.status());
  const plan::Function &function = executable.function();
  const plan::Variant &variant = function.variants[*chosen];
  plan::Bindings bindings = {options.symbols, device.multiprocessors};

  Profile result;
  result.variant = *chosen;
  std::optional<BoundStep> previous;
  for (size_t index = 0; index < variant.launches.size(); ++index) {
    const plan::Launch &launch = variant.launches[index];
    Result<BoundStep> step =
        BoundStep::bind(launch, function.signature, bindings);
    EINSUM_TRY(step.status());
    Clusters clusters = {};
    for (size_t axis = 0; axis < 3; ++axis) {
      clusters.sizes[axis] = launch.cluster[axis];
      clusters.counts[axis] = launch.grid[axis].evaluate(bindings).value_or(0) /
                              launch.cluster[axis];
    }
    if (clusters.total() == 0) {
      if (step->outputCount() > 0)
        result.totals.comparison.fail(launch.kernel +
                                      " has outputs, but no blocks");
      continue;
    }

    LaunchProfile &figures = result.launches.emplace_back();
    figures.kernel = launch.kernel;
    figures.schedule = step->step.schedule;
    figures.operandBytes =
        countOperandBytes(*step, previous ? &*previous : nullptr,
                          function.signature.tensors.size());
    EINSUM_TRY(LaunchProfiler(sampler, options, *target, index, *step, clusters)
                   .run(bindings, figures));
    addTo(result.totals, figures, repeatsOf(function, variant, index));
    previous = std::move(*step);
  }
  return result;
}

static Result<double> sumOverSteps(const plan::Function &function,
                                   std::span<const int64_t> symbols,
                                   double (*measure)(const BoundStep &)) {
  const plan::Variant &variant = function.variants.front();
  double sum = 0;
  for (size_t index = 0; index < variant.launches.size(); ++index) {
    Result<BoundStep> step =
        BoundStep::bind(variant.launches[index], function.signature, {symbols});
    EINSUM_TRY(step.status());
    sum += repeatsOf(function, variant, index) * measure(*step);
  }
  return sum;
}

Result<double> countWork(const plan::Function &function,
                         std::span<const int64_t> symbols) {
  return sumOverSteps(function, symbols, [](const BoundStep &step) {
    // An element that moves costs the simulator as much as many terms.
    double moved = step.outputCount();
    for (const BoundOperand &input : step.inputs)
      moved += elementCount(input.view.shape);
    return step.termCount() + 16 * moved;
  });
}

Result<double> countFlops(const plan::Function &function,
                          std::span<const int64_t> symbols) {
  return sumOverSteps(function, symbols,
                      [](const BoundStep &step) { return step.usefulFlops(); });
}

} // namespace einsum::check
