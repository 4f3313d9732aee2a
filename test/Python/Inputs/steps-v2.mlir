// Release 0.2 made steps-v2.einsum from this file, with
// einsum-compile --emit package --target sm_80 --cubins=never --memory-limit 200000

#in = affine_map<(i, k) -> (i, k)>
#row = affine_map<(i, k) -> (i)>
func.func @split(%a: tensor<8x?xf16> {einsum.hints = [#einsum.hint<typical = 8192>]}, %b: tensor<?x8xf16>, %alpha: f32, %c: tensor<8x8xf32>, %beta: f32) -> (tensor<8x8xf32> {einsum.into = 3}) {
  %p = einsum.contract "ij,jk" (%a, %b) : (tensor<8x?xf16>, tensor<?x8xf16>) -> tensor<8x8xf32>
  %r = einsum.scale %alpha * %p + %beta * %c : (f32, tensor<8x8xf32>, f32, tensor<8x8xf32>) -> tensor<8x8xf32>
  return %r : tensor<8x8xf32>
}
func.func @chain(%a: tensor<?x4xcomplex<f32>> {einsum.hints = [#einsum.hint<typical = 90>]}, %b: tensor<4x3xf32>, %c: tensor<3x5xf32>) -> tensor<?x5xcomplex<f32>> {
  %p = einsum.contract "ij,jk" (%a, %b) : (tensor<?x4xcomplex<f32>>, tensor<4x3xf32>) -> tensor<?x3xcomplex<f32>>
  %r = einsum.contract "ij,jk" (%p, %c) : (tensor<?x3xcomplex<f32>>, tensor<3x5xf32>) -> tensor<?x5xcomplex<f32>>
  return %r : tensor<?x5xcomplex<f32>>
}
func.func @masked(%x: tensor<9x?xbf16> {einsum.hints = [#einsum.hint<typical = 50>]}) -> tensor<9xbf16> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : tensor<9x?xbf16>
  %count = arith.index_cast %n : index to i32
  %scale = arith.sitofp %count : i32 to bf16
  %low = arith.constant 0xFF80 : bf16
  %half = arith.constant 0.5 : bf16
  %start = tensor.splat %low : tensor<9xbf16>
  %r = linalg.generic {indexing_maps = [#in, #row], iterator_types = ["parallel", "reduction"]} ins(%x : tensor<9x?xbf16>) outs(%start : tensor<9xbf16>) {
  ^bb0(%v: bf16, %best: bf16):
    %keep = arith.cmpf olt, %v, %half : bf16
    %w = arith.mulf %v, %scale : bf16
    %t = arith.select %keep, %w, %low : bf16
    %m = arith.maxnumf %best, %t : bf16
    linalg.yield %m : bf16
  } -> tensor<9xbf16>
  return %r : tensor<9xbf16>
}
func.func @sliced(%a: tensor<512x8xf64>, %b: tensor<8x64xf64>) -> tensor<512xf64> {
  %p = einsum.contract "ij,jk" (%a, %b) : (tensor<512x8xf64>, tensor<8x64xf64>) -> tensor<512x64xf64>
  %q = einsum.contract "ik->i" (%p) : (tensor<512x64xf64>) -> tensor<512xf64>
  %r = einsum.contract "i,ik,ik->i" (%q, %p, %p) : (tensor<512xf64>, tensor<512x64xf64>, tensor<512x64xf64>) -> tensor<512xf64>
  return %r : tensor<512xf64>
}
