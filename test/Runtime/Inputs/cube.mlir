// Needs a workspace, and promises bounds on its one extent.
func.func @cube(%a: tensor<?x?xf64> {
    einsum.name = "a",
    einsum.hints = [#einsum.hint<typical = 64, max = 4096, multiple_of = 2>, #einsum.hint<>]})
    -> tensor<?x?xf64> {
  %s = einsum.contract "ij,jk->ik" (%a, %a) {einsum.materialize}
      : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
  %r = einsum.contract "ik,kl->il" (%s, %a)
      : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}
