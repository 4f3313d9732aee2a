#include "BoundStep.h"

#include <algorithm>
#include <cmath>

namespace einsum::check {

double BoundOperand::distinctBytes() const {
  return std::min(elementCount(view.shape) * static_cast<double>(elementBytes),
                  static_cast<double>(endByte() - beginByte()));
}

bool BoundOperand::locate(int64_t byte, Shape &position) const {
  return byte >= beginByte() && byte < endByte() &&
         (byte - offset) % elementBytes == 0 &&
         locate(0, (byte - beginByte()) / elementBytes, position);
}

bool BoundOperand::locate(size_t depth, int64_t rest, Shape &position) const {
  if (depth == nesting.size())
    return rest == 0;
  unsigned loop = nesting[depth];
  int64_t stride = std::abs(view.strides[loop]), last = view.shape[loop] - 1;
  // Only loops that interleave in memory give more than one candidate.
  for (int64_t steps = std::min(last, rest / stride);
       steps >= 0 && rest - steps * stride <= reach[depth + 1]; --steps) {
    position[loop] = view.strides[loop] < 0 ? last - steps : steps;
    if (locate(depth + 1, rest - steps * stride, position))
      return true;
  }
  return false;
}

Result<BoundStep> BoundStep::bind(const plan::Launch &launch,
                                  const plan::Signature &signature,
                                  const plan::Bindings &bindings) {
  Result<plan::Step> decoded = plan::decodeStep(launch.step, signature);
  if (!decoded.ok())
    return decoded.status();
  std::optional<BoundStep> bound =
      bind(std::move(*decoded), signature.tensors.size(), bindings);
  if (!bound)
    return plan::makeError(EINSUM_ERROR_OVERFLOW, "a size of %s overflows",
                           launch.kernel.c_str());
  return std::move(*bound);
}

std::optional<BoundStep> BoundStep::bind(plan::Step step, unsigned workspace,
                                         const plan::Bindings &bindings) {
  BoundStep bound;
  bound.step = std::move(step);
  for (const plan::Step &feeder : bound.step.feeder) {
    std::optional<BoundStep> before = bind(feeder, workspace, bindings);
    if (!before)
      return std::nullopt;
    bound.feeder.push_back(std::move(*before));
  }
  bool overflowed = false;
  auto valueOf = [&](const plan::Expr &expr) {
    std::optional<int64_t> value = expr.evaluate(bindings);
    overflowed |= !value;
    return value.value_or(0);
  };
  for (const plan::Step::Loop &loop : bound.step.loops)
    bound.extents.push_back(valueOf(loop.extent));
  if (bound.step.window)
    bound.chunk = valueOf(bound.step.window->chunk);

  auto bindOperand = [&](const plan::Step::Operand &described) {
    BoundOperand operand;
    operand.buffer = described.address.tensor.value_or(workspace);
    operand.offset = valueOf(described.address.offset);
    operand.type = described.type;
    operand.elementBytes = plan::elementSize(described.type);
    View &view = operand.view;
    for (unsigned loop = 0; loop < bound.extents.size(); ++loop) {
      view.strides.push_back(valueOf(described.strides[loop]));
      view.shape.push_back(view.strides[loop] ? bound.extents[loop] : 1);
      if (view.shape[loop] > 1)
        operand.nesting.push_back(loop);
    }
    std::ranges::sort(operand.nesting, {}, [&](unsigned loop) {
      return -std::abs(view.strides[loop]);
    });
    operand.reach.resize(operand.nesting.size() + 1);
    for (size_t depth = operand.nesting.size(); depth-- > 0;) {
      unsigned loop = operand.nesting[depth];
      operand.reach[depth] =
          operand.reach[depth + 1] +
          (view.shape[loop] - 1) * std::abs(view.strides[loop]);
    }
    return operand;
  };
  for (const plan::Step::Operand &input : bound.step.inputs)
    bound.inputs.push_back(bindOperand(input));
  for (const plan::Step::Operand &output : bound.step.outputs)
    bound.outputs.push_back(bindOperand(output));
  if (overflowed)
    return std::nullopt;
  return bound;
}

std::vector<BoundStep::Source> BoundStep::sources() const {
  std::vector<Source> all;
  for (const BoundStep &before : feeder)
    for (const Source &source : before.sources()) {
      Source &own = all.emplace_back(Source{source.operand, {}});
      for (unsigned loop : source.loops)
        if (std::optional<unsigned> paired = step.fedLoops[loop])
          own.loops.push_back(*paired);
    }
  for (unsigned input = 0; input < inputs.size(); ++input)
    if (!isFed(input))
      all.push_back({&inputs[input], inputs[input].nesting});
  for (Source &source : all)
    std::erase_if(source.loops,
                  [&](unsigned loop) { return step.loops[loop].isReduction; });
  return all;
}

std::vector<const BoundStep *> BoundStep::chain() const {
  std::vector<const BoundStep *> steps = {this};
  while (!steps.back()->feeder.empty())
    steps.push_back(&steps.back()->feeder.front());
  return steps;
}

ElementType BoundStep::sumType() const {
  return hasTerm() ? step.term.ops[step.term.results[0]].type
                   : step.outputs.front().type;
}

static double countPoints(const BoundStep &bound, bool isReduction) {
  Shape shape;
  for (size_t loop = 0; loop < bound.extents.size(); ++loop)
    if (bound.step.loops[loop].isReduction == isReduction)
      shape.push_back(bound.extents[loop]);
  return elementCount(shape);
}

double BoundStep::outputCount() const { return countPoints(*this, false); }

double BoundStep::termCount() const {
  double parts =
      step.window ? static_cast<double>(extents[step.window->selector]) : 1;
  return outputCount() * countPoints(*this, true) / std::max(parts, 1.0);
}

double BoundStep::longestSum() const {
  double length = countPoints(*this, true);
  if (!step.window || length == 0)
    return length;
  double split = 1;
  for (unsigned loop : step.window->loops)
    split *= static_cast<double>(extents[loop]);
  return length / split * std::min(split, static_cast<double>(chunk));
}

int BoundStep::truncationsPerTerm() const {
  if (!hasTerm() || isIntegral(sumType()) || precisionOf(sumType()) != 24)
    return 0;
  const plan::ScalarOp &root = step.term.ops[step.term.results[0]];
  if (root.name != "arith.mulf" && root.name != "complex.mul")
    return 0;
  if (step.precision == plan::Step::Precision::TF32)
    return plan::isComplex(sumType()) ? 2 : 1;
  return std::ranges::all_of(root.operands, [&](unsigned place) {
    return step.term.ops[place].name == "arith.extf";
  });
}

double BoundStep::flopsPerTerm() const {
  double addition = plan::isComplex(sumType()) ? 2 : 1;
  return countFlops(step.term) + (longestSum() > 1 ? addition : 0);
}

double BoundStep::usefulFlops() const {
  return termCount() * flopsPerTerm() +
         outputCount() * countFlops(step.epilogue);
}

} // namespace einsum::check
