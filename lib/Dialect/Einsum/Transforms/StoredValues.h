// Foresees which of a function's tensors will be in the workspace, and when.
//
// Fusion has not been decided yet, so this only helps passes to aim at a memory
// limit. The workspace is measured, and held to the limit, on buffers.

#ifndef EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STOREDVALUES_H
#define EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STOREDVALUES_H

#include "einsum/Dialect/Einsum/IR/ExtentAnalysis.h"

namespace einsum {

/// Where the workspace starts each buffer.
constexpr uint32_t kWorkspaceAlignment = 256;

/// The workspace that so many elements take.
double getWorkspaceBytes(double elements, mlir::Type element);

/// Sums are stored, with the element-wise ops that follow them applied. Views,
/// results, and what is computed element by element from arguments are not.
/// All sizes are at the typical extents.
class StoredValues {
public:
  StoredValues(mlir::FunctionOpInterface function,
               const ExtentAnalysis &analysis);

  /// The bytes of the values from before `op` that it or a later op reads.
  double getBytesHeldDuring(mlir::Operation *op) const {
    return held[positions.at(op)];
  }
  /// The bytes that the result of a contraction will be stored in.
  double getResultBytes(ContractOp op) const { return resultBytes.lookup(op); }
  double getPeakBytes() const { return peak; }

private:
  llvm::DenseMap<mlir::Operation *, unsigned> positions;
  std::vector<double> held;
  llvm::DenseMap<mlir::Operation *, double> resultBytes;
  double peak = 0;
};

} // namespace einsum

#endif // EINSUM_LIB_DIALECT_EINSUM_TRANSFORMS_STOREDVALUES_H
