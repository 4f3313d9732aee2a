#include "DirectSum.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace einsum::check {

using Kind = plan::ScalarOp::Kind;

SyntheticData::SyntheticData(const BoundStep &step, uint64_t seed)
    : sources(step.sources()),
      isIntegralSum(std::ranges::all_of(
          step.chain(),
          [](const BoundStep *each) { return isIntegral(each->sumType()); })),
      seed(seed) {
  int narrowest = 53, sumBits = 53, factors = 0;
  double length = 1;
  for (const BoundStep *each : step.chain()) {
    const plan::Step &described = each->step;
    if (described.precision == plan::Step::Precision::TF32)
      narrowest = std::min(narrowest, 11);
    for (const auto *program : {&described.term, &described.epilogue})
      for (const plan::ScalarOp &op : program->ops) {
        bool inTerm = program == &described.term;
        if (!isIntegral(op.type) && (inTerm || op.kind == Kind::Load))
          narrowest = std::min(narrowest, precisionOf(op.type));
        factors += inTerm && op.kind == Kind::Load && !each->isFed(op.index);
      }
    length *= std::max(each->longestSum(), 1.0);
    sumBits = std::min(sumBits, precisionOf(each->sumType()));
  }
  factors = std::max(factors, 1);
  // One bit is kept back for the two products in each part of a complex one.
  int room = sumBits - 2 - std::ilogb(length);
  bits = std::clamp(room / factors, 1, narrowest);
  quantum = std::ldexp(1.0, -bits);
  // About half of all "or"s of "and"s are then true.
  density = std::pow(std::min(0.5, 0.7 / length), 1.0 / factors);
}

Number SyntheticData::at(unsigned buffer, int64_t byte,
                         ElementType type) const {
  auto fraction = [&](uint64_t random) {
    auto steps = static_cast<int64_t>(random >> (64 - bits)) + 1;
    return static_cast<double>(random & 1 ? -steps : steps) * quantum;
  };
  uint64_t random = mixBits(seed + buffer, byte);
  if (type == ElementType::Bool)
    return {.integer = static_cast<double>(random) * 0x1p-64 < density};
  if (isIntegral(type)) {
    // Small integers stay exact when they are converted.
    if (!isIntegralSum)
      random = static_cast<int64_t>(random % 15) - (isUnsigned(type) ? 0 : 7);
    return {.integer = wrapTo(random, type)};
  }
  return {{fraction(random),
           plan::isComplex(type) ? fraction(mixBits(random, byte)) : 0}};
}

void SyntheticData::fill(unsigned buffer, int64_t begin,
                         std::span<std::byte> out) const {
  std::memset(out.data(), 0xFF, out.size());
  int64_t end = begin + static_cast<int64_t>(out.size());
  for (const BoundStep::Source &source : sources) {
    const BoundOperand &input = *source.operand;
    if (input.buffer != buffer)
      continue;
    int64_t last = std::min(end, input.endByte());
    for (int64_t byte = std::max(begin, input.beginByte());
         byte + input.elementBytes <= last; byte += input.elementBytes)
      storeNumber(at(buffer, byte, input.type), input.type, &out[byte - begin]);
  }
}

Result<DirectSum> DirectSum::create(const BoundStep &step,
                                    const SyntheticData &data,
                                    const plan::Bindings &bindings,
                                    std::span<const Number> scalars) {
  DirectSum direct(step, data, scalars);
  Result<Evaluator> term = Evaluator::create(step.step.term, bindings);
  Result<Evaluator> epilogue = Evaluator::create(step.step.epilogue, bindings);
  EINSUM_TRY(term.status());
  EINSUM_TRY(epilogue.status());
  direct.term = std::move(*term);
  direct.epilogue = std::move(*epilogue);
  for (const BoundStep &before : step.feeder) {
    Result<DirectSum> feeder = create(before, data, bindings, scalars);
    EINSUM_TRY(feeder.status());
    direct.feeder = std::make_unique<DirectSum>(std::move(*feeder));
  }
  direct.epilogueInputs = direct.epilogue.indicesOf(Kind::Load);
  if (std::ranges::none_of(step.step.loops, &plan::Step::Loop::isReduction))
    return direct;
  Result<Reduction> reduction =
      Reduction::create(step.step.combiner, step.sumType(),
                        step.longestSum() * step.truncationsPerTerm());
  EINSUM_TRY(reduction.status());
  direct.reduction = *reduction;
  direct.findFactors();
  return direct;
}

/// The relative error with which the matrix instructions take this factor.
static double lossOf(const Number &factor, plan::Step::Precision precision) {
  using Precision = plan::Step::Precision;
  double larger =
      std::max(std::abs(factor.value.real()), std::abs(factor.value.imag()));
  if (precision == Precision::IEEE ||
      (factor.error == 0 && larger <= 0x1p11 * quantumOf(factor.value)))
    return 0;
  return precision == Precision::TF32 ? 0x1p-10 : 0x1p-20;
}

void DirectSum::findFactors() {
  const plan::Step &described = step.step;
  const plan::ScalarOp &root = described.term.ops[described.term.results[0]];
  if ((root.name != "arith.mulf" || described.combiner != "arith.addf") &&
      (root.name != "complex.mul" || described.combiner != "complex.add"))
    return;
  for (unsigned place : root.operands) {
    Factor factor = {place, term.slice(place), {}, {}};
    std::vector<unsigned> loops = factor.evaluator.indicesOf(Kind::LoopIndex);
    for (unsigned input : factor.evaluator.indicesOf(Kind::Load))
      std::ranges::copy(step.inputs[input].nesting, std::back_inserter(loops));
    if (described.window)
      loops.push_back(described.window->selector);
    for (unsigned loop = 0; loop < described.loops.size(); ++loop)
      if (!described.loops[loop].isReduction && std::ranges::count(loops, loop))
        factor.loops.push_back(loop);
    factors.push_back(std::move(factor));
  }
}

/// The feeder's result for this point of the step.
Number DirectSum::feed(const Shape &position) {
  constexpr size_t mostKept = 1 << 18;
  int64_t key = step.inputs[step.step.fedInput].view.offsetOf(position);
  if (auto found = fed.find(key); found != fed.end())
    return found->second;
  Shape own;
  for (std::optional<unsigned> loop : step.step.fedLoops)
    own.push_back(loop ? position[*loop] : 0);
  // The feeder's terms come out of this budget, which a sum may overdraw.
  feeder->budget = 1;
  Number value = feeder->expect(own, 0).value_or(Number());
  budget += feeder->budget - 1;
  if (fed.size() < mostKept)
    fed[key] = value;
  return value;
}

void DirectSum::load(const std::vector<unsigned> &inputs,
                     const Shape &position) {
  for (unsigned index : inputs) {
    if (step.isFed(index)) {
      loads[index] = feed(position);
      continue;
    }
    const BoundOperand &input = step.inputs[index];
    loads[index] = data.at(input.buffer,
                           input.offset + input.view.offsetOf(position) *
                                              input.elementBytes,
                           input.type);
  }
}

template <typename Visit>
void DirectSum::forEachTerm(Shape position, Evaluator &evaluator, Visit visit) {
  // With the window's loops slowest, its terms are one range of the count.
  std::vector<unsigned> split, loops;
  if (step.step.window)
    split = step.step.window->loops;
  int64_t inner = 1;
  for (unsigned loop = 0; loop < step.extents.size(); ++loop) {
    if (step.step.loops[loop].isReduction && !std::ranges::count(split, loop)) {
      loops.push_back(loop);
      inner *= step.extents[loop];
    }
  }
  int64_t begin = 0, end = inner;
  for (unsigned loop : split) {
    loops.push_back(loop);
    end *= step.extents[loop];
  }
  if (step.step.window) {
    begin = position[step.step.window->selector] * step.chunk * inner;
    end = std::min(end, begin + step.chunk * inner);
  }
  if (begin >= end)
    return;
  int64_t rest = begin;
  for (unsigned loop : loops) {
    position[loop] = rest % step.extents[loop];
    rest /= step.extents[loop];
  }

  std::vector<unsigned> inputs = evaluator.indicesOf(Kind::Load);
  Leaves leaves = {loads, scalars, position, {}};
  budget -= static_cast<double>(end - begin);
  for (int64_t i = begin; i < end; ++i) {
    load(inputs, position);
    evaluator.run(leaves);
    visit();
    for (unsigned loop : loops) {
      if (++position[loop] < step.extents[loop])
        break;
      position[loop] = 0;
    }
  }
}

const DirectSum::Row *DirectSum::findRow(Factor &factor, const Shape &position,
                                         bool mayCompute) {
  int64_t key = 0;
  for (unsigned loop : factor.loops)
    key = key * step.extents[loop] + position[loop];
  if (auto found = factor.rows.find(key); found != factor.rows.end())
    return &found->second;
  if (!mayCompute)
    return nullptr;
  Row &row = factor.rows[key];
  bool isComplex = plan::isComplex(step.sumType());
  forEachTerm(position, factor.evaluator, [&] {
    const Number &number = factor.evaluator[factor.place];
    row.real.push_back(number.value.real());
    if (isComplex)
      row.imaginary.push_back(number.value.imag());
    row.norm += std::norm(number.value);
    row.quantum = std::min(row.quantum, quantumOf(number.value));
    row.exact &= number.error == 0 && lossOf(number, step.step.precision) == 0;
  });
  row.norm = std::sqrt(row.norm);
  return &row;
}

static double dot(const std::vector<double> &a, const std::vector<double> &b) {
  // The callers' sums are exact, so their order does not matter.
#pragma clang fp reassociate(on)
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i)
    sum += a[i] * b[i];
  return sum;
}

std::optional<Number> DirectSum::sum(const Shape &position) {
  bool mayCompute = budget > 0;
  // Rows of a very long sum would take much memory and save nothing.
  if (!factors.empty() && step.longestSum() <= 1 << 21) {
    const Row *a = findRow(factors[0], position, mayCompute);
    const Row *b = findRow(factors[1], position, mayCompute);
    if (!a || !b)
      return std::nullopt;
    // By Cauchy and Schwarz, no partial sum exceeds the product of the norms.
    if (a->exact && b->exact &&
        a->norm * b->norm * unitRoundoff(step.sumType()) <
            a->quantum * b->quantum) {
      if (a->imaginary.empty())
        return Number{dot(a->real, b->real)};
      return Number{{dot(a->real, b->real) - dot(a->imaginary, b->imaginary),
                     dot(a->real, b->imaginary) + dot(a->imaginary, b->real)}};
    }
  }
  if (!mayCompute)
    return std::nullopt;
  unsigned place = step.step.term.results[0];
  if (!reduction) {
    forEachTerm(position, term, [] {});
    return term[place];
  }
  reduction->reset();
  forEachTerm(position, term, [&] {
    Number product = term[place];
    for (const Factor &factor : factors)
      if (double loss = lossOf(term[factor.place], step.step.precision))
        product.error += loss * std::abs(product.value);
    reduction->add(product);
  });
  return reduction->finish();
}

std::optional<Number> DirectSum::expect(const Shape &position, size_t output) {
  std::optional<Number> total = step.hasTerm() ? sum(position) : Number();
  if (!total || step.step.epilogue.results.empty())
    return total;
  load(epilogueInputs, position);
  epilogue.run({loads, scalars, position, *total});
  return epilogue[step.step.epilogue.results[output]];
}

} // namespace einsum::check
