// Files as people save them, from sources that cannot be trusted.

#ifndef EINSUM_COMPILER_INPUTFILES_H
#define EINSUM_COMPILER_INPUTFILES_H

#include "einsum/Plan/Status.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace einsum {

/// Refuses a device, which may never end, and a file above `limit` bytes.
plan::Result<std::unique_ptr<llvm::MemoryBuffer>>
readFile(const std::string &path, uint64_t limit);

/// Reads UTF-8, with or without a byte-order mark. Refuses a file that is very
/// large or deeply nested, or an object whose "version" is above `version`.
/// Messages name the path.
plan::Result<llvm::json::Value> readJSONFile(const std::string &path,
                                             int64_t version);

} // namespace einsum

#endif // EINSUM_COMPILER_INPUTFILES_H
