// The two parts of NVIDIA's CUDA Toolkit that the compiler can use. Both are
// optional: ptxas makes cubins, and libdevice holds the math functions.

#ifndef EINSUM_TARGET_PTX_TOOLKIT_H
#define EINSUM_TARGET_PTX_TOOLKIT_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace einsum {

/// Looks at EINSUM_PTXAS, then on PATH, then in the toolkits that CUDA_HOME,
/// CUDA_PATH, NVIDIA's Python packages and /usr/local/cuda hold. A set
/// EINSUM_PTXAS is returned whether or not it exists.
std::optional<std::string> findPtxas();

/// Looks at EINSUM_LIBDEVICE, then beside ptxas, then in the same toolkits.
std::optional<std::string> findLibdevice();

/// What `ptxas -v` printed, and the processor time that it took.
struct PtxasReport {
  std::string log;
  double seconds = 0;
};

/// Runs `ptxas` on `ptx` and returns the cubin for `chip`. An error carries
/// what ptxas printed.
llvm::Expected<std::string> assemblePTX(llvm::StringRef ptxas,
                                        llvm::StringRef ptx,
                                        llvm::StringRef chip,
                                        PtxasReport *report = nullptr);

} // namespace einsum

#endif // EINSUM_TARGET_PTX_TOOLKIT_H
