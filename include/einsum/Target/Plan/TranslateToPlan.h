// Reads the parts of a launch plan from a host function, as it goes through the
// pipeline. Each function emits an error when it fails. Link EinsumTargetPlan.

#ifndef EINSUM_TARGET_PLAN_TRANSLATETOPLAN_H
#define EINSUM_TARGET_PLAN_TRANSLATETOPLAN_H

#include "einsum/Plan/Step.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

/// The results of `map`, whose dimensions and then symbols are `operands`.
std::vector<plan::Expr> translateMap(mlir::AffineMap map,
                                     llvm::ArrayRef<plan::Expr> operands);

/// At any stage after --einsum-form-kernels.
mlir::FailureOr<plan::Signature>
translateSignature(mlir::func::FuncOp function);

/// Between workspace planning and tiling: sets the variant's loops, chunks and
/// workspace, and adds a guard for each fact that callers do not promise.
mlir::LogicalResult translateRequirements(mlir::func::FuncOp function,
                                          plan::Variant &variant);

/// At the same stage: the workspace's bytes when each symbol and chunk has its
/// typical value, or the largest number if that cannot be told.
int64_t getTypicalWorkspace(mlir::func::FuncOp function);

/// At the same stage, and with no loops: the modelled picoseconds of a call.
/// The cost of each block and step is taken at the typical extents.
mlir::FailureOr<plan::Expr> translateTime(mlir::func::FuncOp function);

/// At the same stage: the IR of each launch, in the order written.
mlir::FailureOr<std::vector<plan::Step>>
translateSteps(mlir::func::FuncOp function);

/// After workspace planning: buffers, scalars and integers of `function`, as a
/// launch would pass them.
mlir::FailureOr<std::vector<plan::Argument>>
translateArguments(mlir::func::FuncOp function, mlir::ValueRange operands);

/// After --convert-tile-to-nvvm: the launches, in the order written.
mlir::FailureOr<std::vector<plan::Launch>>
translateLaunches(mlir::func::FuncOp function);

} // namespace einsum

#endif // EINSUM_TARGET_PLAN_TRANSLATETOPLAN_H
