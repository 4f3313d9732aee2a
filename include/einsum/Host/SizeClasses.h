// No one schedule suits every value of a run-time extent that has no hint. So a
// function is scheduled again for a few other values, its size classes, and
// each call takes the class that the cost model finds fastest.

#ifndef EINSUM_HOST_SIZECLASSES_H
#define EINSUM_HOST_SIZECLASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

struct SizeClass {
  llvm::StringRef name;
  /// The value of each of the function's symbols.
  llvm::SmallVector<int64_t> symbols;
};

/// Values that differ from the typical ones and from each other, the largest
/// call first. A function with loops has none.
llvm::SmallVector<SizeClass> proposeSizeClasses(mlir::func::FuncOp function);

void setTypicalValues(mlir::func::FuncOp function,
                      llvm::ArrayRef<int64_t> symbols);

} // namespace einsum

#endif // EINSUM_HOST_SIZECLASSES_H
