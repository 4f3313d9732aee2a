// Walks a launch's tile ops in order, and writes what one thread does.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_KERNELLOWERING_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_KERNELLOWERING_H

#include "einsum/Schedule/Target.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace einsum::tile {

/// Fills the function that starts with `entry`, and gives that block its
/// arguments. The scalar ops of `launch` have been converted. Returns the
/// host's value for each parameter.
mlir::FailureOr<llvm::SmallVector<mlir::Value>>
lowerKernel(mlir::gpu::LaunchOp launch, mlir::Block &entry,
            const Target &target);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_KERNELLOWERING_H
