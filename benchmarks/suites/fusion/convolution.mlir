// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"convolve"(%arg0: tensor<32x58x58x64xf16> {einsum.name = "images"}, %arg1: tensor<3x3x64x64xf16> {einsum.name = "filters"})
    -> (tensor<32x56x56x64xf16>) {
  %0 = tensor.empty() : tensor<32x56x56x64x3x3xf16>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1 + d4, d2 + d5, d3)>, affine_map<(d0, d1, d2, d3, d4, d5) -> (d0, d1, d2, d3, d4, d5)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel", "parallel"]}
      ins(%arg0 : tensor<32x58x58x64xf16>) outs(%0 : tensor<32x56x56x64x3x3xf16>) {
  ^bb0(%x0: f16, %sum: f16):
    linalg.yield %x0 : f16
  } -> tensor<32x56x56x64x3x3xf16>
  %2 = einsum.contract "nhwirs,rsio->nhwo" (%1, %arg1) : (tensor<32x56x56x64x3x3xf16>, tensor<3x3x64x64xf16>) -> tensor<32x56x56x64xf16>
  return %2 : tensor<32x56x56x64xf16>
}
