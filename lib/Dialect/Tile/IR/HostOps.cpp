// The buffers and sizes of a host function.

#include "Verifiers.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

LogicalResult ScratchOp::verify() {
  AffineMap map = getElements();
  if (map.getNumDims() != 0 || map.getNumSymbols() != getSymbols().size() ||
      map.getNumResults() != 1)
    return emitOpError("expects one length, over its symbols");
  return success();
}

LogicalResult SliceOp::verify() {
  auto isPositive = [](int64_t value) { return value > 0; };
  if (getPeriods().size() != getParts().size() ||
      !llvm::all_of(getPeriods(), isPositive) ||
      !llvm::all_of(getParts(), isPositive))
    return emitOpError("expects as many periods as parts, all positive");
  return verifySizes(*this, "steps", getSteps(), getSymbols(),
                     getParts().size());
}

LogicalResult OffsetOp::verify() {
  if (isLink(getWhole()))
    return emitOpError("expects a buffer in memory, not a link");
  return verifySizes(*this, "offsets", getElements(), getSymbols(), 1);
}
