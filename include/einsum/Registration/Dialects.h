// What a program needs to read einsumc's IR. Link EinsumDialects.

#ifndef EINSUM_REGISTRATION_DIALECTS_H
#define EINSUM_REGISTRATION_DIALECTS_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace einsum {

/// Adds every dialect that the compiler reads or writes.
void registerDialects(mlir::DialectRegistry &registry);

/// The most bytes of a source file.
constexpr size_t kMaxSourceBytes = size_t{64} << 20;
/// The deepest nesting of brackets in a source file.
constexpr unsigned kMaxSourceNesting = 200;

/// Copies the text of a .mlir file into a buffer for MLIR's parser, with no
/// byte-order mark and with LF line ends. Refuses UTF-16, and text past the
/// limits above, which would exhaust the parser's memory or stack. Messages
/// start with `name`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::StringRef text, llvm::StringRef name);

} // namespace einsum

#endif // EINSUM_REGISTRATION_DIALECTS_H
