// Which chips and PTX versions have which instructions.

#ifndef EINSUM_LIB_TARGET_PTX_REQUIREMENTS_H
#define EINSUM_LIB_TARGET_PTX_REQUIREMENTS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace einsum {

/// Ten times the first PTX version that names `chip`, or 0 if it is unknown.
unsigned getOldestPTXVersion(llvm::StringRef chip);

/// Returns ten times the oldest PTX version in which `module` can be written
/// for `chip`. Old versions load on more drivers. Fails when the chip is
/// unknown or lacks an instruction, on which the back end would abort.
llvm::Expected<unsigned> getRequiredPTXVersion(const llvm::Module &module,
                                               llvm::StringRef chip);

} // namespace einsum

#endif // EINSUM_LIB_TARGET_PTX_REQUIREMENTS_H
