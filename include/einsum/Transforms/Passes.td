#ifndef EINSUM_TRANSFORMS_PASSES_TD
#define EINSUM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def SpeculatePass : Pass<"einsum-speculate", "::mlir::func::FuncOp"> {
  let summary = "Makes the fast variant of a host function";
  let description = [{
    Strengthens the facts on a host function's arguments to what most calls
    satisfy: buffers aligned to 16 bytes, run-time extents and strides that make
    each row a multiple of 16 bytes, and offsets that fit 32 bits. It assumes
    nothing that the symbols' typical values break. The launch plan guards each
    fact that goes beyond a promise.
  }];
  let options = [
    Option<"alignPointers", "align-pointers", "bool", "true",
           "Assume that buffers are aligned to 16 bytes">
  ];
}

def FinishKernelsPass : Pass<"einsum-finish-kernels", "::mlir::ModuleOp"> {
  let summary = "Shares equal kernels, and records the chip";
  let description = [{
    Launches of kernels with equal code get one kernel between them. The
    `gpu.module`, which is made empty if there is none, gets the `#nvvm.target`
    that `einsum-translate` reads.
  }];
  let options = [
    Option<"target", "target", "std::string", "",
           "A chip to use in place of the module's einsum.target">
  ];
  let dependentDialects = [
    "::mlir::gpu::GPUDialect", "::mlir::NVVM::NVVMDialect"
  ];
}

#endif // EINSUM_TRANSFORMS_PASSES_TD
