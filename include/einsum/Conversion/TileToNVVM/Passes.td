#ifndef EINSUM_CONVERSION_TILETONVVM_PASSES_TD
#define EINSUM_CONVERSION_TILETONVVM_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToNVVMPass : Pass<"convert-tile-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Turn each launch's tile ops into the code of one thread";
  let description = [{
    Moves each `gpu.launch` to an `llvm.func` in one `gpu.module`, and leaves a
    `gpu.launch_func`. Tiles become unrolled registers. Whatever depends on
    run-time extents alone, such as the multipliers that replace divisions, is
    computed on the host.

    The steps of a team become device functions, and one kernel calls them. Its
    blocks take each step's blocks in turn, with a barrier of the whole team
    before each step that is not `tile.beside` the last.

    No kernel is lowered with a race in it: the pass first does the work of
    `--einsum-allocate-shared-memory` and `--einsum-insert-barriers`, if any of
    that is left.
  }];
  let options = [
    Option<"target", "target", "std::string", "",
           "A chip to use in place of the module's einsum.target">
  ];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect"
  ];
}

#endif // EINSUM_CONVERSION_TILETONVVM_PASSES_TD
