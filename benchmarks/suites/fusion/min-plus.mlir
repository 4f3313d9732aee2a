// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"min_plus"(%arg0: tensor<4096x4096xf32> {einsum.name = "a"}, %arg1: tensor<4096x4096xf32> {einsum.name = "b"})
    -> (tensor<4096x4096xf32>) {
  %0 = tensor.empty() : tensor<4096x4096x1xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%arg0 : tensor<4096x4096xf32>) outs(%0 : tensor<4096x4096x1xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<4096x4096x1xf32>
  %2 = tensor.empty() : tensor<1x4096x4096xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%arg1 : tensor<4096x4096xf32>) outs(%2 : tensor<1x4096x4096xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<1x4096x4096xf32>
  %4 = tensor.empty() : tensor<4096x4096x4096xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, 0)>, affine_map<(d0, d1, d2) -> (0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%1, %3 : tensor<4096x4096x1xf32>, tensor<1x4096x4096xf32>) outs(%4 : tensor<4096x4096x4096xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.addf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<4096x4096x4096xf32>
  %6 = tensor.empty() : tensor<4096x4096xf32>
  %7 = arith.constant 0x7F800000 : f32
  %8 = linalg.fill ins(%7 : f32) outs(%6 : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  %9 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%5 : tensor<4096x4096x4096xf32>) outs(%8 : tensor<4096x4096xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    %t0 = arith.minimumf %x0, %sum : f32
    linalg.yield %t0 : f32
  } -> tensor<4096x4096xf32>
  return %9 : tensor<4096x4096xf32>
}
