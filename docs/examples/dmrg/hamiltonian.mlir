// The inner step of DMRG: the effective Hamiltonian of one site, applied to
// that site's tensor. The bond dimensions a, b, A and B are given at run time.
#bond = #einsum.hint<typical = 256, max = 8192>

func.func @apply_hamiltonian(
    %left: tensor<?x5x?xf64> {einsum.name = "left", einsum.hints = [#bond, #bond]},
    %mpo: tensor<5x5x2x2xf64> {einsum.name = "mpo"},
    %right: tensor<?x5x?xf64> {einsum.name = "right", einsum.hints = [#bond, #bond]},
    %state: tensor<?x2x?xf64> {einsum.name = "state"}) -> tensor<?x2x?xf64> {
  %result = einsum.contract "awA,wxsS,bxB,ASB->asb" (%left, %mpo, %right, %state)
      : (tensor<?x5x?xf64>, tensor<5x5x2x2xf64>, tensor<?x5x?xf64>, tensor<?x2x?xf64>) -> tensor<?x2x?xf64>
  return %result : tensor<?x2x?xf64>
}
