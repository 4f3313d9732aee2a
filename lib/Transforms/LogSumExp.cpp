#include "LogSumExp.h"

#include "einsum/Dialect/Einsum/IR/Boundary.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace einsum;

using ValuePair = std::array<Value, 2>;

/// The operand of the `Op` that gives `value`. Null passes through.
template <typename Op>
static Value peel(Value value) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op ? op->getOperand(0) : Value();
}

template <typename Op>
static ValuePair peelPair(Value value) {
  auto op = value ? value.getDefiningOp<Op>() : nullptr;
  return op ? ValuePair{op->getOperand(0), op->getOperand(1)} : ValuePair();
}

static Value getOther(ValuePair pair, Value one) {
  if (pair[0] == one)
    return pair[1];
  return pair[1] == one ? pair[0] : Value();
}

/// Returns the term, or null.
static Value matchLogAddExp(Value yielded, Value running) {
  if (Value sum = peel<math::LogOp>(yielded)) {
    auto [left, right] = peelPair<arith::AddFOp>(sum);
    return getOther({peel<math::ExpOp>(left), peel<math::ExpOp>(right)},
                    running);
  }
  auto [larger, rest] = peelPair<arith::AddFOp>(yielded);
  if (peel<math::Log1pOp>(larger))
    std::swap(larger, rest);
  Value term = getOther(peelPair<arith::MaximumFOp>(larger), running);
  Value gap = peel<math::AbsFOp>(
      peel<arith::NegFOp>(peel<math::ExpOp>(peel<math::Log1pOp>(rest))));
  return getOther(peelPair<arith::SubFOp>(gap), running) == term ? term
                                                                 : Value();
}

namespace {
class Expander {
public:
  explicit Expander(linalg::LinalgOp op)
      : op(op), b(op.getLoc(), op), init(op.getDpsInits().front()),
        running(op.getRegionOutputArgs().front()) {}

  void run() {
    term =
        matchLogAddExp(op.getBlock()->getTerminator()->getOperand(0), running);
    looping.insert(running);
    for (Operation &scalar : op.getBlock()->without_terminator())
      if (llvm::any_of(scalar.getOperands(), [&](Value operand) {
            return looping.contains(operand);
          }))
        looping.insert_range(scalar.getResults());
    if (!term || looping.contains(term))
      return;

    Type type = running.getType();
    wide = getAccumulatorType(type);
    Value peak = reduce(init, {}, [&](Value t, ValueRange others) -> Value {
      return arith::MaximumFOp::create(b, others.back(), t);
    });
    Value shift = map(peak, wide, [&](ValueRange x) {
      return zeroUnlessFinite(widen(x[0]));
    });
    Value start = map({init, shift}, wide,
                      [&](ValueRange x) { return expBelow(x[0], x[1]); });
    Value sum = reduce(start, shift, [&](Value t, ValueRange others) -> Value {
      return arith::AddFOp::create(b, others.back(),
                                   expBelow(t, others.front()));
    });
    Value result = map({sum, shift}, type, [&](ValueRange x) -> Value {
      Value total =
          arith::AddFOp::create(b, math::LogOp::create(b, x[0]), x[1]);
      return type == wide ? total : arith::TruncFOp::create(b, type, total);
    });
    copyStorageAttributes(op, result.getDefiningOp());
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }

private:
  Value widen(Value x) {
    return x.getType() == wide ? x : arith::ExtFOp::create(b, wide, x);
  }

  Value expBelow(Value x, Value shift) {
    return math::ExpOp::create(b, arith::SubFOp::create(b, widen(x), shift));
  }

  Value zeroUnlessFinite(Value x) {
    auto constant = [&](double value) -> Value {
      return arith::ConstantOp::create(b, b.getFloatAttr(wide, value));
    };
    Value size = math::AbsFOp::create(b, x);
    Value isFinite = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, size,
                                           constant(INFINITY));
    return arith::SelectOp::create(b, isFinite, x, constant(0));
  }

  Value createGeneric(ValueRange inputs, Value output, ArrayRef<AffineMap> maps,
                      ArrayRef<utils::IteratorType> iterators,
                      function_ref<Value(ValueRange)> body) {
    return linalg::GenericOp::create(
               b, b.getLoc(), output.getType(), inputs, output, maps, iterators,
               [&](OpBuilder &inner, Location, ValueRange elements) {
                 OpBuilder::InsertionGuard guard(b);
                 b.setInsertionPointToEnd(inner.getBlock());
                 linalg::YieldOp::create(b, b.getLoc(), body(elements));
               })
        .getResult(0);
  }

  /// An element-wise op on tensors of the result's shape.
  Value map(ValueRange inputs, Type type,
            function_ref<Value(ValueRange)> body) {
    auto whole = cast<RankedTensorType>(init.getType());
    SmallVector<Value> runTime;
    for (int64_t axis : llvm::seq(whole.getRank()))
      if (whole.isDynamicDim(axis))
        runTime.push_back(tensor::DimOp::create(b, init, axis));
    SmallVector<AffineMap> maps(inputs.size() + 1,
                                b.getMultiDimIdentityMap(whole.getRank()));
    SmallVector<utils::IteratorType> iterators(whole.getRank(),
                                               utils::IteratorType::parallel);
    return createGeneric(inputs,
                         tensor::EmptyOp::create(b, whole.clone(type), runTime),
                         maps, iterators, body);
  }

  /// A reduction over the op's loops. `body` takes the term, and then an
  /// element of each of `more` and of `output`, which have the result's shape.
  Value reduce(Value output, ValueRange more,
               function_ref<Value(Value, ValueRange)> body) {
    SmallVector<Value> inputs = op.getDpsInputs();
    size_t own = inputs.size();
    llvm::append_range(inputs, more);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.resize(inputs.size() + 1, AffineMap(maps.back()));
    return createGeneric(
        inputs, output, maps, op.getIteratorTypesArray(),
        [&](ValueRange elements) {
          IRMapping copies;
          copies.map(op.getBlock()->getArguments(), elements.take_front(own));
          for (Operation &scalar : op.getBlock()->without_terminator())
            if (scalar.getNumResults() != 0 &&
                !looping.contains(scalar.getResult(0)))
              b.clone(scalar, copies);
          return body(copies.lookupOrDefault(term), elements.drop_front(own));
        });
  }

  linalg::LinalgOp op;
  ImplicitLocOpBuilder b;
  Value init, running, term;
  Type wide;
  /// The values of the body that depend on `running`.
  DenseSet<Value> looping;
};
} // namespace

void einsum::expandLogSumExp(func::FuncOp function) {
  for (linalg::LinalgOp op :
       llvm::to_vector(function.getOps<linalg::LinalgOp>()))
    if (op.hasPureTensorSemantics() && op->getNumResults() == 1 &&
        op.getNumReductionLoops() != 0)
      Expander(op).run();
}
