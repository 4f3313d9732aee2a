// The chip that a module is compiled for. Link EinsumDialect.
//
//   module attributes {einsum.target = #einsum.target<chip = "sm_80">} {...}

#ifndef EINSUM_DIALECT_EINSUM_IR_MACHINE_H
#define EINSUM_DIALECT_EINSUM_IR_MACHINE_H

#include "einsum/Schedule/Problem.h"

#include "mlir/IR/Operation.h"

namespace einsum {

/// On a module: an `#einsum.target`.
constexpr llvm::StringLiteral kTargetAttrName = "einsum.target";

/// The machine that the `einsum.target` of `op`, or of the nearest op around it
/// that has one, describes. With none, it is all of the default target.
Machine findMachine(mlir::Operation *op);

/// The same, for a pass whose own options may override the module: `chip` does
/// unless it is empty, and `maxSharedBytes` if it is positive. Reports an error
/// at `op` if `chip` is unknown.
mlir::FailureOr<Machine> findMachine(mlir::Operation *op, llvm::StringRef chip,
                                     int64_t maxSharedBytes = 0);

} // namespace einsum

#endif // EINSUM_DIALECT_EINSUM_IR_MACHINE_H
