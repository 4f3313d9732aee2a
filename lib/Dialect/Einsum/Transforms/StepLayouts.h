// How the tensors of one step lie in memory.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STEPLAYOUTS_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STEPLAYOUTS_H

#include "Draft.h"
#include "IndexOrder.h"

#include <map>

namespace einsum {

/// Returns the op that stores the result of `op`: a narrowing cast, or itself.
mlir::Operation *getStoringOp(ContractOp op);

/// The stored results in `root` whose layout only pairwise steps see.
llvm::DenseSet<mlir::Value> findFreeLayouts(mlir::Operation *root);

/// A contraction of one or two operands, and the layouts of its tensors. These
/// are numbered as the operands, then the result. Extents are typical ones.
class StepLayouts {
public:
  StepLayouts(ContractOp op, const ExtentAnalysis &analysis);

  unsigned getResultNumber() const { return draft.factors.size(); }
  const Term &getTerm(unsigned tensor) const {
    return tensor == getResultNumber() ? draft.output
                                       : draft.factors[tensor].term;
  }
  TensorShape getTypicalShape(unsigned tensor) const;
  double getElements(unsigned tensor) const;
  double getVolume() const;
  /// The multiply-adds per element moved.
  double getIntensity() const;

  /// The labels that step through a tensor's memory, the fastest first.
  Term getMemoryOrder(unsigned tensor);
  bool hasDiagonal(unsigned tensor) const;
  bool hasBatchFastest(unsigned tensor);
  /// What divides the distances between an operand's rows, in elements. It is 0
  /// if there is one row, or if only run time can tell.
  int64_t getRowAlignment(unsigned operand);

  /// Describes how this step touches one of its tensors.
  StepAccess getAccess(unsigned tensor,
                       const llvm::DenseSet<mlir::Value> &undecided);

private:
  ContractOp op;
  Draft draft;
  /// The order of these is fixed, and so is the rounding of their products.
  std::map<Label, int64_t> extents;
};

/// Copies those operands and results of pairwise steps whose given layout costs
/// more than a copy, while the copies fit into `spareBytes`, if that is given.
/// The layout of a copy is then free.
void insertTranspositions(mlir::Operation *root, const ExtentAnalysis &analysis,
                          std::optional<double> spareBytes);

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STEPLAYOUTS_H
