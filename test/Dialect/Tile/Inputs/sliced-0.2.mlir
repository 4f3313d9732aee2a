module attributes {einsum.version = 1 : i64} {
  func.func @sliced(%arg0: !tile.buffer<f32> {tile.align = 4 : i64, tile.parameter = {align = 4 : i64, argument = 0 : i64, name = "a", shape = affine_map<() -> (6, 8)>, strides = affine_map<() -> (8, 1)>}}, %arg1: !tile.buffer<f32> {tile.align = 4 : i64, tile.parameter = {align = 4 : i64, argument = 1 : i64, name = "b", shape = affine_map<() -> (8, 5)>, strides = affine_map<() -> (5, 1)>}}, %arg2: !tile.buffer<f32> {tile.align = 4 : i64, tile.parameter = {align = 4 : i64, argument = 2 : i64, name = "v", shape = affine_map<() -> (5)>, strides = affine_map<() -> (1)>}}, %arg3: !tile.buffer<f32> {tile.align = 4 : i64, tile.parameter = {align = 4 : i64, name = "result", result = 0 : i64, shape = affine_map<() -> (6)>, strides = affine_map<() -> (1)>}}) attributes {tile.additive_if_zero = array<i64>, tile.slices = 6 : i64} {
    tile.kernel "sliced_0"[] extents affine_map<() -> (6)> reductions [] strides [affine_map<() -> (1)>] outputs(%arg3 : !tile.buffer<f32>) epilogue {
      %cst = arith.constant 0.000000e+00 : f32
      tile.yield %cst : f32
    }
    %0 = tile.slice %arg0[] periods [2, 1] parts [3, 2] steps affine_map<() -> (16, 4)> : !tile.buffer<f32>
    %1 = tile.slice %arg1[] periods [1] parts [2] steps affine_map<() -> (20)> : !tile.buffer<f32>
    %2 = tile.scratch[] affine_map<() -> (10)> : !tile.buffer<f32>
    tile.kernel "sliced_1"[] extents affine_map<() -> (2, 5, 4)> reductions [2] strides [affine_map<() -> (8, 0, 1)>, affine_map<() -> (0, 1, 5)>, affine_map<() -> (5, 1, 0)>] term_inputs(%0, %1 : !tile.buffer<f32>, !tile.buffer<f32>) outputs(%2 : !tile.buffer<f32>) term {
    ^bb0(%arg4: f32, %arg5: f32):
      %4 = arith.mulf %arg4, %arg5 : f32
      tile.yield %4 : f32
    } epilogue {
    ^bb0(%arg4: f32):
      tile.yield %arg4 : f32
    }
    %3 = tile.slice %arg3[] periods [2] parts [3] steps affine_map<() -> (2)> : !tile.buffer<f32>
    tile.kernel "sliced_2"[] extents affine_map<() -> (2, 5)> reductions [1] strides [affine_map<() -> (5, 1)>, affine_map<() -> (0, 1)>, affine_map<() -> (1, 0)>, affine_map<() -> (1, 0)>] term_inputs(%2, %arg2 : !tile.buffer<f32>, !tile.buffer<f32>) epilogue_inputs(%3 : !tile.buffer<f32>) outputs(%3 : !tile.buffer<f32>) term {
    ^bb0(%arg4: f32, %arg5: f32):
      %4 = arith.mulf %arg4, %arg5 : f32
      tile.yield %4 : f32
    } epilogue {
    ^bb0(%arg4: f32, %arg5: f32):
      %4 = arith.addf %arg5, %arg4 : f32
      tile.yield %4 : f32
    }
    return
  }
}
