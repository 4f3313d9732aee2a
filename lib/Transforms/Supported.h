// What kernels can hold. Each check emits an error when it fails.

#ifndef EINSUM_LIB_TRANSFORMS_SUPPORTED_H
#define EINSUM_LIB_TRANSFORMS_SUPPORTED_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace einsum {

/// Starts the message "'name' is not supported".
mlir::InFlightDiagnostic emitUnsupported(mlir::Operation *op);

/// Whether `index` is a sum of loops times positive constants, or is 0.
bool isLinear(mlir::AffineExpr index);

/// `op` is of the arith, math or complex dialect.
mlir::LogicalResult checkScalarOp(mlir::Operation *op);

/// The types and sizes of the tensors that `op` gives.
mlir::LogicalResult checkTensorResults(mlir::Operation *op);

/// That `op`, whose loops have the extents `loops`, reads `operand` by strides
/// and within its `shape`. Linalg proves that only where extents are static.
mlir::LogicalResult checkIndexing(mlir::linalg::LinalgOp op,
                                  mlir::OpOperand &operand,
                                  llvm::ArrayRef<mlir::AffineExpr> shape,
                                  llvm::ArrayRef<mlir::AffineExpr> loops);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_SUPPORTED_H
