!a = tensor<2003x104xf16>
!b = tensor<104x24xf16>
!c = tensor<24x72xf16>
!p = tensor<2003x24xf16>
!r = tensor<2003x72xf16>

func.func @chain(%a: !a, %b: !b, %c: !c) -> !r {
  %p = einsum.contract "ij,jk->ik" (%a, %b) : (!a, !b) -> !p
  %q = math.absf %p : !p
  %r = einsum.contract "ik,kl->il" (%q, %c) : (!p, !c) -> !r
  return %r : !r
}
