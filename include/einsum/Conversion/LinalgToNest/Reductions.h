// Reads the scalar body of a linalg reduction, which is one step of a
// sequential loop, as a reduction that threads can share: a state, a term, a
// merge of two states, and a finish. Link EinsumReductions.

#ifndef EINSUM_CONVERSION_LINALGTONEST_REDUCTIONS_H
#define EINSUM_CONVERSION_LINALGTONEST_REDUCTIONS_H

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

#include <functional>
#include <vector>

namespace einsum {

/// A group of a linalg op's results that share a state. The functions refer to
/// the op's body, so the op must outlive their calls.
struct Reduction {
  using Values = llvm::SmallVector<mlir::Value>;
  /// Copies into the term a value of the op's body that does not depend on the
  /// running values. It may be a `linalg.index`, or come from outside the op.
  /// It never gives null.
  using Import = llvm::function_ref<mlir::Value(mlir::Value)>;

  /// Which results of the op.
  llvm::SmallVector<unsigned> results;
  llvm::SmallVector<mlir::Type> state;
  /// The state of no terms, as `tile.kernel` takes it.
  mlir::ArrayAttr identity;

  /// The state of one term.
  std::function<Values(mlir::OpBuilder &, mlir::Location, Import)> buildTerm;

  /// The state of the terms of two states. It is associative and commutative.
  std::function<Values(mlir::OpBuilder &, mlir::Location, mlir::ValueRange lhs,
                       mlir::ValueRange rhs)>
      buildMerge;

  /// The `results`, from the state of all terms and an element of each result's
  /// initial tensor. A null initial value stands for one that changes nothing:
  /// that of a `tensor.empty`, or a constant for which `isNeutral` holds.
  std::function<Values(mlir::OpBuilder &, mlir::Location,
                       mlir::ValueRange totals,
                       llvm::ArrayRef<mlir::Value> initial)>
      buildFinish;

  /// Whether `constant` changes nothing as the initial value of
  /// `results[place]`. A complex constant is an array of its two parts.
  std::function<bool(unsigned place, mlir::Attribute constant)> isNeutral;
};

/// One group for each set of results whose running values depend on each other.
/// A result that nothing uses, not even another result, is in no group. Reports
/// an error at `op` if a group has no parallel form.
///
/// It may add `linalg.index` ops to the op's body, for `buildTerm` to import.
mlir::FailureOr<std::vector<Reduction>>
matchReductions(mlir::linalg::LinalgOp op);

/// Rewrites as two linalg ops, with a remark, each search in `root` whose
/// position stops moving at the first NaN, as torch-mlir's argmax does. No
/// merge gives that position in one pass, so `matchReductions` would refuse it.
void splitSearchesAtNaN(mlir::Operation *root);

} // namespace einsum

#endif // EINSUM_CONVERSION_LINALGTONEST_REDUCTIONS_H
