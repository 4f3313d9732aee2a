!b = !tile.buffer<f32>
func.func @f(%a: !b {tile.align = 4, tile.parameter = {align = 4, argument = 0, name = "a", shape = affine_map<() -> (1003, 24)>, strides = affine_map<() -> (24, 1)>}}, %w: !b {tile.align = 4, tile.parameter = {align = 4, argument = 1, name = "w", shape = affine_map<() -> (24, 16)>, strides = affine_map<() -> (16, 1)>}}, %r: !b {tile.align = 4, tile.parameter = {align = 4, result = 0, name = "r", shape = affine_map<() -> (1003)>, strides = affine_map<() -> (1)>}}
  ) attributes {tile.memory_limit = 16384, tile.slice_count = 5, tile.additive_if_zero = array<i64>} {
  %c0 = arith.constant 0 : index
  %n = arith.constant 1003 : index  %c = arith.constant 208 : index
  tile.launch attributes {tile.partial_only} { tile.kernel "f_0"[%n] extents affine_map<()[n] -> (n)> reductions [] strides [affine_map<()[n] -> (1)>] outputs(%r : !b) epilogue {
    %z = arith.constant 0.0 : f32
    tile.yield %z : f32 } }
  scf.for %i = %c0 to %n step %c {
    %left = arith.subi %n, %i : index
    %s = arith.minsi %c, %left : index
    %p = tile.offset %a[%i] affine_map<()[i] -> (i * 24)> : !b
    %t = tile.scratch[%c] affine_map<()[c] -> (c * 16)> : !b
    tile.kernel "f_1"[%n, %s] extents affine_map<()[n, s] -> (s, 16, 24)> reductions [2] strides [affine_map<()[n, s] -> (24, 0, 1)>, affine_map<()[n, s] -> (0, 1, 16)>, affine_map<()[n, s] -> (16, 1, 0)>] term_inputs(%p, %w : !b, !b) outputs(%t : !b) term {
    ^bb0(%x: f32, %y: f32):
      %m = arith.mulf %x, %y : f32
      tile.yield %m : f32 } epilogue {
    ^bb0(%x: f32):
      tile.yield %x : f32 }
    %o = tile.offset %r[%i] affine_map<()[i] -> (i)> : !b
    tile.kernel "f_2"[%s] extents affine_map<()[s] -> (s, 16)> reductions [1] strides [affine_map<()[s] -> (16, 1)>, affine_map<()[s] -> (1, 0)>] term_inputs(%t : !b) outputs(%o : !b) term {
    ^bb0(%x: f32):
      tile.yield %x : f32 } epilogue {
    ^bb0(%x: f32):
      %j = tile.index 0 : index
      %g = arith.addi %j, %i : index
      %h = arith.index_cast %g : index to i32
      %k = arith.sitofp %h : i32 to f32
      %y = arith.addf %x, %k : f32
      tile.yield %y : f32 }
  } {tile.slices}
  return
}