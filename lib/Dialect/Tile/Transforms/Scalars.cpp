#include "Scalars.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

Value tile::cloneValue(ImplicitLocOpBuilder &builder, Value value, Block &block,
                       IRMapping &mapping) {
  DenseSet<Value> needed{value};
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(block))
    if (llvm::any_of(op.getResults(), [&](Value result) {
          return needed.contains(result) && !mapping.contains(result);
        })) {
      needed.insert_range(op.getOperands());
      ops.push_back(&op);
    }
  for (Operation *op : llvm::reverse(ops))
    builder.clone(*op, mapping);
  return mapping.lookupOrDefault(value);
}

/// Upstream's name for `combiner` on a real `type`.
static arith::AtomicRMWKind kindOf(Combiner combiner, Type type) {
  using Kind = arith::AtomicRMWKind;
  bool isFloat = isa<FloatType>(type);
  switch (combiner) {
  case Combiner::Add:
    return isFloat ? Kind::addf : Kind::addi;
  case Combiner::Mul:
    return isFloat ? Kind::mulf : Kind::muli;
  case Combiner::And:
    return Kind::andi;
  case Combiner::Or:
    return Kind::ori;
  case Combiner::Max:
    return isFloat ? Kind::maximumf : Kind::maxs;
  case Combiner::Min:
    return isFloat ? Kind::minimumf : Kind::mins;
  case Combiner::MaxUnsigned:
    return Kind::maxu;
  case Combiner::MinUnsigned:
    return Kind::minu;
  case Combiner::MaxNumber:
    return Kind::maxnumf;
  case Combiner::MinNumber:
    return Kind::minnumf;
  }
  llvm_unreachable("unknown combiner");
}

Value tile::buildIdentity(ImplicitLocOpBuilder &builder, Combiner combiner,
                          Type type) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Value real = buildIdentity(builder, combiner, complex.getElementType());
    Value zero =
        buildIdentity(builder, Combiner::Add, complex.getElementType());
    return complex::CreateOp::create(builder, type, real, zero);
  }
  return arith::getIdentityValue(kindOf(combiner, type), type, builder,
                                 builder.getLoc());
}

Value tile::buildCombine(ImplicitLocOpBuilder &builder, Combiner combiner,
                         Value lhs, Value rhs) {
  if (!isa<ComplexType>(lhs.getType()))
    return arith::getReductionOp(kindOf(combiner, lhs.getType()), builder,
                                 builder.getLoc(), lhs, rhs);
  if (combiner == Combiner::Add)
    return complex::AddOp::create(builder, lhs, rhs);
  return complex::MulOp::create(builder, lhs, rhs);
}

/// The real part, and the imaginary part or null.
static std::pair<Value, Value> partsOf(ImplicitLocOpBuilder &builder,
                                       Value value) {
  if (!isa<ComplexType>(value.getType()))
    return {value, nullptr};
  Value real = complex::ReOp::create(builder, value);
  return {real, complex::ImOp::create(builder, value)};
}

Value tile::buildAccumulate(ImplicitLocOpBuilder &builder, KernelOp op,
                            Value total, IRMapping &mapping) {
  Block &block = op.getTerm().front();
  Value term = block.getTerminator()->getOperand(0);
  Operation *root = term.getDefiningOp();
  if (op.getCombiner() != Combiner::Add ||
      !isa_and_nonnull<arith::MulFOp, complex::MulOp>(root))
    return buildCombine(builder, op.getCombiner(), total,
                        cloneValue(builder, term, block, mapping));

  auto factor = [&](unsigned side) {
    return partsOf(
        builder, cloneValue(builder, stripZeroImaginary(root->getOperand(side)),
                            block, mapping));
  };
  auto [lhsReal, lhsImaginary] = factor(0);
  auto [rhsReal, rhsImaginary] = factor(1);
  auto [real, imaginary] = partsOf(builder, total);
  auto addProduct = [&](Value &sum, Value lhs, Value rhs) {
    if (lhs && rhs)
      sum = math::FmaOp::create(builder, lhs, rhs, sum);
  };
  addProduct(real, lhsReal, rhsReal);
  addProduct(imaginary, lhsReal, rhsImaginary);
  addProduct(imaginary, lhsImaginary, rhsReal);
  if (lhsImaginary && rhsImaginary)
    addProduct(real, arith::NegFOp::create(builder, lhsImaginary),
               rhsImaginary);
  if (!imaginary)
    return real;
  return complex::CreateOp::create(builder, total.getType(), real, imaginary);
}
