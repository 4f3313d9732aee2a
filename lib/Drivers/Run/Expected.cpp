#include "Expected.h"

#include "einsum/Check/Evaluator.h"
#include "einsum/Check/Roundoff.h"

#include <algorithm>

namespace einsum::run {

static ElementType promoteIntegers(const std::vector<ElementType> &types) {
  int signedBits = 0, unsignedBits = 0;
  for (ElementType type : types) {
    int &bits = isUnsigned(type) ? unsignedBits : signedBits;
    bits = std::max(bits, precisionOf(type));
  }
  int bits = signedBits ? std::max(signedBits, 2 * unsignedBits) : unsignedBits;
  using enum ElementType;
  for (ElementType type : {Bool, I8, I16, I32, I64, U8, U16, U32, U64})
    if (precisionOf(type) == bits && isUnsigned(type) == (signedBits == 0))
      return type;
  return F64;
}

ElementType promote(const std::vector<ElementType> &types) {
  using enum ElementType;
  if (std::ranges::all_of(types, isIntegral))
    return promoteIntegers(types);
  int bits = 0;
  for (ElementType type : types)
    bits = std::max(bits, precisionOf(type));
  if (std::ranges::any_of(types, plan::isComplex))
    return bits > 24 ? C128 : C64;
  bool hasF16 = std::ranges::count(types, F16) > 0;
  if (bits > 11 || (hasF16 && std::ranges::count(types, BF16) > 0))
    return bits > 24 ? F64 : F32;
  return hasF16 ? F16 : BF16;
}

Number convertInexact(const Number &number, ElementType from, ElementType to) {
  if (from == to || number.error == 0)
    return convert(number, from, to);
  if (!isIntegral(from) && !isIntegral(to)) {
    Number result = number;
    if (!plan::isComplex(to))
      result.value.imag(0);
    return allowRounding(result, to);
  }
  auto moved = [&](double by) {
    return convert({number.value + by, number.integer}, from, to);
  };
  bool maybeZero =
      to == ElementType::Bool && std::abs(number.value) <= number.error;
  if (isIntegral(from) || maybeZero ||
      moved(-number.error).integer != moved(number.error).integer)
    return {.error = INFINITY};
  return moved(0);
}

Number scaleAndAdd(const Number &alpha, const Number &x, const Number &beta,
                   const Number &y, ElementType type) {
  std::pair names = {"arith.mulf", "arith.addf"};
  if (type == ElementType::Bool)
    names = {"arith.andi", "arith.ori"};
  else if (isIntegral(type))
    names = {"arith.muli", "arith.addi"};
  else if (plan::isComplex(type))
    names = {"complex.mul", "complex.add"};
  Operation multiply = *Operation::find(names.first, 2, type, type);
  Operation add = *Operation::find(names.second, 2, type, type);
  Number scaled = multiply(alpha, x, x);
  if (isIntegral(type) ? beta.integer == 0 : beta.value == 0.0)
    return scaled;
  return add(scaled, multiply(beta, y, y), y);
}

Field conjugated(Field field) {
  field.at = [at = std::move(field.at)](int64_t offset) {
    Number number = at(offset);
    number.value = std::conj(number.value);
    return number;
  };
  return field;
}

static Result<Contraction> describe(const EinsumSpec &spec,
                                    const Arguments &arguments) {
  std::vector<ElementType> types;
  std::vector<Shape> shapes;
  for (const OperandSpec &operand : spec.operands) {
    shapes.push_back(arguments.views[types.size()].shape);
    types.push_back(operand.type);
  }
  Result<Indexing> indexing = Indexing::parse(spec.subscripts, shapes);
  EINSUM_TRY(indexing.status());
  // The arithmetic is in the result's type, unless that is narrower.
  ElementType loaded = spec.computeType.value_or(promote(types));
  ElementType type = spec.resultType.value_or(loaded);
  if (promote({loaded, type}) != type)
    type = loaded;

  Contraction contraction = {
      .indexing = std::move(*indexing),
      .resultType = type,
      .precision = static_cast<plan::Step::Precision>(spec.precision)};
  for (size_t i = 0; i < types.size(); ++i) {
    Field field = Field::of(arguments.tensors[i], loaded);
    if (loaded != type)
      field.at = [at = field.at, loaded, type](int64_t offset) {
        return convert(at(offset), loaded, type);
      };
    contraction.operands.push_back(
        spec.operands[i].conjugate ? conjugated(field) : field);
  }
  return contraction;
}

Result<ExpectedResult> expectEinsum(const EinsumSpec &spec,
                                    const plan::Function &function,
                                    const Arguments &arguments, Effort effort) {
  Result<Contraction> contraction = describe(spec, arguments);
  EINSUM_TRY(contraction.status());
  Result<double> truncated = countTruncatedTerms(function, arguments.symbols);
  EINSUM_TRY(truncated.status());
  contraction->truncatedTerms = *truncated;
  ElementType type = contraction->resultType;
  const Array &old = arguments.tensors.back();
  ElementType stored = spec.resultType.value_or(type);
  if (old.type() != stored)
    return refuse(std::string("the result's type is ") +
                  plan::elementName(old.type()) + ", but should be " +
                  plan::elementName(stored));

  ExpectedResult expected = {
      contraction->indexing.outputShape(),
      contract(*contraction, effort.budget, effort.seed)};
  if (expected.shape != old.view().shape)
    return expected;
  expected.sample.forEach([&](const Shape &index, Number &value) {
    if (value.error > 0)
      value = allowRounding(value, type);
    ElementType held = type;
    if (spec.scaling != Scaling::None) {
      held = function.signature.scalars.front().type;
      value = scaleAndAdd(
          arguments.scalars.front(), convertInexact(value, type, held),
          spec.scaling == Scaling::AlphaBeta ? arguments.scalars[1] : Number(),
          convert(old.at(old.view().offsetOf(index)), stored, held), held);
    }
    value = convertInexact(value, held, stored);
  });
  return expected;
}

} // namespace einsum::run
