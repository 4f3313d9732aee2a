!b = tensor<72x9x24xf16>
!r = tensor<9x24x9x24xf32>

// The sums are symmetric, but the result is not.
func.func @gram(%b: !b, %alpha: f32, %beta: f32, %c: !r) -> (!r {einsum.into = 3}) {
  %p = einsum.contract "Lia,Ljb->iajb" (%b, %b) : (!b, !b) -> !r
  %r = einsum.scale %alpha * %p + %beta * %c : (f32, !r, f32, !r) -> !r
  return %r : !r
}
