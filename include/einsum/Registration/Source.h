// Reads .mlir files as people save them. Link EinsumSource.

#ifndef EINSUM_REGISTRATION_SOURCE_H
#define EINSUM_REGISTRATION_SOURCE_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace einsum {

/// The most bytes of a source file, and of what one alias expands to.
constexpr size_t kMaxSourceBytes = size_t{64} << 20;
/// The deepest nesting of brackets as written, and through aliases.
constexpr unsigned kMaxSourceNesting = 200;
constexpr unsigned kMaxAliasNesting = 2000;
/// The longest affine map or set.
constexpr size_t kMaxAffineBytes = 8192;

/// Reads a file, or standard input for "-". It stops soon after the limit.
llvm::Expected<std::string> readSourceFile(llvm::StringRef path);

/// Copies the text of a .mlir file into a buffer for MLIR's parser, with no
/// byte-order mark and with LF line ends. Refuses UTF-16, and text past the
/// limits above, which would exhaust the parser's memory or stack. Messages
/// start with `name`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(llvm::StringRef text, llvm::StringRef name);

/// `readSourceFile`, then `prepareSource`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
openSource(llvm::StringRef path);

} // namespace einsum

#endif // EINSUM_REGISTRATION_SOURCE_H
