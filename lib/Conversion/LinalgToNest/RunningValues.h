// Which values of a linalg reduction's body depend on which running values.

#ifndef EINSUM_LIB_CONVERSION_LINALGTONEST_RUNNINGVALUES_H
#define EINSUM_LIB_CONVERSION_LINALGTONEST_RUNNINGVALUES_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/ADT/SmallBitVector.h"

namespace einsum {

/// The body is one step of a loop. For each result of the op it takes the
/// *running value* so far, and yields the next.
class RunningValues {
public:
  /// Some of the op's results, by number.
  using Group = llvm::SmallVector<unsigned>;

  explicit RunningValues(mlir::linalg::LinalgOp op);

  mlir::linalg::LinalgOp getOp() const { return op; }
  mlir::Value getRunning(unsigned result) const { return running[result]; }
  mlir::Value getNext(unsigned result) const { return next[result]; }
  /// Whether `value` is the same whatever the running values are.
  bool isTerm(mlir::Value value) const { return !sources.contains(value); }

  /// The results that are needed, in groups that do not depend on each other.
  llvm::SmallVector<Group> findGroups() const;

private:
  mlir::linalg::LinalgOp op;
  mlir::ValueRange running, next;
  /// The running values that each value depends on, if there are any.
  llvm::DenseMap<mlir::Value, llvm::SmallBitVector> sources;
};

/// Zero, as an element of an identity.
mlir::Attribute getZeroConstant(mlir::Type type);

} // namespace einsum

#endif // EINSUM_LIB_CONVERSION_LINALGTONEST_RUNNINGVALUES_H
