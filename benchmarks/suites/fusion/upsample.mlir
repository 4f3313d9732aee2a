// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"upsample"(%arg0: tensor<32x64x56x56xf32> {einsum.name = "x"})
    -> (tensor<32x64x112x112xf32>) {
  %0 = tensor.empty() : tensor<32x64x56x1x56x1xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d4)>, affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d3, d4, d5)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "parallel"]}
      ins(%arg0 : tensor<32x64x56x56xf32>) outs(%0 : tensor<32x64x56x1x56x1xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<32x64x56x1x56x1xf32>
  %2 = tensor.empty() : tensor<32x64x56x2x56x2xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, 0, d4, 0)>, affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d3, d4, d5)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "parallel"]}
      ins(%1 : tensor<32x64x56x1x56x1xf32>) outs(%2 : tensor<32x64x56x2x56x2xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<32x64x56x2x56x2xf32>
  %4 = tensor.collapse_shape %3 [[0], [1], [2, 3], [4, 5]] : tensor<32x64x56x2x56x2xf32> into tensor<32x64x112x112xf32>
  return %4 : tensor<32x64x112x112xf32>
}
