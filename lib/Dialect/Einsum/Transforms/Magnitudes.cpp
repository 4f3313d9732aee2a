#include "Magnitudes.h"

#include "llvm/ADT/STLExtras.h"

using namespace einsum;
using order::Label;

/// A product of fewer factors hardly leaves the range that each is in.
constexpr unsigned kManyFactors = 3;
/// How much longer the written order may take.
constexpr double kBearableLoss = 2;

std::vector<unsigned> einsum::pairScalars(llvm::ArrayRef<bool> isScalar) {
  std::vector<unsigned> scaled(isScalar.size());
  // Where each run of scalars or of tensors starts.
  std::vector<unsigned> runs;
  for (unsigned operand = 0; operand < isScalar.size(); ++operand) {
    if (operand == 0 || isScalar[operand] != isScalar[operand - 1])
      runs.push_back(operand);
    scaled[operand] = isScalar[operand] ? 0 : operand;
  }
  size_t count = runs.size();
  runs.push_back(isScalar.size());
  for (size_t run = 0; count > 1 && run < count; ++run) {
    if (!isScalar[runs[run]])
      continue;
    bool looksAhead = isScalar.front() && run + 1 < count;
    size_t other = looksAhead ? run + 1 : run - 1;
    size_t scalars = runs[run + 1] - runs[run];
    size_t tensors = runs[other + 1] - runs[other];
    // A lone scalar gets the nearest tensor.
    for (size_t i = 0; i < scalars; ++i)
      scaled[runs[run] + i] =
          runs[other] +
          (looksAhead ? i * tensors : ((i + 1) * tensors) - 1) / scalars;
  }
  return scaled;
}

static bool gathersFactors(const order::Network &network,
                           const order::Order &order) {
  struct Subtree {
    /// Sorted, and without those of extent 1.
    std::vector<Label> labels;
    /// Its lowest and highest operands, and how many it has.
    size_t first = 0, last = 0, operands = 1;
    /// How many tensors with these labels it multiplies element by element.
    unsigned factors = 1;
  };
  auto normalize = [&](std::vector<Label> labels) {
    std::erase_if(labels,
                  [&](Label label) { return network.sizes[label] == 1; });
    llvm::sort(labels);
    return labels;
  };
  std::vector<Subtree> trees;
  for (auto [operand, labels] : llvm::enumerate(network.inputs))
    trees.push_back({normalize(labels), operand, operand});
  for (const order::Step &step : order.steps) {
    const Subtree &a = trees[step.operands.front()];
    const Subtree &b = trees[step.operands.back()];
    Subtree joined{normalize(step.labels), std::min(a.first, b.first),
                   std::max(a.last, b.last), a.operands + b.operands};
    if (a.labels == b.labels)
      joined.factors = a.factors + b.factors;
    if (joined.factors >= kManyFactors &&
        joined.last - joined.first >= joined.operands)
      return true;
    if (joined.labels != a.labels)
      joined.factors = 1;
    trees.push_back(std::move(joined));
  }
  return false;
}

std::optional<order::Path>
einsum::findWrittenPath(const order::Network &network, const order::Path &found,
                        order::Options options) {
  options.memoryLimit.reset();
  options.loops.reset();
  order::Error error;
  std::optional<order::Order> best =
      order::followPath(network, found, options, error);
  if (!best || !gathersFactors(network, *best))
    return std::nullopt;
  // Each step's result goes to the end of the list.
  order::Path path = {{0, 1}};
  for (int64_t last = std::ssize(network.inputs) - 2; last > 0; --last)
    path.push_back({0, last});
  std::optional<order::Order> written =
      order::followPath(network, path, options, error);
  if (!written ||
      !(written->modelledSeconds <= kBearableLoss * best->modelledSeconds))
    return std::nullopt;
  return path;
}
