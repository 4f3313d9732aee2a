// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"rbf"(%arg0: tensor<65536x100xf32> {einsum.name = "x"}, %arg1: tensor<4096x100xf32> {einsum.name = "y"}, %arg2: tensor<4096x120xf32> {einsum.name = "v"}, %arg3: tensor<100xf32> {einsum.name = "s"})
    -> (tensor<65536x120xf32>) {
  %0 = tensor.empty() : tensor<65536x1x100xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%arg0 : tensor<65536x100xf32>) outs(%0 : tensor<65536x1x100xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<65536x1x100xf32>
  %2 = tensor.empty() : tensor<65536x1x100xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%1, %arg3 : tensor<65536x1x100xf32>, tensor<100xf32>) outs(%2 : tensor<65536x1x100xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.divf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<65536x1x100xf32>
  %4 = tensor.empty() : tensor<1x4096x100xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%arg1 : tensor<4096x100xf32>) outs(%4 : tensor<1x4096x100xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<1x4096x100xf32>
  %6 = tensor.empty() : tensor<1x4096x100xf32>
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d1, d2)>, affine_map<(d0, d1, d2) -> (d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%5, %arg3 : tensor<1x4096x100xf32>, tensor<100xf32>) outs(%6 : tensor<1x4096x100xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.divf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<1x4096x100xf32>
  %8 = tensor.empty() : tensor<65536x4096x100xf32>
  %9 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2) -> (d0, 0, d2)>, affine_map<(d0, d1, d2) -> (0, d1, d2)>, affine_map<(d0, d1, d2) -> (d0, d1, d2)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%3, %7 : tensor<65536x1x100xf32>, tensor<1x4096x100xf32>) outs(%8 : tensor<65536x4096x100xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.subf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<65536x4096x100xf32>
  %10 = einsum.contract "ijd,ijd->ij" (%9, %9) : (tensor<65536x4096x100xf32>, tensor<65536x4096x100xf32>) -> tensor<65536x4096xf32>
  %11 = arith.constant 0xBF000000 : f32
  %12 = tensor.from_elements %11 : tensor<f32>
  %13 = tensor.empty() : tensor<65536x4096xf32>
  %14 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> ()>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%12, %10 : tensor<f32>, tensor<65536x4096xf32>) outs(%13 : tensor<65536x4096xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<65536x4096xf32>
  %15 = tensor.empty() : tensor<65536x4096xf32>
  %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
      ins(%14 : tensor<65536x4096xf32>) outs(%15 : tensor<65536x4096xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    %t0 = math.exp %x0 : f32
    linalg.yield %t0 : f32
  } -> tensor<65536x4096xf32>
  %17 = einsum.contract "ij,jv->iv" (%16, %arg2) : (tensor<65536x4096xf32>, tensor<4096x120xf32>) -> tensor<65536x120xf32>
  return %17 : tensor<65536x120xf32>
}
