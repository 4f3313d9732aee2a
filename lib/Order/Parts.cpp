#include "Limits.h"

using namespace einsum::order;

/// A part that is a multiple of this leaves no tile or vector of a kernel
/// partly empty.
static constexpr uint64_t longestTile = 128;
/// The most steps for which other labels are tried in place of a sliced one.
static constexpr size_t maxStepsToExchange = 16;

double einsum::order::priceLoops(const Order &order, const Options &options) {
  // Of two nests that are about as fast, the shallower has simpler kernels.
  constexpr double perLoop = 0.015, perBitOfSlices = 1e-6;
  auto log2Of = [](const BigCount &count) {
    return portableLog2(std::min(count.toDouble(), 0x1p1000));
  };
  double price = options.objective == Objective::Time
                     ? portableLog2(std::min(order.modelledSeconds, 0x1p1000))
                     : log2Of(order.cost);
  return price + (perLoop * static_cast<double>(order.sliced.size())) +
         (perBitOfSlices * log2Of(order.slices));
}

static Order rescore(const Network &network, const Order &order,
                     Extents extents, const Options &options) {
  Sequence sequence;
  for (const Step &step : order.steps)
    sequence.push_back(step.operands);
  return scoreSequence(network, sequence, std::move(extents), options);
}

/// A power of two that parts of about `length` are multiples of.
static uint64_t getGranule(uint64_t length) {
  return length < 8 ? 1 : std::min(longestTile, std::bit_floor(length / 2));
}

/// The length, at most `longest`, of the parts to cut `extent` into. It is the
/// shortest that takes no more trips, so that the last is not much shorter.
static uint64_t roundPart(uint64_t extent, uint64_t longest) {
  if (longest >= extent)
    return extent;
  // A short part fills no tile anyway, and equal parts keep extents static.
  uint64_t trips = divideUp(extent, longest);
  if (longest < 32 && extent % trips == 0)
    return extent / trips;
  uint64_t granule = getGranule(longest);
  trips = divideUp(extent, longest - (longest % granule));
  return divideUp(divideUp(extent, trips), granule) * granule;
}

/// The steps of `order` with `extents`, except that `label` has the longest
/// parts that fit, if any do.
static std::optional<Order> fitLabel(const Network &network, const Order &order,
                                     Extents extents, Label label,
                                     const Options &options) {
  auto tryLength = [&](uint64_t length) -> std::optional<Order> {
    extents[label] = length;
    Order tried = rescore(network, order, extents, options);
    return fits(tried, options) ? std::optional(tried) : std::nullopt;
  };
  uint64_t extent = network.sizes[label];
  if (std::optional<Order> whole = tryLength(extent))
    return whole;
  std::optional<Order> single = tryLength(1);
  uint64_t low = 1, high = extent;
  while (single && high - low > 1) {
    uint64_t middle = low + ((high - low) / 2);
    (tryLength(middle) ? low : high) = middle;
  }
  return low == 1 ? single : tryLength(roundPart(extent, low));
}

static bool mayCut(const Order &order, Label label, const Options &options) {
  return options.allowSlicing && order.extents[label] > 1 &&
         std::ranges::count(options.unsliceable, label) == 0;
}

/// Returns whether it paid to give a sliced label longer parts, or none, and to
/// cut a label of the largest intermediate instead.
static bool exchangeLabels(const Network &network, Order &order,
                           const Options &options) {
  Labels others =
      std::ranges::max_element(order.steps.begin(), order.steps.end() - 1, {},
                               &Step::size)
          ->labels;
  std::erase_if(others,
                [&](Label label) { return !mayCut(order, label, options); });
  Order start = order;
  for (Label label : start.sliced) {
    uint64_t extent = network.sizes[label];
    Extents extents = start.extents;
    for (uint64_t length : {extent, roundPart(extent, 2 * extents[label])}) {
      extents[label] = length;
      for (Label other : others) {
        std::optional<Order> next =
            other == label ? std::nullopt
                           : fitLabel(network, start, extents, other, options);
        if (next &&
            priceLoops(*next, options) < priceLoops(order, options) - tolerance)
          order = std::move(*next);
      }
    }
  }
  return order.extents != start.extents;
}

Order einsum::order::lengthenParts(const Network &network, Order order,
                                   const Options &options) {
  constexpr unsigned maxExchanges = 8;
  for (unsigned round = 0;; ++round) {
    for (Label label : Labels(order.sliced))
      order = fitLabel(network, order, order.extents, label, options)
                  .value_or(order);
    if (round == maxExchanges || order.steps.size() > maxStepsToExchange ||
        !exchangeLabels(network, order, options))
      return order;
  }
}

/// The length of parts that cut `extent` into at least `count` about equal
/// ones: a multiple of as high a power of two as leaves them so.
static uint64_t divideEvenly(uint64_t extent, uint64_t count) {
  uint64_t even = divideUp(extent, count);
  for (uint64_t granule = longestTile; granule > 0; granule /= 2) {
    uint64_t length = divideUp(even, granule) * granule;
    if (length - even <= even / 16 && divideUp(extent, length) >= count)
      return length;
  }
  return std::max<uint64_t>(1, extent / count);
}

/// The labels that may be cut of the costliest step that has any. Any other
/// label would leave each GPU all of that step.
static Labels findCostlyLabels(const Network &network, const Order &order,
                               const Options &options) {
  size_t inputs = network.inputs.size();
  Labels best;
  BigCount highest;
  for (const Step &step : order.steps) {
    if (step.cost <= highest)
      continue;
    Labels labels;
    for (Node node : step.operands)
      for (Label label : node < inputs ? network.inputs[node]
                                       : order.steps[node - inputs].labels)
        if (mayCut(order, label, options))
          labels.push_back(label);
    if (labels.empty())
      continue;
    best = sortLabels(std::move(labels));
    highest = step.cost;
  }
  return best;
}

Order einsum::order::addSlices(const Network &network, Order order,
                               const Options &options) {
  uint64_t wanted =
      std::min(options.loops.value_or(Loops()).minSlices, maxSlices / 4);
  bool optimal = order.optimal;
  while (order.slices < wanted) {
    uint64_t factor = divideUp(wanted, order.slices.toUint64().value_or(1));
    std::optional<Order> best;
    std::pair<bool, double> lowest;
    for (Label label : findCostlyLabels(network, order, options)) {
      uint64_t extent = network.sizes[label];
      Extents extents = order.extents;
      extents[label] =
          divideEvenly(extent, divideUp(extent, extents[label]) * factor);
      Order next = rescore(network, order, std::move(extents), options);
      // The busiest GPU's share of the slices.
      uint64_t slices = next.slices.toUint64().value_or(maxSlices);
      double share = static_cast<double>(divideUp(slices, wanted)) /
                     static_cast<double>(slices);
      std::pair price(!fits(next, options),
                      priceLoops(next, options) + portableLog2(share));
      if (!best || price < lowest) {
        best = std::move(next);
        lowest = price;
      }
    }
    if (!best)
      break;
    order = std::move(*best);
  }
  order.optimal = optimal;
  return order;
}
