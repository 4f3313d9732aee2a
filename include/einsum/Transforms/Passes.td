#ifndef EINSUM_TRANSFORMS_PASSES_TD
#define EINSUM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FormKernelsPass : Pass<"einsum-form-kernels", "::mlir::ModuleOp"> {
  let summary = "Groups linalg on tensors into kernels over buffers";
  let description = [{
    Turns each public function into a host function of `tile.kernel` and
    `tile.scratch` ops, and drops the private ones.

    Each reduction is the root of a kernel. An element-wise op joins the
    epilogue of the last kernel that it depends on, if it reads that kernel's
    values one to one. Any other is computed where it is used, unless storing it
    is cheaper. A remark tells each fusion that is declined. Only values that
    cross from one kernel to another get a buffer, and results are written
    straight into the caller's.

    `einsum.slice` becomes `tile.slice`, and kernels that no slice changes are
    put before those that one does. A function with no slices gets some if its
    workspace would pass `memory-limit` or, with no limit, both 1 GiB and 32
    times its own tensors, even after `einsum-chain-kernels`.
  }];
  let options = [
    Option<"fuse", "fuse", "bool", "true",
           "Fuse element-wise ops into other kernels">,
    Option<"memoryLimit", "memory-limit", "int64_t", "-1",
           "The workspace to slice a function down to; negative for no limit">,
    Option<"chainTarget", "chain-target", "std::string", "",
           "The chip that kernels will be chained for; empty if they will not">
  ];
  let dependentDialects = [
    "::einsum::tile::TileDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def ChainKernelsPass : Pass<"einsum-chain-kernels", "::mlir::func::FuncOp"> {
  let summary = "Keeps values between kernels on the chip";
  let description = [{
    Where one kernel alone reads what another writes, the `tile.scratch` between
    them becomes a `tile.link`, if the cost model finds one launch clearly
    faster than two. A value larger than `memory-limit`, or than 1 GiB with no
    limit, is linked even at some cost. A remark tells each link that is
    declined, with the modelled times if they are the reason.
  }];
  let options = [
    Option<"target", "target", "std::string", "",
           "A chip to use in place of the module's einsum.target">,
    Option<"memoryLimit", "memory-limit", "int64_t", "-1",
           "The workspace that a function may use; negative for no limit">
  ];
}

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

def PlanWorkspacePass : Pass<"einsum-plan-workspace", "::mlir::func::FuncOp"> {
  let summary = "Places every scratch buffer in one workspace";
  let description = [{
    Gives each `tile.scratch` an offset, a multiple of 256 bytes. Buffers that
    are never live together may share memory. With run-time sizes, the buffers
    are stacked in the order that suits the typical sizes, and each starts where
    the highest of those below it ends.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect"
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
