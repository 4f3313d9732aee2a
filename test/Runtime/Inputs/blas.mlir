// Run-time extents, strides and scalars, accumulation, and several results.

// c = alpha * a @ b + beta * c, where a and c have leading dimensions.
func.func @gemm(%alpha: f32, %a: tensor<?x?xf32> {einsum.strides = strided<[?, 1]>},
                %b: tensor<?x?xf32>, %beta: f32,
                %c: tensor<?x?xf32> {einsum.strides = strided<[?, 1]>})
    -> (tensor<?x?xf32> {einsum.into = 4}) {
  %product = einsum.contract "mk,kn->mn" (%a, %b) : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  %sum = einsum.scale %alpha * %product + %beta * %c
      : (f32, tensor<?x?xf32>, f32, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %sum : tensor<?x?xf32>
}

func.func @margins(%a: tensor<?x5xi32>) -> (tensor<?xi32>, tensor<5xi32>) {
  %rows = einsum.contract "ij->i" (%a) : (tensor<?x5xi32>) -> tensor<?xi32>
  %columns = einsum.contract "ij->j" (%a) : (tensor<?x5xi32>) -> tensor<5xi32>
  return %rows, %columns : tensor<?xi32>, tensor<5xi32>
}
