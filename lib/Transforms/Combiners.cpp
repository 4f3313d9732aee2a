#include "Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace einsum;
using tile::Combiner;

static std::optional<Combiner> getCombiner(Operation *op) {
  auto is = [](Combiner combiner) { return [=](auto) { return combiner; }; };
  return TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case<arith::AddFOp, arith::AddIOp, complex::AddOp>(is(Combiner::Add))
      .Case<arith::MulFOp, arith::MulIOp, complex::MulOp>(is(Combiner::Mul))
      .Case<arith::AndIOp>(is(Combiner::And))
      .Case<arith::OrIOp>(is(Combiner::Or))
      .Case<arith::MaximumFOp, arith::MaxSIOp>(is(Combiner::Max))
      .Case<arith::MinimumFOp, arith::MinSIOp>(is(Combiner::Min))
      .Case<arith::MaxUIOp>(is(Combiner::MaxUnsigned))
      .Case<arith::MinUIOp>(is(Combiner::MinUnsigned))
      .Case<arith::MaxNumFOp>(is(Combiner::MaxNumber))
      .Case<arith::MinNumFOp>(is(Combiner::MinNumber))
      .Default(std::nullopt);
}

std::optional<Accumulation> einsum::matchAccumulation(Value yielded,
                                                      Value accumulator) {
  Operation *op = yielded.getDefiningOp();
  if (!op || !yielded.hasOneUse() || !accumulator.hasOneUse() ||
      *accumulator.user_begin() != op)
    return std::nullopt;
  StringRef addFloats = arith::AddFOp::getOperationName();
  if (auto fma = dyn_cast<math::FmaOp>(op); fma && fma.getC() == accumulator)
    return Accumulation{Combiner::Add, addFloats, {fma.getA(), fma.getB()}};

  Accumulation result;
  if (isa<arith::SubFOp>(op) && op->getOperand(0) == accumulator)
    result = {Combiner::Add, addFloats, {}, /*subtracts=*/true};
  else if (std::optional<Combiner> combiner = getCombiner(op))
    result = {*combiner, op->getName().getStringRef()};
  else
    return std::nullopt;

  Value term = op->getOperand(op->getOperand(0) == accumulator ? 1 : 0);
  auto product = term.getDefiningOp<arith::MulFOp>();
  if (product && result.combiner == Combiner::Add)
    result.factors = {product.getLhs(), product.getRhs()};
  else
    result.factors = {term};
  return result;
}

static bool isIdentity(const APFloat &value, Combiner combiner) {
  switch (combiner) {
  case Combiner::Add:
    return value.isZero();
  case Combiner::Mul:
    return value.isExactlyValue(1);
  case Combiner::Max:
    return value.isNegInfinity();
  case Combiner::Min:
    return value.isPosInfinity();
  default:
    // Against maxnum, even an infinity changes a total that is NaN.
    return false;
  }
}

static bool isIdentity(const APInt &value, Combiner combiner) {
  switch (combiner) {
  case Combiner::Mul:
    return value.isOne();
  case Combiner::And:
  case Combiner::MinUnsigned:
    return value.isAllOnes();
  case Combiner::Max:
    return value.isMinSignedValue();
  case Combiner::Min:
    return value.isMaxSignedValue();
  default:
    return value.isZero();
  }
}

bool einsum::isIdentity(Value value, Combiner combiner) {
  Attribute constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return false;
  if (auto real = dyn_cast<FloatAttr>(constant))
    return ::isIdentity(real.getValue(), combiner);
  if (auto integer = dyn_cast<IntegerAttr>(constant))
    return ::isIdentity(integer.getValue(), combiner);
  auto parts = dyn_cast<ArrayAttr>(constant);
  return parts && cast<FloatAttr>(parts[1]).getValue().isZero() &&
         ::isIdentity(cast<FloatAttr>(parts[0]).getValue(), combiner);
}

Value einsum::createConstant(OpBuilder &b, Location loc, Type type,
                             Attribute value) {
  if (auto parts = dyn_cast<ArrayAttr>(value))
    return complex::ConstantOp::create(b, loc, type, parts);
  if (auto integer = dyn_cast<IntegerAttr>(value))
    value = b.getIntegerAttr(type, integer.getValue());
  return arith::ConstantOp::create(b, loc, cast<TypedAttr>(value));
}

Value einsum::createZero(OpBuilder &b, Location loc, Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  Attribute zero = b.getZeroAttr(complex ? complex.getElementType() : type);
  return createConstant(b, loc, type,
                        complex ? b.getArrayAttr({zero, zero}) : zero);
}

Value einsum::createAdd(OpBuilder &b, Location loc, Value lhs, Value rhs) {
  Type type = lhs.getType();
  if (isa<ComplexType>(type))
    return complex::AddOp::create(b, loc, lhs, rhs);
  if (isa<FloatType>(type))
    return arith::AddFOp::create(b, loc, lhs, rhs);
  if (type.isInteger(1))
    return arith::OrIOp::create(b, loc, lhs, rhs);
  return arith::AddIOp::create(b, loc, lhs, rhs);
}
