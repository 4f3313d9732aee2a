// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"dense"(%arg0: tensor<4096x1024xbf16> {einsum.name = "x"}, %arg1: tensor<1024x1000xbf16> {einsum.name = "weight"}, %arg2: tensor<1000xbf16> {einsum.name = "bias"})
    -> (tensor<4096x1000xbf16>) {
  %0 = einsum.contract "ij,jk->ik" (%arg0, %arg1) : (tensor<4096x1024xbf16>, tensor<1024x1000xbf16>) -> tensor<4096x1000xbf16>
  %1 = tensor.empty() : tensor<4096x1000xbf16>
  %2 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%0, %arg2 : tensor<4096x1000xbf16>, tensor<1000xbf16>) outs(%1 : tensor<4096x1000xbf16>) {
  ^bb0(%x0: bf16, %x1: bf16, %sum: bf16):
    %t0 = arith.addf %x0, %x1 : bf16
    linalg.yield %t0 : bf16
  } -> tensor<4096x1000xbf16>
  %3 = arith.constant 0x0 : bf16
  %4 = tensor.from_elements %3 : tensor<bf16>
  %5 = tensor.empty() : tensor<4096x1000xbf16>
  %6 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%2, %4 : tensor<4096x1000xbf16>, tensor<bf16>) outs(%5 : tensor<4096x1000xbf16>) {
  ^bb0(%x0: bf16, %x1: bf16, %sum: bf16):
    %t0 = arith.maximumf %x0, %x1 : bf16
    linalg.yield %t0 : bf16
  } -> tensor<4096x1000xbf16>
  return %6 : tensor<4096x1000xbf16>
}
