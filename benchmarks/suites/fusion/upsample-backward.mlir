// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"upsample_backward"(%arg0: tensor<32x64x112x112xf32> {einsum.name = "dy"})
    -> (tensor<32x64x56x56xf32>) {
  %0 = tensor.expand_shape %arg0 [[0], [1], [2, 3], [4, 5]] output_shape [32, 64, 56, 2, 56, 2] : tensor<32x64x112x112xf32> into tensor<32x64x56x2x56x2xf32>
  %1 = einsum.contract "ABCDEF->ABCE" (%0) : (tensor<32x64x56x2x56x2xf32>) -> tensor<32x64x56x56xf32>
  return %1 : tensor<32x64x56x56xf32>
}
