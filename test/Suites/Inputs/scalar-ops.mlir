func.func @rare(%x: tensor<64xf32>, %n: tensor<64xi8>)
    -> (tensor<64xf32>, tensor<64xi1>, tensor<64xi1>, tensor<64xi1>, tensor<64xi8>, tensor<64xi8>) {
  %five = arith.constant dense<5> : tensor<64xi8>
  %small = arith.remsi %n, %five : tensor<64xi8>
  %power = math.fpowi %x, %small : tensor<64xf32>, tensor<64xi8>
  %root = math.sqrt %x : tensor<64xf32>
  %nan = math.isnan %root : tensor<64xf32>
  %finite = math.isfinite %root : tensor<64xf32>
  %divisor = arith.sitofp %small : tensor<64xi8> to tensor<64xf32>
  %quotient = arith.divf %x, %divisor : tensor<64xf32>
  %infinite = math.isinf %quotient : tensor<64xf32>
  %leading = math.ctlz %small : tensor<64xi8>
  %trailing = math.cttz %small : tensor<64xi8>
  return %power, %nan, %finite, %infinite, %leading, %trailing
      : tensor<64xf32>, tensor<64xi1>, tensor<64xi1>, tensor<64xi1>, tensor<64xi8>, tensor<64xi8>
}
