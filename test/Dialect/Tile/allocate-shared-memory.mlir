// RUN: einsum-opt %s --einsum-allocate-shared-memory | einsum-opt | FileCheck %s

#row = #tile.layout<"32 registers= lanes=a0,a1,a2,a3,a4 warps=">
!row = !tile.registers<f32, #row>
!shared = !tile.shared<f32>
#a = #tile.layout<"64x1x16 registers=c0,a3,c3 lanes=c1,c2,a0,a1,a2 warps=a4,a5">
#b = #tile.layout<"1x8x16 registers=c0,c3 lanes=c1,c2,b0,b1,b2 warps=_,_">
!sums = !tile.registers<f32, #tile.layout<"64x8x16 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=a4,a5">>
!halves = !tile.shared<f16>

// Each stage starts at a multiple of 128 bytes.
// CHECK-LABEL: @both_live(
// CHECK: %[[BYTES:.*]] = arith.constant 896 : i32
// CHECK: dynamic_shared_memory_size %[[BYTES]]
// CHECK: stages 3 at 0 pitch 256
// CHECK: tile.alloc [32] {{.*}} at 768{{$}}
func.func @both_live(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [40] of !shared stages 3
    %q = tile.alloc [32] of !shared
    tile.write %v, %q : !row, !shared
    tile.read %p : !shared -> !tile.registers<f32, #tile.layout<"40 registers=a3,a4,a5 lanes=a0,a1,a2,_,_ warps=">>
    gpu.terminator
  }
  return
}

// A dead tile gives its bytes to the next.
// CHECK-LABEL: @reuse(
// CHECK-COUNT-2: at 0{{$}}
func.func @reuse(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [32] of !shared
    tile.write %v, %p : !row, !shared
    %q = tile.alloc [32] of !shared
    tile.write %v, %q : !row, !shared
    gpu.terminator
  } {tile.shared_budget = 128 : i32}
  return
}

// Reuse costs a barrier, so it is not done if the budget has room.
// CHECK-LABEL: @room_to_spare(
// CHECK: at 0{{$}}
// CHECK: at 128{{$}}
func.func @room_to_spare(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [32] of !shared
    tile.write %v, %p : !row, !shared
    %q = tile.alloc [32] of !shared
    tile.write %v, %q : !row, !shared
    gpu.terminator
  } {tile.shared_budget = 256 : i32}
  return
}

// A tile that a loop reads is live in all of the loop.
// CHECK-LABEL: @live_round_a_loop(
// CHECK: at 0{{$}}
// CHECK: at 128{{$}}
func.func @live_round_a_loop(%g: index, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %p = tile.alloc [32] of !shared
    scf.for %i = %c0 to %n step %c1 : i32 {
      tile.read %p : !shared -> !row
      %q = tile.alloc [32] of !shared
      tile.write %v, %q : !row, !shared
    }
    gpu.terminator
  }
  return
}

// Either of two reuses would meet the budget. The one outside the loop is taken.
// CHECK-LABEL: @reuse_outside_loops(
// CHECK: at 0{{$}}
// CHECK: at 0{{$}}
// CHECK: scf.for
// CHECK: at 128{{$}}
func.func @reuse_outside_loops(%g: index, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %p = tile.alloc [32] of !shared
    tile.write %v, %p : !row, !shared
    %q = tile.alloc [32] of !shared
    tile.write %v, %q : !row, !shared
    scf.for %i = %c0 to %n step %c1 : i32 {
      %r = tile.alloc [32] of !shared
      tile.write %v, %r : !row, !shared
    }
    gpu.terminator
  } {tile.shared_budget = 256 : i32}
  return
}

// wgmma needs multiples of 1,024. Both regions run at once, so a tile that
// either uses is live in both. The ring comes last.
// CHECK-LABEL: @warpgroups(
// CHECK: arith.constant 7200 : i32
// CHECK: stages 2 at 0 pitch 2048
// CHECK: stages 2 at 4096 pitch 1024
// CHECK: tile.alloc [32] {{.*}} at 6144
// CHECK: tile.ring 2 fills 1 uses 4 at 7168
func.func @warpgroups(%g: index, %v: !row, %sums: !sums) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %lhs = tile.alloc [64, 1, 16] of !halves stages 2
    %rhs = tile.alloc [1, 8, 16] of !halves stages 2
    %p = tile.alloc [32] of !shared
    %ring = tile.ring 2 fills 1 uses 4
    tile.specialize registers [168, 40, 232] producer {
      tile.yield
    } consumers 128 {
      tile.wgmma "wgmma.m64k16.f16" %lhs as #a, %rhs as #b, %sums stage %c0 : !halves, !halves, !sums
      tile.write %v, %p : !row, !shared
      tile.yield
    }
    gpu.terminator
  }
  return
}

// Offsets that are there stay.
// CHECK-LABEL: @given(
// CHECK: arith.constant 640 : i32
// CHECK: at 512
func.func @given(%g: index) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [32] of !shared at 512
    gpu.terminator
  }
  return
}
