#include "Score.h"

using namespace einsum::order;

namespace {

/// The list of remaining tensors that a path refers to. Since results go to its
/// end it stays sorted, and a Fenwick tree finds positions in it.
class Remaining {
public:
  Remaining(size_t inputs, size_t steps) : counts(inputs + steps + 1) {
    for (Node node = 0; node < inputs; ++node)
      add(node, 1);
  }

  void add(Node node, int change) {
    size += change;
    for (size_t i = node + 1; i < counts.size(); i += i & -i)
      counts[i] += change;
  }
  int64_t findPosition(Node node) const {
    int64_t position = 0;
    for (size_t i = node; i > 0; i &= i - 1)
      position += counts[i];
    return position;
  }
  Node findNode(int64_t position) const {
    size_t node = 0;
    for (size_t step = std::bit_floor(counts.size()); step; step /= 2)
      if (node + step < counts.size() && counts[node + step] <= position) {
        node += step;
        position -= counts[node];
      }
    return node;
  }

  int64_t size = 0;

private:
  std::vector<int64_t> counts;
};

} // namespace

Labels einsum::order::sortLabels(std::vector<Label> labels) {
  std::ranges::sort(labels);
  labels.erase(std::ranges::unique(labels).begin(), labels.end());
  return labels;
}

static BigCount multiply(const Labels &labels,
                         const std::vector<uint64_t> &extents) {
  BigCount product = 1;
  uint64_t pending = 1;
  for (Label label : labels) {
    uint64_t next = 0;
    if (__builtin_mul_overflow(pending, extents[label], &next)) {
      product *= pending;
      next = extents[label];
    }
    pending = next;
  }
  return product * pending;
}

BigCount einsum::order::getWorkspaceBytes(const BigCount &size,
                                          const Options &options) {
  BigCount bytes = size * options.itemSize;
  uint32_t rest = bytes % options.alignment;
  return rest ? bytes + (options.alignment - rest) : bytes;
}

static Path writePath(const Sequence &sequence, size_t inputs) {
  Path path;
  Remaining remaining(inputs, sequence.size());
  for (const std::vector<Node> &operands : sequence) {
    std::vector<int64_t> &positions = path.emplace_back();
    for (Node node : operands)
      positions.push_back(remaining.findPosition(node));
    for (Node node : operands)
      remaining.add(node, -1);
    remaining.add(inputs + path.size() - 1, 1);
  }
  return path;
}

std::optional<Sequence> einsum::order::readPath(const Path &path, size_t inputs,
                                                std::string &message) {
  Sequence sequence;
  Remaining remaining(inputs, path.size());
  auto fail = [&](const std::string &cause) {
    message =
        "step " + std::to_string(sequence.size()) + " of the path " + cause;
    return std::nullopt;
  };
  for (std::vector<int64_t> positions : path) {
    if (positions.empty())
      return fail("names no operand");
    std::ranges::sort(positions);
    if (auto twice = std::ranges::adjacent_find(positions);
        twice != positions.end())
      return fail("names operand " + std::to_string(*twice) + " twice");
    std::vector<Node> operands;
    for (int64_t position : positions) {
      if (position < 0 || position >= remaining.size)
        return fail("names operand " + std::to_string(position) +
                    ", but the operands that remain are 0 to " +
                    std::to_string(remaining.size - 1));
      operands.push_back(remaining.findNode(position));
    }
    for (Node node : operands)
      remaining.add(node, -1);
    remaining.add(inputs + sequence.size(), 1);
    sequence.push_back(std::move(operands));
  }
  if (remaining.size > 1) {
    message = "the path leaves " + std::to_string(remaining.size) +
              " operands, but must contract them all into one";
    return std::nullopt;
  }
  if (sequence.empty())
    sequence.push_back({0});
  return sequence;
}

Order einsum::order::scoreSequence(const Network &network,
                                   const Sequence &sequence,
                                   std::vector<Label> sliced,
                                   const Options &options) {
  Order order;
  size_t inputs = network.inputs.size();
  order.path = writePath(sequence, inputs);
  order.sliced = sortLabels(std::move(sliced));
  order.slices = multiply(order.sliced, network.sizes);
  std::vector<uint64_t> extents = network.sizes;
  for (Label label : order.sliced)
    extents[label] = 1;

  std::vector<Labels> leaves;
  std::vector<uint32_t> uses(extents.size());
  for (const std::vector<Label> &input : network.inputs)
    for (Label label : leaves.emplace_back(sortLabels(input)))
      ++uses[label];
  for (Label label : network.output)
    ++uses[label];

  BigCount live;
  const Machine &machine = options.machine;
  for (const std::vector<Node> &operands : sequence) {
    Step step;
    step.operands = operands;
    Labels all;
    BigCount moved, freed;
    for (Node node : operands) {
      const Step *source =
          node < inputs ? nullptr : &order.steps[node - inputs];
      const Labels &labels = source ? source->labels : leaves[node];
      if (operands.size() > 2) {
        all.insert(all.end(), labels.begin(), labels.end());
      } else {
        Labels merged(all.size() + labels.size());
        std::ranges::merge(all, labels, merged.begin());
        all = std::move(merged);
      }
      moved += source ? source->size : multiply(labels, extents);
      if (source)
        freed += getWorkspaceBytes(source->size, options);
      step.dependsOnSlice |=
          source ? source->dependsOnSlice
                 : std::ranges::any_of(labels, [&](Label label) {
                     return std::ranges::binary_search(order.sliced, label);
                   });
    }
    if (operands.size() > 2)
      std::ranges::sort(all);
    for (Label label : all)
      --uses[label];
    all.erase(std::ranges::unique(all).begin(), all.end());
    step.labels.reserve(all.size());
    for (Label label : all)
      if (uses[label]) {
        ++uses[label];
        step.labels.push_back(label);
      }
    step.cost = multiply(all, extents);
    step.size = multiply(step.labels, extents);

    if (order.steps.size() + 1 == sequence.size())
      step.labels = network.output;
    else
      live += getWorkspaceBytes(step.size, options);
    order.workspaceBytes = std::max(order.workspaceBytes, live);
    live -= freed;
    order.cost += step.cost;
    order.width = std::max(order.width, step.size);
    order.modelledSeconds +=
        machine.launchSeconds +
        std::max(2 * step.cost.toDouble() / machine.flopsPerSecond,
                 (moved + step.size).toDouble() * options.itemSize /
                     machine.bytesPerSecond);
    order.steps.push_back(std::move(step));
  }
  order.cost *= order.slices;
  order.modelledSeconds *= order.slices.toDouble();
  return order;
}

static Sequence toSequence(const Tree &tree) {
  Sequence sequence;
  for (auto [left, right] : tree)
    sequence.push_back({std::min(left, right), std::max(left, right)});
  if (sequence.empty())
    sequence.push_back({0});
  return sequence;
}

Sequence einsum::order::scheduleTree(const Network &network, const Tree &tree,
                                     const std::vector<Label> &sliced,
                                     const Options &options) {
  if (tree.size() < 2)
    return toSequence(tree);
  Order order = scoreSequence(network, toSequence(tree), sliced, options);
  size_t leaves = tree.size() + 1, root = 2 * tree.size();
  std::vector<BigCount> held(root + 1), peak(root + 1);
  Tree turned = tree;
  for (size_t node = leaves; node <= root; ++node) {
    auto &[a, b] = turned[node - leaves];
    // The operand that frees more when it is finished goes first.
    if (std::pair(peak[a] + held[b], b) < std::pair(peak[b] + held[a], a))
      std::swap(a, b);
    held[node] = getWorkspaceBytes(order.steps[node - leaves].size, options);
    peak[node] =
        std::max({peak[a], held[a] + peak[b], held[a] + held[b] + held[node]});
  }
  return toSequence(sortTree(turned, leaves, root));
}
