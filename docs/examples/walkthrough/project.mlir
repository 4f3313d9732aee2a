// A low-rank projection whose result is wanted with its new index first.
func.func @project(%x: tensor<96x256x512xbf16>, %down: tensor<512x60xbf16>,
                   %up: tensor<1000x60xbf16>) -> tensor<1000x96x256xbf16> {
  %r = einsum.contract "abk,kr,jr->jab" (%x, %down, %up)
      : (tensor<96x256x512xbf16>, tensor<512x60xbf16>, tensor<1000x60xbf16>) -> tensor<1000x96x256xbf16>
  return %r : tensor<1000x96x256xbf16>
}
