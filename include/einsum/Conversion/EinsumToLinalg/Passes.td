#ifndef EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_TD
#define EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertEinsumToLinalg : Pass<"convert-einsum-to-linalg", "::mlir::func::FuncOp"> {
  let summary = "Turn a function into linalg.generic and linalg.fill on tensors";
  let description = [{
    Each contraction becomes one `linalg.generic` that converts and conjugates
    its inputs, multiplies them and adds. A sum starts from a `linalg.fill`, and
    a half result is narrowed by a second generic. One also rounds a result that
    only `tf32` products read to the nearest `tf32`. Diagonals and broadcasts
    are indexing maps, so nothing is reshaped.

    Element-wise ops, splats and named linalg ops become generics and fills too.
    Integers become signless, and unsigned arguments and results keep their
    type in `einsum.element_type`.
  }];
  let dependentDialects = [
    "::einsum::EinsumDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::tensor::TensorDialect"];
}

#endif // EINSUM_CONVERSION_EINSUMTOLINALG_PASSES_TD
