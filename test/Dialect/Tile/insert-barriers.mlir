// DEFINE: %{check} = FileCheck %s --implicit-check-not=gpu.barrier --implicit-check-not=tile.commit \
// DEFINE:   --implicit-check-not=tile.wait --implicit-check-not=tile.fence \
// DEFINE:   --implicit-check-not=tile.drain --implicit-check-not=tile.cluster_barrier
// RUN: einsum-opt %s --einsum-insert-barriers | %{check}
// A second run adds nothing.
// RUN: einsum-opt %s --einsum-insert-barriers --einsum-insert-barriers | %{check}

#row = #tile.layout<"32 registers= lanes=a0,a1,a2,a3,a4 warps=">
!row = !tile.registers<f32, #row>
!shared = !tile.shared<f32>
!view = !tile.view<f32>
#long = affine_map<() -> (4096)>
#one = affine_map<() -> (1)>
#a = #tile.layout<"64x1x16 registers=c0,a3,c3 lanes=c1,c2,a0,a1,a2 warps=a4,a5">
#b = #tile.layout<"1x8x16 registers=c0,c3 lanes=c1,c2,b0,b1,b2 warps=_,_">
!sums = !tile.registers<f32, #tile.layout<"64x8x16 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=a4,a5">>
!halves = !tile.shared<f16>

// Two tiles share a barrier, and reads need none between them.
// CHECK-LABEL: @write_then_read(
// CHECK-COUNT-2: tile.write
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
func.func @write_then_read(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [32] of !shared at 0
    %q = tile.alloc [32] of !shared at 128
    tile.write %v, %p : !row, !shared
    tile.write %v, %q : !row, !shared
    tile.read %q : !shared -> !row
    tile.read %p : !shared -> !row
    tile.read %q : !shared -> !row
    gpu.terminator
  }
  return
}

// The second tile has the bytes of the first, and the third has its own.
// CHECK-LABEL: @reuse(
// CHECK: tile.read
// CHECK-NEXT: gpu.barrier
// CHECK: tile.write
// CHECK: tile.write
func.func @reuse(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %p = tile.alloc [32] of !shared at 0
    tile.read %p : !shared -> !row
    %q = tile.alloc [32] of !shared at 0
    tile.write %v, %q : !row, !shared
    %r = tile.alloc [32] of !shared at 128
    tile.write %v, %r : !row, !shared
    gpu.terminator
  }
  return
}

// Different stages do not collide, but an unknown stage may be any.
// CHECK-LABEL: @stages_apart(
// CHECK: tile.write
// CHECK-NEXT: tile.read
// CHECK-NEXT: tile.write
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
func.func @stages_apart(%g: index, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %p = tile.alloc [32] of !shared stages 3 at 0
    tile.write %v, %p[%c0] : !row, !shared
    tile.read %p[%c1] : !shared -> !row
    tile.write %v, %p[%c2] : !row, !shared
    tile.read %p[%n] : !shared -> !row
    gpu.terminator
  }
  return
}

// With one stage, a step waits for the last step's reads, and for its own copy.
// CHECK-LABEL: @one_stage(
// CHECK: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait 0
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
func.func @one_stage(%g: index, %a: !tile.buffer<f32>, %n: i32) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %view = tile.view %a[] ranks [1] extents #long strides #one : !tile.buffer<f32> -> !view
    %p = tile.alloc [32] of !shared at 0
    scf.for %i = %c0 to %n step %c1 : i32 {
      tile.copy %view[%i : i32] to %p by(#row) : !view -> !shared
      tile.read %p : !shared -> !row
    }
    gpu.terminator
  }
  return
}

// One barrier publishes the oldest stage and frees the one read last. Copies past
// the last step never start, so nothing is in flight when the tile is reused.
// CHECK-LABEL: @three_stages(
// CHECK: tile.copy
// CHECK-NEXT: tile.commit
// CHECK: tile.copy
// CHECK-NEXT: tile.commit
// CHECK: scf.for
// CHECK-NEXT: tile.wait 1
// CHECK-NEXT: gpu.barrier
// CHECK: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.read
// CHECK: scf.yield
// CHECK: gpu.barrier
// CHECK: tile.write
func.func @three_stages(%g: index, %a: !tile.buffer<f32>, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %view = tile.view %a[] ranks [1] extents #long strides #one : !tile.buffer<f32> -> !view
    %p = tile.alloc [32] of !shared stages 3 at 0
    %first = arith.cmpi slt, %c0, %n : i32
    tile.copy %view[%c0 : i32] to %p[%c0] by(#row) if %first : !view -> !shared
    %second = arith.cmpi slt, %c1, %n : i32
    tile.copy %view[%c1 : i32] to %p[%c1] by(#row) if %second : !view -> !shared
    scf.for %i = %c0 to %n step %c1 iter_args(%use = %c0, %fill = %c2) -> (i32, i32) : i32 {
      %ahead = arith.addi %i, %c2 : i32
      %exists = arith.cmpi slt, %ahead, %n : i32
      tile.copy %view[%ahead : i32] to %p[%fill] by(#row) if %exists : !view -> !shared
      tile.read %p[%use] : !shared -> !row
      %after = arith.addi %use, %c1 : i32
      %next = arith.remui %after, %c3 : i32
      scf.yield %next, %use : i32, i32
    }
    %q = tile.alloc [32] of !shared at 0
    tile.write %v, %q : !row, !shared
    gpu.terminator
  }
  return
}

// A loop that reads the next stage at the end of a step needs one barrier a
// step too, and one before the read that precedes it.
// CHECK-LABEL: @fragments_ahead(
// CHECK: tile.commit
// CHECK: tile.commit
// CHECK: tile.wait 1
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
// CHECK: scf.for
// CHECK: tile.commit
// CHECK-NEXT: tile.wait 1
// CHECK-NEXT: gpu.barrier
// CHECK: tile.read
func.func @fragments_ahead(%g: index, %a: !tile.buffer<f32>, %n: i32) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %view = tile.view %a[] ranks [1] extents #long strides #one : !tile.buffer<f32> -> !view
    %p = tile.alloc [32] of !shared stages 3 at 0
    tile.copy %view[%c0 : i32] to %p[%c0] by(#row) : !view -> !shared
    tile.copy %view[%c1 : i32] to %p[%c1] by(#row) : !view -> !shared
    tile.read %p[%c0] : !shared -> !row
    scf.for %i = %c0 to %n step %c1 iter_args(%use = %c1, %fill = %c2) -> (i32, i32) : i32 {
      tile.copy %view[%i : i32] to %p[%fill] by(#row) : !view -> !shared
      %after = arith.addi %fill, %c1 : i32
      %next = arith.remui %after, %c3 : i32
      tile.read %p[%use] : !shared -> !row
      scf.yield %fill, %next : i32, i32
    }
    gpu.terminator
  }
  return
}

// Only the first trip needs this barrier, so it goes before the loop.
// CHECK-LABEL: @before_the_loop(
// CHECK: tile.write
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: scf.for
func.func @before_the_loop(%g: index, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %p = tile.alloc [32] of !shared at 0
    tile.write %v, %p : !row, !shared
    scf.for %i = %c0 to %n step %c1 : i32 {
      tile.read %p : !shared -> !row
    }
    gpu.terminator
  }
  return
}

// A loop's barriers serve the write before it too,
// CHECK-LABEL: @some_trips(
// CHECK: scf.for
// CHECK-COUNT-2: gpu.barrier
// CHECK: }
// CHECK-NEXT: tile.read
func.func @some_trips(%g: index, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %p = tile.alloc [32] of !shared at 0
    %q = tile.alloc [32] of !shared at 128
    tile.write %v, %p : !row, !shared
    scf.for %i = %c0 to %c8 step %c1 : i32 {
      tile.write %v, %q : !row, !shared
      tile.read %q : !shared -> !row
    }
    tile.read %p : !shared -> !row
    gpu.terminator
  }
  return
}

// unless the loop may make no trip.
// CHECK-LABEL: @maybe_no_trips(
// CHECK: scf.for
// CHECK-COUNT-2: gpu.barrier
// CHECK: }
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
func.func @maybe_no_trips(%g: index, %n: i32, %v: !row) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %p = tile.alloc [32] of !shared at 0
    %q = tile.alloc [32] of !shared at 128
    tile.write %v, %p : !row, !shared
    scf.for %i = %c0 to %n step %c1 : i32 {
      tile.write %v, %q : !row, !shared
      tile.read %q : !shared -> !row
    }
    tile.read %p : !shared -> !row
    gpu.terminator
  }
  return
}

// The outer loop's copy arrives during the inner loop, whose commit and wait
// cover it.
// CHECK-LABEL: @nested(
// CHECK: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.copy
// CHECK-NEXT: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait 0
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
// CHECK-NEXT: }
// CHECK-NEXT: tile.read
func.func @nested(%g: index, %a: !tile.buffer<f32>, %n: i32) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c8 = arith.constant 8 : i32
    %view = tile.view %a[] ranks [1] extents #long strides #one : !tile.buffer<f32> -> !view
    %p = tile.alloc [32] of !shared at 0
    %q = tile.alloc [32] of !shared at 128
    scf.for %i = %c0 to %n step %c1 : i32 {
      tile.copy %view[%i : i32] to %p by(#row) : !view -> !shared
      scf.for %j = %c0 to %c8 step %c1 : i32 {
        tile.copy %view[%j : i32] to %q by(#row) : !view -> !shared
        tile.read %q : !shared -> !row
      }
      tile.read %p : !shared -> !row
    }
    gpu.terminator
  }
  return
}

// wgmma reads through the asynchronous proxy.
// CHECK-LABEL: @proxy_fence(
// CHECK-COUNT-2: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait 0
// CHECK-NEXT: tile.fence
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.wgmma
func.func @proxy_fence(%g: index, %h: !tile.buffer<f16> {tile.align = 16}, %sums: !sums) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %left = tile.view %h[] ranks [1, 0, 1] extents affine_map<() -> (64, 1024)>
        strides affine_map<() -> (1024, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %right = tile.view %h[] ranks [0, 1, 1] extents affine_map<() -> (8, 1024)>
        strides affine_map<() -> (1024, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %lhs = tile.alloc [64, 1, 16] of !halves at 0
    %rhs = tile.alloc [1, 8, 16] of !halves at 2048
    tile.copy %left[%c0, %c0, %c0 : i32, i32, i32] to %lhs by(#a) : !tile.view<f16> -> !halves
    tile.copy %right[%c0, %c0, %c0 : i32, i32, i32] to %rhs by(#b) : !tile.view<f16> -> !halves
    tile.wgmma "wgmma.m64k16.f16" %lhs as #a, %rhs as #b, %sums : !halves, !halves, !sums
    gpu.terminator
  }
  return
}

// The ring orders the two regions. The producer publishes a step late, so one
// group may stay in flight. The consumers have barriers for their own tile.
// CHECK-LABEL: @roles(
// CHECK: producer
// CHECK: tile.copy
// CHECK-NEXT: tile.commit
// CHECK-NEXT: tile.wait 1
// CHECK-NEXT: tile.fence
// CHECK: tile.publish
// CHECK: scf.yield
// CHECK: tile.wait 0
// CHECK-NEXT: tile.fence
// CHECK-NEXT: tile.publish
// CHECK: consumers
// CHECK: tile.release
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.write
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.read
func.func @roles(%g: index, %h: !tile.buffer<f16> {tile.align = 16}, %n: i32, %v: !row, %sums: !sums) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %right = tile.view %h[] ranks [0, 1, 1] extents affine_map<() -> (8, 1024)>
        strides affine_map<() -> (1024, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %lhs = tile.alloc [64, 1, 16] of !halves at 0
    %rhs = tile.alloc [1, 8, 16] of !halves stages 2 at 2048 pitch 1024
    %p = tile.alloc [32] of !shared at 4096
    %ring = tile.ring 2 fills 128 uses 4 at 4224
    tile.specialize registers [168, 88, 208] producer {
      %last:2 = scf.for %i = %c0 to %n step %c1 iter_args(%fill = %c0, %late = %c1) -> (i32, i32) : i32 {
        tile.acquire free %ring[%fill] lap %n
        tile.copy %right[%c0, %c0, %i : i32, i32, i32] to %rhs[%fill] by(#b) : !tile.view<f16> -> !halves
        %started = arith.cmpi sgt, %i, %c0 : i32
        tile.publish %ring[%late] if %started
        scf.yield %late, %fill : i32, i32
      }
      tile.publish %ring[%last#1]
      tile.yield
    } consumers 128 {
      scf.for %i = %c0 to %n step %c1 : i32 {
        tile.acquire %ring[%n] lap %n
        tile.wgmma "wgmma.m64k16.f16" %lhs as #a, %rhs as #b, %sums stage %n : !halves, !halves, !sums
        tile.release %ring[%n]
        tile.write %v, %p : !row, !shared
        tile.read %p : !shared -> !row
      }
      tile.yield
    }
    gpu.terminator
  }
  return
}

// TMA may read the tile until the next trip writes it, or the block ends.
// CHECK-LABEL: @send(
// CHECK: scf.for
// CHECK-NEXT: tile.drain
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.write
// CHECK-NEXT: tile.fence
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tile.send
// CHECK-NEXT: }
// CHECK-NEXT: tile.drain
func.func @send(%g: index, %v: !row, %out: !tile.buffer<f32>, %n: i32, %step: i32) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %view = tile.view %out[] ranks [1] extents #long strides #one : !tile.buffer<f32> -> !view
    %p = tile.alloc [32] of !shared at 0
    scf.for %i = %step to %n step %step : i32 {
      tile.write %v, %p : !row, !shared
      tile.send %p to %view[%i : i32] : !shared -> !view
    }
    gpu.terminator
  }
  return
}

// Scatters share the cluster's barriers, which order the block's own accesses too.
// CHECK-LABEL: @scatter(
// CHECK: tile.read
// CHECK: tile.cluster_barrier
// CHECK-NEXT: tile.scatter
// CHECK-NEXT: tile.scatter
// CHECK-NEXT: tile.cluster_barrier
// CHECK-NEXT: tile.read
func.func @scatter(%g: index, %v: !row, %rank: i32) {
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %g, %by = %g, %bz = %g) {
    %old = tile.alloc [32] of !shared at 0
    tile.read %old : !shared -> !row
    %p = tile.alloc [32] of !shared stages 2 at 0
    %q = tile.alloc [32] of !shared stages 2 at 256
    tile.scatter %v, %p[%rank] : !row, !shared
    tile.scatter %v, %q[%rank] : !row, !shared
    tile.read %p[%rank] : !shared -> !row
    gpu.terminator
  }
  return
}
