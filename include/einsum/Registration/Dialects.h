// What a program needs to read einsumc's IR. Link EinsumDialects.

#ifndef EINSUM_REGISTRATION_DIALECTS_H
#define EINSUM_REGISTRATION_DIALECTS_H

#include "llvm/Support/LogicalResult.h"

namespace mlir {
class DialectRegistry;
class Operation;
} // namespace mlir

namespace einsum {

/// Adds every dialect that the compiler reads or writes.
void registerDialects(mlir::DialectRegistry &registry);

/// Brings IR that an earlier release wrote to today's ops, and verifies it. Old
/// ops do not verify, so parse a file without verifying and then call this.
llvm::LogicalResult upgradeAndVerify(mlir::Operation *root);

} // namespace einsum

#endif // EINSUM_REGISTRATION_DIALECTS_H
