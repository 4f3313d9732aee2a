// Traced from docs/examples/python/fused.py by benchmarks/trace_examples.py.
func.func @"lora"(%arg0: tensor<8x1024x32x128xbf16> {einsum.name = "x"}, %arg1: tensor<32x128x16xbf16> {einsum.name = "down"}, %arg2: tensor<16x4096xbf16> {einsum.name = "up"})
    -> (tensor<8x1024x4096xbf16>) {
  %0 = einsum.contract "BTNH,NHr,rD->BTD" (%arg0, %arg1, %arg2) : (tensor<8x1024x32x128xbf16>, tensor<32x128x16xbf16>, tensor<16x4096xbf16>) -> tensor<8x1024x4096xbf16>
  return %0 : tensor<8x1024x4096xbf16>
}
