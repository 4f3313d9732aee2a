// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"interpolate"(%arg0: tensor<8x8xf64> {einsum.name = "basis"}, %arg1: tensor<100003x8x8x8xf64> {einsum.name = "field"})
    -> (tensor<100003x8x8x8xf64>) {
  %0 = einsum.contract "ia,jb,kc,eabc->eijk" (%arg0, %arg0, %arg0, %arg1) : (tensor<8x8xf64>, tensor<8x8xf64>, tensor<8x8xf64>, tensor<100003x8x8x8xf64>) -> tensor<100003x8x8x8xf64>
  return %0 : tensor<100003x8x8x8xf64>
}
