// RUN: einsum-opt %s --einsum-split-k | einsum-opt --mlir-print-local-scope | FileCheck %s
// RUN: not einsum-opt %s --einsum-tile-for-gpu 2>&1 | FileCheck %s --check-prefix=EARLY

!f32 = !tile.buffer<f32>
!i32 = !tile.buffer<i32>

// 1000 terms in steps of 32 make three parts of 352. The first launch gains a
// parallel loop over the parts. The second reduces that loop, and takes the epilogue.
// CHECK-LABEL: func.func @rows
// CHECK-NEXT: %[[PARTS:.*]] = tile.scratch[] affine_map<() -> (12)>
// CHECK-NEXT: tile.launch
// CHECK-NEXT: tile.kernel "rows"[] extents affine_map<() -> (4, 1000, 3)> reductions [1]
// CHECK-SAME: outputs(%[[PARTS]] :
// CHECK-SAME: split_chunk = affine_map<() -> (352)>, split_loop = 2
// CHECK-NOT: math.sqrt
// CHECK: tile.launch
// CHECK-NEXT: tile.kernel "rows_sum"[] extents affine_map<() -> (4, 1, 3)> reductions [2]
// CHECK-SAME: term_inputs(%[[PARTS]] :
// CHECK: math.sqrt
// EARLY: run --einsum-split-k first
func.func @rows(%a: !f32, %r: !f32) {
  tile.launch {
    tile.kernel "rows"[] extents affine_map<() -> (4, 1000)> reductions [1]
        strides [affine_map<() -> (1000, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%r : !f32) identity [0.0 : f32]
        schedule <"scalar axes=p4:0,k32:1 lanes=b0,b1,b2,b3,b4 warps= split=3"> term {
    ^bb0(%x: f32):
      tile.yield %x : f32
    } merge {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      tile.yield %0 : f32
    } epilogue {
    ^bb0(%total: f32):
      %0 = math.sqrt %total : f32
      tile.yield %0 : f32
    }
  }
  return
}

// Each value of the state gets a buffer, and both launches have the same identity and
// merge. Loop 1 keeps its whole extent, so `tile.index` still counts from the row's start.
// CHECK-LABEL: func.func @argmax
// CHECK-NEXT: %[[KEYS:.*]] = tile.scratch[] affine_map<() -> (8)> : !tile.buffer<f32>
// CHECK-NEXT: %[[PLACES:.*]] = tile.scratch[] affine_map<() -> (8)> : !tile.buffer<i32>
// CHECK: tile.kernel "argmax"[] extents affine_map<() -> (4, 1000, 2)>
// CHECK-SAME: outputs(%[[KEYS]], %[[PLACES]] : {{.*}} identity [0xFF800000 : f32, 2147483647 : i32]
// CHECK: tile.index 1
// CHECK: arith.cmpf ogt
// CHECK: tile.kernel "argmax_sum"
// CHECK-SAME: term_inputs(%[[KEYS]], %[[PLACES]] : {{.*}} identity [0xFF800000 : f32, 2147483647 : i32]
// CHECK-NOT: tile.index
// CHECK: arith.cmpf ogt
func.func @argmax(%a: !f32, %where: !i32) {
  tile.launch {
    tile.kernel "argmax"[] extents affine_map<() -> (4, 1000)> reductions [1]
        strides [affine_map<() -> (1000, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%where : !i32) identity [0xFF800000 : f32, 2147483647 : i32]
        schedule <"scalar axes=p4:0,k32:1 lanes=b0,b1,b2,b3,b4 warps= split=2"> term {
    ^bb0(%x: f32):
      %0 = tile.index 1 : index
      %1 = arith.index_cast %0 : index to i32
      tile.yield %x, %1 : f32, i32
    } merge {
    ^bb0(%x: f32, %i: i32, %y: f32, %j: i32):
      %greater = arith.cmpf ogt, %y, %x : f32
      %equal = arith.cmpf oeq, %y, %x : f32
      %earlier = arith.cmpi slt, %j, %i : i32
      %takes = arith.select %equal, %earlier, %greater : i1
      %0 = arith.select %takes, %y, %x : f32
      %1 = arith.select %takes, %j, %i : i32
      tile.yield %0, %1 : f32, i32
    } epilogue {
    ^bb0(%x: f32, %i: i32):
      tile.yield %i : i32
    }
  }
  return
}

// A chain is split at its last kernel. The kernel that feeds it stays in the first launch.
// CHECK-LABEL: func.func @chain
// CHECK: tile.launch
// CHECK-NEXT: tile.link
// CHECK-NEXT: tile.kernel "chain"[] extents affine_map<() -> (100, 64)>
// CHECK-NOT: tile.launch
// CHECK: tile.kernel "chain"[] extents affine_map<() -> (100, 2)> {{.*}} split_loop = 1
// CHECK: tile.launch
// CHECK-NEXT: tile.kernel "chain_sum"
func.func @chain(%a: !f32, %b: !f32, %r: !f32) {
  tile.launch {
    %sums = tile.link : !f32
    tile.kernel "chain"[] extents affine_map<() -> (100, 64)> reductions [1]
        strides [affine_map<() -> (64, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%sums : !f32) identity [0.0 : f32]
        schedule <"scalar axes=p32:0,k4:1 lanes=a0,a1,a2,a3,a4 warps="> term {
    ^bb0(%x: f32):
      tile.yield %x : f32
    } merge {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      tile.yield %0 : f32
    } epilogue {
    ^bb0(%total: f32):
      %0 = math.exp %total : f32
      tile.yield %0 : f32
    }
    tile.kernel "chain"[] extents affine_map<() -> (100)> reductions [0]
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>, affine_map<() -> (0)>]
        term_inputs(%sums, %b : !f32, !f32) outputs(%r : !f32) identity [0.0 : f32]
        schedule <"scalar axes=k32:0 lanes=a0,a1,a2,a3,a4 warps= split=2"> term {
    ^bb0(%x: f32, %y: f32):
      %0 = arith.mulf %x, %y : f32
      tile.yield %0 : f32
    } merge {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      tile.yield %0 : f32
    } epilogue {
    ^bb0(%total: f32):
      tile.yield %total : f32
    }
  }
  return
}

// With run-time extents the number of parts is one more symbol. The schedule has 2 blocks
// of 16 steps each, far from a full chip. So a call gets a part for each 16 steps, until
// there is a block for each of the 132 multiprocessors.
// CHECK-LABEL: func.func @open
// CHECK-DAG: arith.constant 132
// CHECK-DAG: arith.constant 16
// CHECK: %[[ROOM:.*]] = arith.maxsi
// CHECK: arith.divui
// CHECK: arith.ceildivsi
// CHECK: %[[COUNT:.*]] = arith.ceildivsi
// CHECK-NEXT: tile.scratch[%[[ROOM]]] affine_map<()[s0] -> (s0)>
// CHECK: tile.kernel "open"[%{{.*}}, %[[COUNT]]] extents affine_map<()[s0, s1] -> (4, s0, s1)>
// CHECK-SAME: split_chunk = affine_map<()[s0, s1] -> ((s0 ceildiv (s1 * 32)) * 32)>
// CHECK: tile.kernel "open_sum"[%{{.*}}, %[[COUNT]]] extents affine_map<()[s0, s1] -> (4, 1, s1)>
// The workspace must serve every trip of a loop, so there the count is the schedule's.
// CHECK: scf.for
// CHECK: tile.kernel "looped"[%{{.*}}] extents affine_map<()[s0] -> (4, s0, 2)>
func.func @open(%a: !f32, %r: !f32, %n: index {tile.typical = 1024}) {
  tile.launch {
    tile.kernel "open"[%n] extents affine_map<()[n] -> (4, n)> reductions [1]
        strides [affine_map<()[n] -> (n, 1)>, affine_map<()[n] -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%r : !f32) identity [0.0 : f32]
        schedule <"scalar axes=p4:0,k32:1 lanes=b0,b1,b2,b3,b4 warps= split=2"> term {
    ^bb0(%x: f32):
      tile.yield %x : f32
    } merge {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      tile.yield %0 : f32
    } epilogue {
    ^bb0(%total: f32):
      tile.yield %total : f32
    }
  }
  %one = arith.constant 1 : index
  scf.for %trip = %one to %n step %one {
    tile.launch {
      tile.kernel "looped"[%n] extents affine_map<()[n] -> (4, n)> reductions [1]
          strides [affine_map<()[n] -> (n, 1)>, affine_map<()[n] -> (1, 0)>]
          term_inputs(%a : !f32) outputs(%r : !f32) identity [0.0 : f32]
          schedule <"scalar axes=p4:0,k32:1 lanes=b0,b1,b2,b3,b4 warps= split=2"> term {
      ^bb0(%x: f32):
        tile.yield %x : f32
      } merge {
      ^bb0(%lhs: f32, %rhs: f32):
        %0 = arith.addf %lhs, %rhs : f32
        tile.yield %0 : f32
      } epilogue {
      ^bb0(%total: f32):
        tile.yield %total : f32
      }
    }
  }
  return
}
