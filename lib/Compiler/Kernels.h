// Takes the kernels of many host functions through the back end. Each kernel is
// put in a host function of its own, so that equal ones are compiled once and
// the others in parallel.

#ifndef EINSUM_LIB_COMPILER_KERNELS_H
#define EINSUM_LIB_COMPILER_KERNELS_H

#include "Session.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {

/// A host function, and how to compile it.
struct KernelRequest {
  mlir::func::FuncOp function;
  VariantOptions options;
};

/// Does to each function what `Stage::Schedule` would.
mlir::LogicalResult scheduleKernels(Session &session,
                                    llvm::ArrayRef<KernelRequest> requests);

/// Lowers the launches as `generateKernels` does, and puts the IR that they
/// have at the session's stop in their place.
mlir::LogicalResult lowerInPlace(Session &session, KernelRequest request);

struct KernelCode {
  /// One for each `tile.launch`, in the order written.
  std::vector<plan::Launch> launches;
  /// A module for each distinct kernel.
  std::vector<std::string> ptx;
};

/// Gives the code of each function, whose workspace is planned.
mlir::FailureOr<std::vector<KernelCode>>
generateKernels(Session &session, llvm::ArrayRef<KernelRequest> requests);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_KERNELS_H
