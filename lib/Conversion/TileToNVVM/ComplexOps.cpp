#include "ComplexOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using arith::CmpFPredicate;

namespace {
/// Builds real ops on the two parts of a complex op's operand, a + bi.
struct Parts {
  Parts(Operation *op, PatternRewriter &rewriter)
      : rewriter(rewriter), loc(op->getLoc()),
        a(make<complex::ReOp>(op->getOperand(0))),
        b(make<complex::ImOp>(op->getOperand(0))) {}

  template <typename Op, typename... Arguments>
  Value make(Arguments... arguments) const {
    return Op::create(rewriter, loc, arguments...);
  }
  Value constant(double value) const {
    return make<arith::ConstantOp>(
        TypedAttr(rewriter.getFloatAttr(a.getType(), value)));
  }
  Value equal(Value x, Value y) const {
    return make<arith::CmpFOp>(CmpFPredicate::OEQ, x, y);
  }

  PatternRewriter &rewriter;
  Location loc;
  Value a, b;
};
} // namespace

/// Upstream subtracts exponentials, so that sin(1 + 1e-20i) comes out real.
/// Here
///   sin(a + bi) = sin(a) cosh(b) + i cos(a) sinh(b), and
///   cos(a + bi) = cos(a) cosh(b) - i sin(a) sinh(b).
template <typename Op>
static LogicalResult expandTrigonometric(Op op, PatternRewriter &rewriter) {
  constexpr bool isSine = std::is_same_v<Op, complex::SinOp>;
  Parts z(op, rewriter);
  Value sinh = z.make<math::SinhOp>(z.b), cosh = z.make<math::CoshOp>(z.b);
  Value sin = z.make<math::SinOp>(z.a), cos = z.make<math::CosOp>(z.a);
  Value withSin = z.make<arith::MulFOp>(sin, isSine ? cosh : sinh);
  Value withCos = z.make<arith::MulFOp>(cos, isSine ? sinh : cosh);
  // The product with sin(0) is 0, even if its other factor has overflowed.
  withSin = z.make<arith::SelectOp>(z.equal(z.a, z.constant(0)), z.a, withSin);
  rewriter.replaceOpWithNewOp<complex::CreateOp>(
      op, op.getType(), isSine ? withSin : withCos,
      isSine ? withCos : z.make<arith::NegFOp>(withSin));
  return success();
}

/// Upstream halves the angle, which gives the root of -3 a negative real part.
/// Here the larger part of the root is t = sqrt((|a| + |a + bi|) / 2), and the
/// smaller is |b| / 2t. The larger is the real part unless a is negative.
static LogicalResult expandRoot(complex::SqrtOp op, PatternRewriter &rewriter) {
  Parts z(op, rewriter);
  Value half = z.constant(0.5), size = z.make<math::AbsFOp>(z.b);
  Value modulus = z.make<complex::AbsOp>(op.getComplex());
  Value halfReal = z.make<arith::MulFOp>(z.make<math::AbsFOp>(z.a), half);
  Value larger =
      z.make<math::SqrtOp>(z.make<math::FmaOp>(modulus, half, halfReal));
  Value twice = z.make<arith::AddFOp>(larger, larger);
  Value quotient = z.make<arith::DivFOp>(size, twice);
  // That is NaN where t and |b| are both zero or both infinite.
  Value isExtreme = z.equal(size, z.make<arith::MulFOp>(size, half));
  Value isUndefined = z.make<arith::AndIOp>(z.equal(size, twice), isExtreme);
  Value smaller = z.make<arith::SelectOp>(isUndefined, size, quotient);
  Value isNegative =
      z.make<arith::CmpFOp>(CmpFPredicate::OLT, z.a, z.constant(0));
  Value real = z.make<arith::SelectOp>(isNegative, smaller, larger);
  Value imaginary = z.make<math::CopySignOp>(
      z.make<arith::SelectOp>(isNegative, larger, smaller), z.b);
  rewriter.replaceOpWithNewOp<complex::CreateOp>(op, op.getType(), real,
                                                 imaginary);
  return success();
}

void einsum::tile::populateAccurateComplexPatterns(
    RewritePatternSet &patterns) {
  PatternBenefit benefit = 2;
  patterns.add(expandTrigonometric<complex::SinOp>, benefit);
  patterns.add(expandTrigonometric<complex::CosOp>, benefit);
  patterns.add(expandRoot, benefit);
}
