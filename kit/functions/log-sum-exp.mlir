!x = tensor<37x1001xf32>
!rows = tensor<37xf32>

func.func @log_sum_exp(%x: !x) -> !rows {
  %least = arith.constant dense<0xFF800000> : !rows
  %r = linalg.reduce ins(%x : !x) outs(%least : !rows) dimensions = [1]
      (%term: f32, %total: f32) {
    %0 = math.exp %total : f32
    %1 = math.exp %term : f32
    %2 = arith.addf %0, %1 : f32
    %3 = math.log %2 : f32
    linalg.yield %3 : f32
  }
  return %r : !rows
}
