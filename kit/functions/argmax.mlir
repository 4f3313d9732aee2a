!x = tensor<37x1001xf16>
!peaks = tensor<37xf16>
!positions = tensor<37xi64>

func.func @argmax(%x: !x) -> (!peaks, !positions) {
  %least = arith.constant dense<0xFC00> : !peaks
  %zeros = arith.constant dense<0> : !positions
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>,
                       affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%least, %zeros : !peaks, !positions) {
  ^bb0(%term: f16, %peak: f16, %position: i64):
    %k = linalg.index 1 : index
    %here = arith.index_cast %k : index to i64
    %greater = arith.cmpf ugt, %term, %peak : f16
    %number = arith.cmpf ord, %peak, %peak : f16
    %takes = arith.andi %greater, %number : i1
    %0 = arith.select %takes, %term, %peak : f16
    %1 = arith.select %takes, %here, %position : i64
    linalg.yield %0, %1 : f16, i64
  } -> (!peaks, !positions)
  return %r#0, %r#1 : !peaks, !positions
}
