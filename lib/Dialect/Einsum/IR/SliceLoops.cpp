#include "einsum/Dialect/Einsum/IR/SliceLoops.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace einsum;

std::optional<Cut> einsum::getCut(Operation *op) {
  // The attribute's verifier calls this before the loop's own has run.
  if (!isa_and_present<scf::ForOp>(op) || !op->hasAttr(kSlicesAttrName) ||
      op->getNumOperands() < 3 || !op->getOperand(0).getType().isIndex())
    return std::nullopt;
  auto loop = cast<scf::ForOp>(op);
  Cut cut{getConstantIntValue(loop.getUpperBound()).value_or(0),
          getConstantIntValue(loop.getStep()).value_or(0)};
  if (!isZeroInteger(loop.getLowerBound()) || cut.extent <= 0 || cut.step <= 0)
    return std::nullopt;
  return cut;
}

std::optional<Cut> einsum::matchRaggedSize(Value size) {
  auto least = size.getDefiningOp<arith::MinSIOp>();
  if (!least)
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    auto left = least->getOperand(side).getDefiningOp<arith::SubIOp>();
    std::optional<Cut> cut =
        left ? getCut(scf::getForInductionVarOwner(left.getRhs()))
             : std::nullopt;
    if (cut && isConstantIntValue(left.getLhs(), cut->extent) &&
        isConstantIntValue(least->getOperand(1 - side), cut->step))
      return cut;
  }
  return std::nullopt;
}

static Value createZero(OpBuilder &b, Location loc, Type type) {
  TypedAttr zero = b.getZeroAttr(getRealType(type));
  if (isa<ComplexType>(type))
    return complex::ConstantOp::create(b, loc, type,
                                       b.getArrayAttr({zero, zero}));
  return arith::ConstantOp::create(b, loc, zero);
}

SliceNestBuilder::SliceNestBuilder(OpBuilder &builder, Location location,
                                   ArrayRef<OpFoldResult> totalSizes,
                                   Type element, ArrayRef<Cut> cuts)
    : b(builder), loc(location), element(element) {
  // The arith dialect has no unsigned constants or sums.
  Type signless = getSignlessType(element);
  Value zero = createZero(b, loc, signless);
  Value empty = tensor::EmptyOp::create(b, loc, totalSizes, signless);
  total = linalg::FillOp::create(b, loc, zero, empty).getResult(0);
  DenseMap<int64_t, Value> constants;
  for (Cut cut : cuts)
    for (int64_t number : {int64_t{0}, cut.extent, cut.step})
      if (Value &constant = constants[number]; !constant)
        constant = arith::ConstantIndexOp::create(b, loc, number);

  for (Cut cut : cuts) {
    Value extent = constants[cut.extent], step = constants[cut.step];
    auto loop = scf::ForOp::create(b, loc, constants[0], extent, step, total);
    loop->setAttr(kSlicesAttrName, b.getUnitAttr());
    b.setInsertionPointToStart(loop.getBody());
    total = loop.getRegionIterArg(0);
    offsets.push_back(loop.getInductionVar());
    sizes.push_back(b.getIndexAttr(cut.step));
    if (cut.isRagged()) {
      Value left = arith::SubIOp::create(b, loc, extent, offsets.back());
      sizes.back() = arith::MinSIOp::create(b, loc, left, step).getResult();
    }
  }
}

Value SliceNestBuilder::extract(Value whole, const Window &window) {
  return tensor::ExtractSliceOp::create(b, loc, whole, window.offsets,
                                        window.sizes, window.strides);
}

Value SliceNestBuilder::convert(Value tensor, Type type) {
  auto from = cast<RankedTensorType>(tensor.getType());
  if (from.getElementType() == type)
    return tensor;
  return CastOp::create(b, loc, from.clone(type), tensor);
}

Value SliceNestBuilder::finish(Value part, const Window &window,
                               bool overlaps) {
  Type signless = getSignlessType(element);
  bool isWhole =
      part.getType() == cast<ShapedType>(total.getType()).clone(element);
  Value next = convert(part, signless);
  if (overlaps) {
    Value before = isWhole ? total : extract(total, window);
    Value empty = tensor::EmptyOp::create(b, loc, window.sizes, signless);
    next = linalg::AddOp::create(b, loc, ValueRange{before, next}, empty)
               .getResult(0);
  }
  if (!isWhole)
    next = tensor::InsertSliceOp::create(b, loc, next, total, window.offsets,
                                         window.sizes, window.strides);
  for (Value counter : llvm::reverse(offsets)) {
    scf::YieldOp::create(b, loc, next);
    scf::ForOp loop = scf::getForInductionVarOwner(counter);
    b.setInsertionPointAfter(loop);
    next = loop.getResult(0);
  }
  return convert(next, element);
}
