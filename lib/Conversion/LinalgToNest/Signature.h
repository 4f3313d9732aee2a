// Declares the host function of a function on tensors.

#ifndef EINSUM_LIB_CONVERSION_LINALGTONEST_SIGNATURE_H
#define EINSUM_LIB_CONVERSION_LINALGTONEST_SIGNATURE_H

#include "einsum/Dialect/Einsum/IR/ExtentAnalysis.h"
#include "einsum/Host/Symbols.h"

namespace einsum {

/// Where a tensor lies: a `!tile.buffer` value, and the strides of its axes.
struct Place {
  mlir::Value buffer;
  Sizes strides;
};

struct HostSignature {
  /// With an empty body. Its first symbols are the extent analysis's.
  mlir::OwningOpRef<mlir::func::FuncOp> function;
  /// For each argument and result as written. A scalar has no strides.
  llvm::SmallVector<Place> arguments, results;
};

HostSignature declareHostFunction(mlir::func::FuncOp source,
                                  const ExtentAnalysis &extents);

} // namespace einsum

#endif // EINSUM_LIB_CONVERSION_LINALGTONEST_SIGNATURE_H
