// Makes one PTX module of several. Link EinsumTargetPTX.

#ifndef EINSUM_TARGET_PTX_JOINPTX_H
#define EINSUM_TARGET_PTX_JOINPTX_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace einsum {

/// Joins modules that `translateToPTX` made for `chip`, whose kernels have
/// different names. What several of them declare, such as shared memory or a
/// function of libdevice, is kept once.
std::string joinPTX(llvm::ArrayRef<std::string> modules, llvm::StringRef chip);

} // namespace einsum

#endif // EINSUM_TARGET_PTX_JOINPTX_H
