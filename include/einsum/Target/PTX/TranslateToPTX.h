// Prints a gpu.module of llvm.func kernels as PTX.

#ifndef EINSUM_TARGET_PTX_TRANSLATETOPTX_H
#define EINSUM_TARGET_PTX_TRANSLATETOPTX_H

#include "mlir/Support/LLVM.h"

#include <string>

namespace mlir {
class DialectRegistry;
namespace gpu {
class GPUModuleOp;
} // namespace gpu
} // namespace mlir

namespace einsum {

/// Adds the interfaces that `translateToPTX` needs in the module's context.
void registerPTXTranslationInterfaces(mlir::DialectRegistry &registry);

/// Returns the PTX of `module` for `chip`, such as "sm_90a", in the oldest PTX
/// version that can express it. Multiplications and additions are fused only
/// where the module says so. Emits an error when the chip lacks an instruction,
/// or when a math function is called and libdevice cannot be found.
///
/// Several threads may translate different modules of one context at once.
mlir::FailureOr<std::string> translateToPTX(mlir::gpu::GPUModuleOp module,
                                            llvm::StringRef chip);

/// Registers --mlir-to-ptx, which takes the chip from the module's
/// `#nvvm.target`. `registerDialects` adds the dialects of the host functions.
void registerToPTXTranslation(
    void (*registerDialects)(mlir::DialectRegistry &));

} // namespace einsum

#endif // EINSUM_TARGET_PTX_TRANSLATETOPTX_H
