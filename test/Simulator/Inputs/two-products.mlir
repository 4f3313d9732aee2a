// A kernel of a shape that tiling does not make: a marked loop with two products,
// inside a loop that fills a tile of its own. In steps of 16 columns, it gives
// the sum of q[j] @ (b[i] + c[i]).T over i < j < 4, so one inner loop is empty.

#a = #tile.layout<"64x1x16 registers=c0,a3,c3 lanes=c1,c2,a0,a1,a2 warps=a4,a5">
#b = #tile.layout<"1x8x16 registers=c0,c3 lanes=c1,c2,b0,b1,b2 warps=_,_">
#copy_a = #tile.layout<"64x1x16 registers=c0,c1,c2 lanes=c3,a0,a1,a2,a3 warps=a4,a5">
#copy_b = #tile.layout<"1x8x16 registers=c0,c1,c2 lanes=c3,b0,b1,b2,_ warps=_,_">
!sums = !tile.registers<f32, #tile.layout<"64x8x16 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=a4,a5">>
!result = !tile.registers<f32, #tile.layout<"64x8x1 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=a4,a5">>
!halves = !tile.shared<f16>

func.func @products(%q: !tile.buffer<f16> {tile.align = 16}, %b: !tile.buffer<f16> {tile.align = 16},
    %c: !tile.buffer<f16> {tile.align = 16}, %out: !tile.buffer<f32> {tile.align = 16}) {
  %one = arith.constant 1 : index
  %blocks = arith.constant 5 : index
  %threads = arith.constant 128 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %blocks, %gy = %one, %gz = %one)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %one, %bz = %one) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c4 = arith.constant 4 : i32
    %block = arith.index_cast %x : index to i32
    %qs = tile.view %q[] ranks [1, 0, 1] extents affine_map<() -> (320, 64)>
        strides affine_map<() -> (64, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %bs = tile.view %b[] ranks [0, 1, 1] extents affine_map<() -> (8, 48)>
        strides affine_map<() -> (48, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %cs = tile.view %c[] ranks [0, 1, 1] extents affine_map<() -> (8, 48)>
        strides affine_map<() -> (48, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %outs = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (320, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %zero = tile.map() {
      %0 = arith.constant 0.0 : f32
      tile.yield %0 : f32
    } : () -> !sums
    %total = scf.for %j = %c0 to %c4 step %c1 iter_args(%before = %zero) -> !sums : i32 {
      %qt = tile.alloc [64, 1, 16] of !halves
      %bt = tile.alloc [1, 8, 16] of !halves
      %ct = tile.alloc [1, 8, 16] of !halves
      tile.copy %qs[%block, %c0, %j : i32, i32, i32] to %qt by(#copy_a) : !tile.view<f16> -> !halves
      %after = scf.for %i = %c0 to %j step %c1 iter_args(%sums = %before) -> !sums : i32 {
        tile.copy %bs[%c0, %c0, %i : i32, i32, i32] to %bt by(#copy_b) : !tile.view<f16> -> !halves
        %first = tile.wgmma "wgmma.m64k16.f16" %qt as #a, %bt as #b, %sums : !halves, !halves, !sums
        tile.copy %cs[%c0, %c0, %i : i32, i32, i32] to %ct by(#copy_b) : !tile.view<f16> -> !halves
        %second = tile.wgmma "wgmma.m64k16.f16" %qt as #a, %ct as #b, %first : !halves, !halves, !sums
        scf.yield %second : !sums
      } {tile.stages = 3 : i32}
      scf.yield %after : !sums
    }
    %result = tile.relabel %total : !sums -> !result
    tile.store %result, %outs[%block, %c0, %c0 : i32, i32, i32] : !result, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "products", tile.resident = 1 : i32}
  return
}
