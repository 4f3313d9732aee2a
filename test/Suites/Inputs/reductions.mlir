// Reductions whose state is several values, and views between reductions.

#in = affine_map<(i, k) -> (i, k)>
#row = affine_map<(i, k) -> (i)>

func.func @argmax(%x: tensor<?x1000xf32> {einsum.hints = [#einsum.hint<typical = 9>]})
    -> (tensor<?xf32>, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %lowest = arith.constant 0xFF800000 : f32
  %first = arith.constant 0 : i64
  %n = tensor.dim %x, %c0 : tensor<?x1000xf32>
  %values = tensor.splat %lowest[%n] : tensor<?xf32>
  %places = tensor.splat %first[%n] : tensor<?xi64>
  %r:2 = linalg.generic {indexing_maps = [#in, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x1000xf32>) outs(%values, %places : tensor<?xf32>, tensor<?xi64>) {
  ^bb0(%v: f32, %best: f32, %where: i64):
    %k = linalg.index 1 : index
    %here = arith.index_cast %k : index to i64
    %greater = arith.cmpf ugt, %v, %best : f32
    %ordered = arith.cmpf ord, %best, %best : f32
    %takes = arith.andi %greater, %ordered : i1
    %value = arith.select %takes, %v, %best : f32
    %place = arith.select %takes, %here, %where : i64
    linalg.yield %value, %place : f32, i64
  } -> (tensor<?xf32>, tensor<?xi64>)
  return %r#0, %r#1 : tensor<?xf32>, tensor<?xi64>
}

func.func @logsumexp(%x: tensor<?x1000xf32> {einsum.hints = [#einsum.hint<typical = 9>]}) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %lowest = arith.constant 0xFF800000 : f32
  %n = tensor.dim %x, %c0 : tensor<?x1000xf32>
  %start = tensor.splat %lowest[%n] : tensor<?xf32>
  %r = linalg.generic {indexing_maps = [#in, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x1000xf32>) outs(%start : tensor<?xf32>) {
  ^bb0(%v: f32, %total: f32):
    %a = math.exp %total : f32
    %b = math.exp %v : f32
    %sum = arith.addf %a, %b : f32
    %next = math.log %sum : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %r : tensor<?xf32>
}

func.func @softmax(%x: tensor<?x1000xf32> {einsum.hints = [#einsum.hint<typical = 9>]}) -> tensor<?x25xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x1000xf32>
  %empty = tensor.empty(%n) : tensor<?x1000xf32>
  %p = linalg.softmax dimension(1) ins(%x : tensor<?x1000xf32>) outs(%empty : tensor<?x1000xf32>) -> tensor<?x1000xf32>
  %odd = tensor.extract_slice %p[0, 1] [%n, 500] [1, 2] : tensor<?x1000xf32> to tensor<?x500xf32>
  %groups = tensor.expand_shape %odd [[0], [1, 2]] output_shape [%n, 20, 25] : tensor<?x500xf32> into tensor<?x20x25xf32>
  %r = einsum.contract "ijk->ik" (%groups) : (tensor<?x20x25xf32>) -> tensor<?x25xf32>
  return %r : tensor<?x25xf32>
}
