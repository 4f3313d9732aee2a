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
  Fitter(const Network &network, order::Options options, SlicingOptions slicing,
         order::Error &error)
      : network(network), options(std::move(options)), slicing(slicing),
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
    std::vector<bool> isWhole(
        network.sizes.size(),
        !options.allowSlicing ||
            (!options.memoryLimit && slicing.minSlices <= 1));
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
        while (options.allowSlicing &&
               found->slices.toDouble() < slicing.minSlices &&
               cutOnceMore(*found))
          continue;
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

  const std::vector<Label> &getLabels(const Order &order, size_t tensor) const {
    size_t inputs = factored.inputs.size();
    return tensor < inputs ? factored.inputs[tensor]
                           : order.steps[tensor - inputs].labels;
  }

  /// The product of the extents of `labels` in one slice.
  double getVolume(const Order &order, llvm::ArrayRef<Label> labels) const {
    double volume = 1;
    for (Label label : labels)
      if (!llvm::is_contained(order.sliced, label))
        volume *= static_cast<double>(factored.sizes[label]);
    return volume;
  }

  /// Slices the factor that leaves each GPU the least work.
  /// The order's costs and sizes are left as they were.
  bool cutOnceMore(Order &order) const {
    // The cost of the steps that have each factor.
    std::vector<double> covered(factored.sizes.size());
    std::vector<std::vector<Label>> stepLabels;
    double total = 0;
    for (const order::Step &step : order.steps) {
      std::vector<Label> &labels = stepLabels.emplace_back();
      for (uint32_t operand : step.operands)
        llvm::append_range(labels, getLabels(order, operand));
      llvm::sort(labels);
      labels.erase(llvm::unique(labels), labels.end());
      double cost = getVolume(order, labels);
      total += cost;
      for (Label label : labels)
        covered[label] += cost;
    }
    double wanted = slicing.minSlices / order.slices.toDouble();
    double launches = static_cast<double>(order.steps.size()) *
                      options.machine.launchSeconds *
                      options.machine.flopsPerSecond / 2;
    std::optional<std::pair<double, Label>> best;
    for (auto [label, size] : llvm::enumerate(factored.sizes)) {
      if (size < 2 || llvm::is_contained(order.sliced, label) ||
          llvm::is_contained(options.unsliceable, label))
        continue;
      auto parts = static_cast<double>(size);
      double work = covered[label] + (parts * (total - covered[label]));
      // What a GPU's share of the slices then takes, launches included.
      double price = (work + (parts * launches)) / std::min(parts, wanted);
      if (!best || price < best->first)
        best = {price, label};
    }
    if (!best)
      return false;
    order.sliced.push_back(best->second);
    order.slices *= factored.sizes[best->second];
    size_t inputs = factored.inputs.size();
    for (auto [step, labels] : llvm::zip_equal(order.steps, stepLabels))
      step.dependsOnSlice |=
          llvm::is_contained(labels, best->second) ||
          llvm::any_of(step.operands, [&](uint32_t operand) {
            return operand >= inputs &&
                   order.steps[operand - inputs].dependsOnSlice;
          });
    return true;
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
                 : align(getVolume(found, step.labels) * options.itemSize);
    };
    for (bool inLoop : {false, true}) {
      if (inLoop)
        live +=
            align(cutsSum ? slicing.totalBytesIfSumIsCut : slicing.totalBytes);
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
  SlicingOptions slicing;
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
                                                   SlicingOptions slicing,
                                                   order::Error &error) {
  return Fitter(network, std::move(options), slicing, error).run(path);
}
