// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"density"(%arg0: tensor<512x16384xf64> {einsum.name = "orbitals"}, %arg1: tensor<512x512xf64> {einsum.name = "matrix"})
    -> (tensor<16384xf64>) {
  %0 = einsum.contract "ig,ij,jg->g" (%arg0, %arg1, %arg0) : (tensor<512x16384xf64>, tensor<512x512xf64>, tensor<512x16384xf64>) -> tensor<16384xf64>
  return %0 : tensor<16384xf64>
}
