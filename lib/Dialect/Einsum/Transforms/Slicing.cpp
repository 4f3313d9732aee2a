// The search slices whole labels, which would leave a matrix product nothing
// but rows. So it is shown each label as the prime factors of its extent, and a
// label is cut into as many parts as the product of its sliced factors.

#include "Slicing.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace einsum;
using order::Label;
using order::Network;
using order::Order;

/// Slices are counted in 64 bits.
constexpr double kMaxSlices = 0x1p62;
/// A loop over slices leaves this share of the limit to the partial sums of
/// split-K, without which a last step with a small result runs in one block.
constexpr double kPartialSumShare = 1.0 / 64;
/// Larger factors of an extent are not looked for.
constexpr uint64_t kMaxTrialFactor = 1 << 16;

namespace {
class Fitter {
public:
  Fitter(const Network &network, order::Options options, TotalBytes total,
         order::Error &error)
      : network(network), options(std::move(options)), total(total),
        error(error) {
    factorLabels();
  }

  std::optional<SlicedOrder> run(const order::Path &path) {
    std::optional<SlicedOrder> best = search(path, options.memoryLimit);
    if (!best || !options.memoryLimit)
      return best;
    auto limit = static_cast<double>(*options.memoryLimit);
    auto getExcess = [&](const SlicedOrder &order) {
      return order.bytes -
             (limit * (order.slices > 1 ? 1 - kPartialSumShare : 1));
    };

    // The search counts neither hoisted steps nor the total, so the same tree
    // is sliced further until those fit too.
    SlicedOrder order = *best;
    for (bool fits = false;
         !fits && order.slices > 1 && getExcess(order) > 0;) {
      fits = order.bytes <= limit;
      double before = searchedBytes;
      double budget = std::max(before - getExcess(order), before / 2);
      std::optional<SlicedOrder> next = search(order.path, toCount(budget));
      if (!next)
        return std::nullopt;
      if (next->bytes < best->bytes)
        best = next;
      if (searchedBytes >= before)
        break;
      order = std::move(*next);
    }
    if (best->bytes <= limit || best->slices == 1)
      return best;

    // A large total can cost more than slicing saves.
    options.allowSlicing = false;
    std::optional<SlicedOrder> whole = search(path, options.memoryLimit);
    return whole && best->bytes < whole->bytes ? best : whole;
  }

private:
  static uint64_t toCount(double bytes) {
    return static_cast<uint64_t>(std::min(bytes, 0x1p63));
  }

  void factorLabels() {
    std::vector<bool> isWhole(network.sizes.size(),
                              !options.memoryLimit || !options.allowSlicing);
    for (Label label : std::exchange(options.unsliceable, {}))
      isWhole[label] = true;
    std::vector<std::vector<Label>> factors(network.sizes.size());
    for (auto [label, size] : llvm::enumerate(network.sizes)) {
      auto addFactor = [&](uint64_t factor) {
        factors[label].push_back(origins.size());
        origins.push_back(label);
        factored.sizes.push_back(factor);
      };
      uint64_t rest = size;
      for (uint64_t factor = 2; !isWhole[label] && factor <= kMaxTrialFactor &&
                                factor * factor <= rest;) {
        if (rest % factor != 0) {
          ++factor;
          continue;
        }
        addFactor(factor);
        rest /= factor;
      }
      addFactor(rest);
      if (isWhole[label])
        options.unsliceable.push_back(factors[label].back());
    }
    auto expand = [&](const std::vector<Label> &labels) {
      std::vector<Label> expanded;
      for (Label label : labels)
        llvm::append_range(expanded, factors[label]);
      return expanded;
    };
    for (const std::vector<Label> &input : network.inputs)
      factored.inputs.push_back(expand(input));
    factored.output = expand(network.output);
  }

  /// The best order within `budget`, or else within the least budget that has
  /// one whose slices can be counted.
  std::optional<SlicedOrder> search(order::Path path,
                                    std::optional<uint64_t> budget) {
    while (true) {
      order::Options budgeted = options;
      budgeted.memoryLimit = budget;
      std::optional<Order> found =
          path.empty() ? order::findOrder(factored, budgeted, error)
                       : order::followPath(factored, path, budgeted, error);
      if (!found) {
        std::optional<uint64_t> least = error.smallestLimit.toUint64();
        if (error.kind != order::Error::Kind::MemoryLimit || least <= budget)
          return std::nullopt;
        budget = least;
      } else if (found->slices.toDouble() <= kMaxSlices) {
        searchedBytes = found->workspaceBytes.toDouble();
        return convert(*found);
      } else if (*budget > UINT64_MAX / 4) {
        error.message = "the contraction needs more than 2^62 slices under any "
                        "memory limit";
        return std::nullopt;
      } else {
        path = std::move(found->path);
        budget = (2 * *budget) + 1;
      }
    }
  }

  SlicedOrder convert(const Order &found) const {
    SlicedOrder result{.path = found.path,
                       .parts = std::vector<uint64_t>(network.sizes.size(), 1),
                       .slices = found.slices.toDouble(),
                       .optimal = found.optimal};
    for (Label factor : found.sliced) {
      result.parts[origins[factor]] *= factored.sizes[factor];
      result.cutsSum |= !llvm::is_contained(factored.output, factor);
    }
    for (const order::Step &step : found.steps) {
      order::Step &own = result.steps.emplace_back();
      own.operands = step.operands;
      own.dependsOnSlice = step.dependsOnSlice;
      // The factors of a label are neighbours.
      for (Label factor : step.labels)
        if (own.labels.empty() || own.labels.back() != origins[factor])
          own.labels.push_back(origins[factor]);
    }
    result.bytes = found.sliced.empty() ? found.workspaceBytes.toDouble()
                                        : getPeakBytes(found, result.cutsSum);
    return result;
  }

  double align(double bytes) const {
    return std::ceil(bytes / options.alignment) * options.alignment;
  }

  double getPeakBytes(const Order &found, bool cutsSum) const {
    size_t inputs = network.inputs.size();
    double live = 0;
    double peak = 0;
    auto getBytes = [&](const order::Step &step) {
      return &step == &found.steps.back()
                 ? 0
                 : align(step.size.toDouble() * options.itemSize);
    };
    for (bool inLoop : {false, true}) {
      if (inLoop)
        live += align(cutsSum ? total.ifSumIsCut : total.otherwise);
      for (const order::Step &step : found.steps) {
        if (step.dependsOnSlice != inLoop)
          continue;
        live += getBytes(step);
        peak = std::max(peak, live);
        for (uint32_t operand : step.operands)
          if (operand >= inputs &&
              found.steps[operand - inputs].dependsOnSlice == inLoop)
            live -= getBytes(found.steps[operand - inputs]);
      }
    }
    return peak;
  }

  const Network &network;
  order::Options options;
  TotalBytes total;
  order::Error &error;
  Network factored;
  /// For each label of `factored`, the label that it is a factor of.
  std::vector<Label> origins;
  /// The workspace of the latest order, as the search counts it.
  double searchedBytes = 0;
};
} // namespace

std::optional<SlicedOrder> einsum::findSlicedOrder(const Network &network,
                                                   const order::Path &path,
                                                   order::Options options,
                                                   TotalBytes total,
                                                   order::Error &error) {
  return Fitter(network, std::move(options), total, error).run(path);
}
