func.func private @square(%x: tensor<?x19xf32>) -> tensor<?x19xf32> {
  %r = arith.mulf %x, %x : tensor<?x19xf32>
  return %r : tensor<?x19xf32>
}

func.func @gaussian(%x: tensor<?x3xf32> {einsum.hints = [#einsum.hint<typical = 70>]},
                    %y: tensor<19x3xf32>, %v: tensor<19x5xf32>) -> tensor<?x5xf32> {
  %dot = einsum.contract "id,jd->ij" (%x, %y)
      : (tensor<?x3xf32>, tensor<19x3xf32>) -> tensor<?x19xf32>
  %square = func.call @square(%dot) : (tensor<?x19xf32>) -> tensor<?x19xf32>
  %negated = arith.negf %square : tensor<?x19xf32>
  %weights = math.exp %negated : tensor<?x19xf32>
  %r = einsum.contract "ij,jv->iv" (%weights, %v)
      : (tensor<?x19xf32>, tensor<19x5xf32>) -> tensor<?x5xf32>
  return %r : tensor<?x5xf32>
}

func.func @foreign(%a: tensor<33x17xf64>, %b: tensor<17x9xf64>)
    -> (tensor<9x33xf64>, tensor<33xf64>) {
  %zero = arith.constant dense<0.0> : tensor<33x9xf64>
  %product = linalg.matmul ins(%a, %b : tensor<33x17xf64>, tensor<17x9xf64>)
                           outs(%zero : tensor<33x9xf64>) -> tensor<33x9xf64>
  %empty = tensor.empty() : tensor<9x33xf64>
  %turned = linalg.transpose ins(%product : tensor<33x9xf64>)
                             outs(%empty : tensor<9x33xf64>) permutation = [1, 0]
  %lowest = arith.constant dense<0xFFF0000000000000> : tensor<33xf64>
  %largest = linalg.reduce { arith.maximumf } ins(%product : tensor<33x9xf64>)
                                              outs(%lowest : tensor<33xf64>) dimensions = [1]
  return %turned, %largest : tensor<9x33xf64>, tensor<33xf64>
}

func.func @update(%a: tensor<64x40xbf16>, %b: tensor<40x32xbf16>,
                  %c: tensor<64x32xf32> {einsum.strides = strided<[1, 70]>},
                  %alpha: f32, %beta: f32) -> (tensor<64x32xf32> {einsum.into = 2}) {
  %p = einsum.contract "ij,jk" (%a, %b)
      : (tensor<64x40xbf16>, tensor<40x32xbf16>) -> tensor<64x32xf32>
  %r = einsum.scale %alpha * %p + %beta * %c
      : (f32, tensor<64x32xf32>, f32, tensor<64x32xf32>) -> tensor<64x32xf32>
  return %r : tensor<64x32xf32>
}
