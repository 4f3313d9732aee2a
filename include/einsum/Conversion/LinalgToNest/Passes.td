#ifndef EINSUM_LINALGTONEST_PASSES_TD
#define EINSUM_LINALGTONEST_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToNestPass : Pass<"convert-linalg-to-nest", "::mlir::ModuleOp"> {
  let summary = "Turns each function on tensors into a host function of loop nests";
  let description = [{
    Each public function becomes a host function, and the private ones are
    dropped. It takes the arguments as written, then a buffer for each result
    that needs one, then the run-time extents, then the run-time strides.

    Each op on tensors becomes a `nest.compute`, and nothing is fused yet. A
    tensor that a loop over slices carries gets a buffer, which is the result's
    own if the function returns it.
  }];
  let dependentDialects = [
    "::einsum::nest::NestDialect", "::mlir::arith::ArithDialect",
    "::mlir::complex::ComplexDialect", "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

#endif // EINSUM_LINALGTONEST_PASSES_TD
