!x = tensor<37x1001xf32>
!rows = tensor<37xf32>

func.func @moments(%x: !x) -> (!rows, !rows) {
  %zeros = arith.constant dense<0.0> : !rows
  %r:2 = linalg.reduce ins(%x, %x : !x, !x) outs(%zeros, %zeros : !rows, !rows) dimensions = [1]
      (%term: f32, %again: f32, %sum: f32, %squares: f32) {
    %square = arith.mulf %term, %again : f32
    %0 = arith.addf %sum, %term : f32
    %1 = arith.addf %squares, %square : f32
    linalg.yield %0, %1 : f32, f32
  }
  return %r#0, %r#1 : !rows, !rows
}
