#include "Annealing.h"

#include <map>

using namespace einsum::order;

/// With more distinct extents than this, close ones share a weight.
static constexpr size_t maxWeights = 24;
static constexpr size_t maxLabels = 4096, maxLeaves = 16384;

bool einsum::order::fitsBitsets(const Problem &problem) {
  return problem.weights.size() <= maxLabels &&
         problem.leaves.size() <= maxLeaves;
}

Tables::Tables() {
  for (size_t i = 0; i + 1 < gaps; ++i)
    softPlus[i] = static_cast<int32_t>(
        toFixed(logSum(0, -toDouble(static_cast<Fixed>(i) << gapShift))));
  for (size_t i = 0; i < draws; ++i)
    exponential[i] = static_cast<int32_t>(
        toFixed(-portableLog2((static_cast<double>(i) + 0.5) / draws) *
                std::numbers::ln2));
}

const Tables &Tables::get() {
  static const Tables tables;
  return tables;
}

LabelSets::LabelSets(const Problem &problem, size_t count)
    : places(problem.weights.size()) {
  std::vector<bool> used(problem.weights.size());
  for (const Labels &leaf : problem.leaves)
    for (Label label : leaf)
      used[label] = true;
  std::map<Fixed, Labels> groups;
  for (int shift = 0; shift == 0 || groups.size() > maxWeights; ++shift) {
    groups.clear();
    for (Label label = 0; label < used.size(); ++label)
      if (used[label])
        groups[toFixed(problem.weights[label]) >> shift].push_back(label);
  }
  for (const auto &[key, labels] : groups) {
    for (size_t i = 0; i < labels.size(); ++i)
      places[labels[i]] = 64 * weights.size() + i;
    weights.insert(
        weights.end(), (labels.size() + 63) / 64,
        toFixed(problem.weigh(labels) / static_cast<double>(labels.size())));
  }
  blocks = std::max<size_t>(1, (weights.size() + blockWords - 1) / blockWords);
  weights.resize(blocks * blockWords);
  bits.resize(count * weights.size());
}
