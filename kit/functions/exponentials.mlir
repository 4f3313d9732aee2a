!x = tensor<77x40xf32>
!w = tensor<40x301xf32>
!r = tensor<77x301xf32>
!rows = tensor<77xf32>

func.func @exponentials(%x: !x, %w: !w) -> !r {
  %p = einsum.contract "ij,jk->ik" (%x, %w) : (!x, !w) -> !r
  %e = math.exp %p : !r
  %sums = einsum.contract "ik->i" (%e) : (!r) -> !rows
  %one = arith.constant dense<1.0> : !rows
  %scales = arith.divf %one, %sums : !rows
  %r = einsum.contract "ik,i->ik" (%e, %scales) : (!r, !rows) -> !r
  return %r : !r
}
