#include "einsum/Dialect/Einsum/IR/SliceLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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
