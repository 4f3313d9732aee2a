// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"batch_norm_backward"(%arg0: tensor<32x56x56x64xf32> {einsum.name = "dy"}, %arg1: tensor<32x56x56x64xf32> {einsum.name = "x"}, %arg2: tensor<64xf32> {einsum.name = "weight"}, %arg3: tensor<64xf32> {einsum.name = "mean"}, %arg4: tensor<64xf32> {einsum.name = "scale"})
    -> (tensor<32x56x56x64xf32>, tensor<64xf32>, tensor<64xf32>) {
  %0 = tensor.empty() : tensor<1x1x1x64xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg2 : tensor<64xf32>) outs(%0 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<1x1x1x64xf32>
  %2 = tensor.empty() : tensor<1x1x1x64xf32>
  %3 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg3 : tensor<64xf32>) outs(%2 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<1x1x1x64xf32>
  %4 = tensor.empty() : tensor<1x1x1x64xf32>
  %5 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg4 : tensor<64xf32>) outs(%4 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<1x1x1x64xf32>
  %6 = tensor.empty() : tensor<32x56x56x64xf32>
  %7 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg1, %3 : tensor<32x56x56x64xf32>, tensor<1x1x1x64xf32>) outs(%6 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.subf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %8 = tensor.empty() : tensor<32x56x56x64xf32>
  %9 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%7, %5 : tensor<32x56x56x64xf32>, tensor<1x1x1x64xf32>) outs(%8 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %10 = tensor.empty() : tensor<32x56x56x64xf32>
  %11 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg0, %9 : tensor<32x56x56x64xf32>, tensor<32x56x56x64xf32>) outs(%10 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %12 = complex.constant [0x0 : f32, 0x3F800000 : f32] : complex<f32>
  %13 = tensor.from_elements %12 : tensor<complex<f32>>
  %14 = einsum.cast %11 : tensor<32x56x56x64xf32> to tensor<32x56x56x64xcomplex<f32>>
  %15 = tensor.empty() : tensor<32x56x56x64xcomplex<f32>>
  %16 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> ()>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%13, %14 : tensor<complex<f32>>, tensor<32x56x56x64xcomplex<f32>>) outs(%15 : tensor<32x56x56x64xcomplex<f32>>) {
  ^bb0(%x0: complex<f32>, %x1: complex<f32>, %sum: complex<f32>):
    %t0 = complex.mul %x0, %x1 : complex<f32>
    linalg.yield %t0 : complex<f32>
  } -> tensor<32x56x56x64xcomplex<f32>>
  %17 = einsum.cast %arg0 : tensor<32x56x56x64xf32> to tensor<32x56x56x64xcomplex<f32>>
  %18 = tensor.empty() : tensor<32x56x56x64xcomplex<f32>>
  %19 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%17, %16 : tensor<32x56x56x64xcomplex<f32>>, tensor<32x56x56x64xcomplex<f32>>) outs(%18 : tensor<32x56x56x64xcomplex<f32>>) {
  ^bb0(%x0: complex<f32>, %x1: complex<f32>, %sum: complex<f32>):
    %t0 = complex.add %x0, %x1 : complex<f32>
    linalg.yield %t0 : complex<f32>
  } -> tensor<32x56x56x64xcomplex<f32>>
  %20 = einsum.contract "ABCD->D" (%19) : (tensor<32x56x56x64xcomplex<f32>>) -> tensor<64xcomplex<f32>>
  %21 = tensor.empty() : tensor<1x1x1x64xcomplex<f32>>
  %22 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%20 : tensor<64xcomplex<f32>>) outs(%21 : tensor<1x1x1x64xcomplex<f32>>) {
  ^bb0(%x0: complex<f32>, %sum: complex<f32>):
    linalg.yield %x0 : complex<f32>
  } -> tensor<1x1x1x64xcomplex<f32>>
  %23 = tensor.empty() : tensor<1x1x1x64xf32>
  %24 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%22 : tensor<1x1x1x64xcomplex<f32>>) outs(%23 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: complex<f32>, %sum: f32):
    %t0 = complex.re %x0 : complex<f32>
    linalg.yield %t0 : f32
  } -> tensor<1x1x1x64xf32>
  %25 = tensor.empty() : tensor<1x1x1x64xf32>
  %26 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%22 : tensor<1x1x1x64xcomplex<f32>>) outs(%25 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: complex<f32>, %sum: f32):
    %t0 = complex.im %x0 : complex<f32>
    linalg.yield %t0 : f32
  } -> tensor<1x1x1x64xf32>
  %27 = tensor.empty() : tensor<1x1x1x64xf32>
  %28 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%1, %5 : tensor<1x1x1x64xf32>, tensor<1x1x1x64xf32>) outs(%27 : tensor<1x1x1x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<1x1x1x64xf32>
  %29 = tensor.empty() : tensor<32x56x56x64xf32>
  %30 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%9, %26 : tensor<32x56x56x64xf32>, tensor<1x1x1x64xf32>) outs(%29 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %31 = tensor.empty() : tensor<32x56x56x64xf32>
  %32 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%24, %30 : tensor<1x1x1x64xf32>, tensor<32x56x56x64xf32>) outs(%31 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.addf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %33 = arith.constant 0x47C40000 : f32
  %34 = tensor.from_elements %33 : tensor<f32>
  %35 = tensor.empty() : tensor<32x56x56x64xf32>
  %36 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> ()>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%32, %34 : tensor<32x56x56x64xf32>, tensor<f32>) outs(%35 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.divf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %37 = tensor.empty() : tensor<32x56x56x64xf32>
  %38 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%arg0, %36 : tensor<32x56x56x64xf32>, tensor<32x56x56x64xf32>) outs(%37 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.subf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %39 = tensor.empty() : tensor<32x56x56x64xf32>
  %40 = linalg.generic {indexing_maps = [affine_map<(d0, d1, d2, d3) -> (0, 0, 0, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>, affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%28, %38 : tensor<1x1x1x64xf32>, tensor<32x56x56x64xf32>) outs(%39 : tensor<32x56x56x64xf32>) {
  ^bb0(%x0: f32, %x1: f32, %sum: f32):
    %t0 = arith.mulf %x0, %x1 : f32
    linalg.yield %t0 : f32
  } -> tensor<32x56x56x64xf32>
  %41 = tensor.empty() : tensor<64xf32>
  %42 = linalg.generic {indexing_maps = [affine_map<(d0) -> (0, 0, 0, d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%26 : tensor<1x1x1x64xf32>) outs(%41 : tensor<64xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<64xf32>
  %43 = tensor.empty() : tensor<64xf32>
  %44 = linalg.generic {indexing_maps = [affine_map<(d0) -> (0, 0, 0, d0)>, affine_map<(d0) -> (d0)>], iterator_types = ["parallel"]}
      ins(%24 : tensor<1x1x1x64xf32>) outs(%43 : tensor<64xf32>) {
  ^bb0(%x0: f32, %sum: f32):
    linalg.yield %x0 : f32
  } -> tensor<64xf32>
  return %40, %42, %44 : tensor<32x56x56x64xf32>, tensor<64xf32>, tensor<64xf32>
}
