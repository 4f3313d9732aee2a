#include "Supported.h"

#include "einsum/Dialect/Einsum/IR/Einsum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace einsum;

InFlightDiagnostic einsum::emitUnsupported(Operation *op) {
  return emitError(op->getLoc())
         << "'" << op->getName() << "' is not supported";
}

bool einsum::isLinear(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return isa<AffineDimExpr>(index) || index == 0;
  if (index.getKind() == AffineExprKind::Add)
    return isLinear(binary.getLHS()) && isLinear(binary.getRHS());
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return index.getKind() == AffineExprKind::Mul && factor &&
         factor.getValue() > 0 && isLinear(binary.getLHS());
}

LogicalResult einsum::checkScalarOp(Operation *op) {
  if (op->getNumResults() != 1)
    return emitUnsupported(op) << ": compute each result with an op of its own";
  Type type = op->getResult(0).getType();
  // A tf32 exists only on its way back to f32, as a rounding.
  bool isRounding =
      isa<arith::TruncFOp>(op) && type.isTF32() &&
      op->getOperand(0).getType().isF32() &&
      llvm::all_of(op->getUsers(), [](Operation *user) {
        return isa<arith::ExtFOp>(user) && user->getResult(0).getType().isF32();
      });
  if (!type.isIndex() && !isSupportedElementType(type) && !isRounding)
    return emitUnsupported(op) << " on " << type;
  if (auto narrowing = dyn_cast<arith::TruncFOp>(op);
      narrowing && narrowing.getRoundingmode())
    return emitUnsupported(op) << " with a rounding mode";
  return success();
}

LogicalResult einsum::checkTensorResults(Operation *op) {
  for (Type result : op->getResultTypes()) {
    auto type = dyn_cast<RankedTensorType>(result);
    if (!isa<ShapedType>(result))
      continue;
    if (!type || type.getEncoding() ||
        !isSupportedElementType(type.getElementType()))
      return emitUnsupported(op) << " on " << result;
    if (llvm::Error error = checkShape(type.getShape(), "the result"))
      return emitError(op->getLoc(), llvm::toString(std::move(error)));
  }
  return success();
}

static bool isInBounds(AffineExpr index, AffineExpr extent,
                       ArrayRef<AffineExpr> loops) {
  SmallVector<AffineExpr> last =
      llvm::map_to_vector(loops, [](AffineExpr loop) { return loop - 1; });
  auto room = dyn_cast<AffineConstantExpr>(extent - index.replaceDims(last));
  return llvm::is_contained(loops, 0) || (room && room.getValue() > 0);
}

LogicalResult einsum::checkIndexing(linalg::LinalgOp op, OpOperand &operand,
                                    ArrayRef<AffineExpr> shape,
                                    ArrayRef<AffineExpr> loops) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (auto [index, extent] : llvm::zip_equal(map.getResults(), shape)) {
    if (!isLinear(index))
      return emitUnsupported(op)
             << " with the indexing map " << AffineMapAttr::get(map)
             << ": an index must be a sum of loops times positive numbers";
    if (!isa<AffineDimExpr>(index) && !isInBounds(index, extent, loops))
      return emitUnsupported(op)
             << " with the indexing map " << AffineMapAttr::get(map)
             << ", which may reach past the end of operand "
             << operand.getOperandNumber();
  }
  return success();
}
