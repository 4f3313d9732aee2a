// What a program needs to read einsumc's IR. Link EinsumDialects.

#ifndef EINSUM_REGISTRATION_DIALECTS_H
#define EINSUM_REGISTRATION_DIALECTS_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace einsum {

/// Adds every dialect that the compiler reads or writes.
void registerDialects(mlir::DialectRegistry &registry);

} // namespace einsum

#endif // EINSUM_REGISTRATION_DIALECTS_H
