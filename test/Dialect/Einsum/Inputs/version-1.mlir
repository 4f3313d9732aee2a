// A module in format version 1. Every later einsumc reads it: do not edit it.
module attributes {einsum.version = 1 : i64} {
  func.func @sample(
      %a: tensor<?x16xcomplex<f32>> {
        einsum.name = "a", einsum.align = 16 : i64, einsum.strides = strided<[?, 1]>,
        einsum.hints = [#einsum.hint<typical = 64, min = 8, max = 512, multiple_of = 8>],
        einsum.extents = affine_map<()[s0] -> (s0, 16)>},
      %b: tensor<16x16xui8>, %c: tensor<?x16xcomplex<f32>>, %alpha: f32, %beta: f32)
      -> (tensor<?x16xcomplex<f32>> {einsum.into = 2 : i64}) {
    %0 = einsum.cast %b {einsum.materialize, einsum.strides = strided<[24, 1]>}
        : tensor<16x16xui8> to tensor<16x16xf32>
    %1 = einsum.contract "...j,jλ,λk" (%a, %0, %b)
        {conjugate = [0], path = [[1, 2], [0, 1]], precision = "3xtf32"}
        : (tensor<?x16xcomplex<f32>>, tensor<16x16xf32>, tensor<16x16xui8>) -> tensor<?x16xcomplex<f32>>
    %2 = einsum.scale %alpha * %1 + %beta * %c
        : (f32, tensor<?x16xcomplex<f32>>, f32, tensor<?x16xcomplex<f32>>) -> tensor<?x16xcomplex<f32>>
    return %2 : tensor<?x16xcomplex<f32>>
  }
}
