// The quadratic ring term of the coupled-cluster doubles equations, for 7
// occupied orbitals (i, j, k, l) and 23 virtual ones (a, b, c, d).
func.func @ring(%t: tensor<7x7x23x23xf64> {einsum.name = "t"},
                %v: tensor<7x7x23x23xf64> {einsum.name = "v"}) -> tensor<7x7x23x23xf64> {
  %r = einsum.contract "ikac,klcd,jlbd->ijab" (%t, %v, %t)
      : (tensor<7x7x23x23xf64>, tensor<7x7x23x23xf64>, tensor<7x7x23x23xf64>) -> tensor<7x7x23x23xf64>
  return %r : tensor<7x7x23x23xf64>
}
