// A linear layer, for a batch of any size.
func.func @layer(%x: tensor<?x64xf32> {einsum.name = "x", einsum.hints = [#einsum.hint<typical = 512>]},
                 %w: tensor<48x64xf32> {einsum.name = "w"}) -> tensor<?x48xf32> {
  %y = einsum.contract "bi,oi->bo" (%x, %w) : (tensor<?x64xf32>, tensor<48x64xf32>) -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}
