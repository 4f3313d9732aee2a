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

/// Does to each function what `addSchedulingPasses` would.
mlir::LogicalResult scheduleKernels(Session &session,
                                    llvm::ArrayRef<KernelRequest> requests);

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
