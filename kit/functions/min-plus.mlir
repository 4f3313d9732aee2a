!a = tensor<70x61xf32>
!b = tensor<61x45xf32>
!r = tensor<70x45xf32>

func.func @min_plus(%a: !a, %b: !b) -> !r {
  %infinity = arith.constant dense<0x7F800000> : !r
  %r = linalg.generic {
      indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                       affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : !a, !b) outs(%infinity : !r) {
  ^bb0(%x: f32, %y: f32, %least: f32):
    %sum = arith.addf %x, %y : f32
    %next = arith.minimumf %least, %sum : f32
    linalg.yield %next : f32
  } -> !r
  return %r : !r
}
