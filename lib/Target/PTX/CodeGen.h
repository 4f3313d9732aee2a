// From LLVM IR to PTX.

#ifndef EINSUM_LIB_TARGET_PTX_CODEGEN_H
#define EINSUM_LIB_TARGET_PTX_CODEGEN_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace einsum {

/// The layout that `generatePTX` compiles for: shared pointers have 32 bits.
std::string getPTXDataLayout();

/// Links libdevice if `module` calls it, tidies the code and prints it as PTX.
llvm::Expected<std::string> generatePTX(llvm::Module &module,
                                        llvm::StringRef chip);

} // namespace einsum

#endif // EINSUM_LIB_TARGET_PTX_CODEGEN_H
