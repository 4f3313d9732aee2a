// How a kernel's identity, merge, positions and links become ops on tiles.
// RUN: einsum-opt %s --einsum-tile-for-gpu | einsum-opt --mlir-print-local-scope | FileCheck %s

!f16 = !tile.buffer<f16>
!f32 = !tile.buffer<f32>
!i32 = !tile.buffer<i32>

// The loop carries a tile for each value of the state, from the identity. Past the end of
// the row a thread keeps its state. Lanes, and then warps, exchange both values and merge.
// CHECK-LABEL: func.func @argmax
// CHECK: %[[START:.*]]:2 = tile.map()
// CHECK-NEXT: arith.constant 0xFF800000 : f32
// CHECK-NEXT: arith.constant 2147483647 : i32
// CHECK: scf.for %[[STEP:.*]] = {{.*}} iter_args(%[[KEY:.*]] = %[[START]]#0, %[[PLACE:.*]] = %[[START]]#1)
// CHECK: %[[TERMS:.*]] = tile.load
// CHECK: %[[POSITIONS:.*]] = tile.positions %[[STEP]] along 0
// CHECK: %[[MASK:.*]] = tile.mask
// CHECK: tile.reduce(%[[TERMS]], %[[POSITIONS]], %[[MASK]]) into(%[[KEY]], %[[PLACE]])
// CHECK-NEXT: ^bb0(%[[OLD_KEY:.*]]: f32, %[[OLD_PLACE:.*]]: i32, %{{.*}}: f32, %{{.*}}: i32, %[[INSIDE:.*]]: i1):
// CHECK: arith.select %[[INSIDE]], %{{.*}}, %[[OLD_KEY]]
// CHECK-NEXT: arith.select %[[INSIDE]], %{{.*}}, %[[OLD_PLACE]]
// CHECK: tile.shuffle {{.*}} across 0 : !tile.registers<f32
// CHECK-NEXT: tile.shuffle {{.*}} across 0 : !tile.registers<i32
// CHECK: arith.cmpf ogt
// CHECK-COUNT-8: tile.shuffle
// CHECK: tile.write {{.*}} !tile.shared<f32>
// CHECK: tile.write {{.*}} !tile.shared<i32>
// CHECK: tile.reduce
// CHECK: arith.cmpf ogt
// CHECK: tile.store
func.func @argmax(%a: !f32, %where: !i32) {
  tile.launch {
    tile.kernel "argmax"[] extents affine_map<() -> (4, 1000)> reductions [1]
        strides [affine_map<() -> (1000, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%where : !i32) identity [0xFF800000 : f32, 2147483647 : i32]
        schedule <"scalar axes=k64:1,p1:0 lanes=a0,a1,a2,a3,a4 warps=a5"> term {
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

// One load serves both sums. A load gives zero past the edge, and then both terms are the
// identity, so there is no mask. The square is added with one rounding.
// CHECK-LABEL: func.func @moments
// CHECK: tile.load
// CHECK-NEXT: tile.reduce
// CHECK-DAG: arith.addf
// CHECK-DAG: math.fma
// CHECK-NEXT: tile.yield
// CHECK-NOT: tile.load
func.func @moments(%a: !f32, %b: !f32, %c: !f32) {
  tile.launch {
    tile.kernel "moments"[] extents affine_map<() -> (1000)> reductions [0]
        strides [affine_map<() -> (1)>, affine_map<() -> (0)>, affine_map<() -> (0)>]
        term_inputs(%a : !f32) outputs(%b, %c : !f32, !f32) identity [0.0 : f32, 0.0 : f32]
        schedule <"scalar axes=k32:0 lanes=a0,a1,a2,a3,a4 warps="> term {
    ^bb0(%x: f32):
      %0 = arith.mulf %x, %x : f32
      tile.yield %x, %0 : f32, f32
    } merge {
    ^bb0(%s: f32, %q: f32, %t: f32, %u: f32):
      %0 = arith.addf %s, %t : f32
      %1 = arith.addf %q, %u : f32
      tile.yield %0, %1 : f32, f32
    } epilogue {
    ^bb0(%s: f32, %q: f32):
      tile.yield %s, %q : f32, f32
    }
  }
  return
}

// Loops 1 and 0 share an axis, so the position in loop 0 is that on the axis over 3.
// CHECK-LABEL: func.func @row_numbers
// CHECK: %[[THREE:.*]] = arith.constant 3 : index
// CHECK: %[[POSITIONS:.*]] = tile.positions
// CHECK-NEXT: tile.map(%[[POSITIONS]])
// CHECK: %[[ROW:[a-z0-9_]*]], %{{.*}} = tile.divide %{{.*}} by %[[THREE]]
// CHECK: tile.yield %[[ROW]]
func.func @row_numbers(%where: !i32) {
  tile.launch {
    tile.kernel "row_numbers"[] extents affine_map<() -> (23, 3)> reductions []
        strides [affine_map<() -> (3, 1)>]
        outputs(%where : !i32)
        schedule <"scalar axes=p32:1.0 lanes=a0,a1,a2,a3,a4 warps="> epilogue {
      %0 = tile.index 0 : index
      %1 = arith.index_cast %0 : index to i32
      tile.yield %1 : i32
    }
  }
  return
}

// A factor that is masked by its own row and column is made in registers for tensor cores.
// CHECK-LABEL: func.func @lower_triangle
// CHECK-DAG: tile.positions %{{.*}} along 1
// CHECK-DAG: tile.positions %{{.*}} along 2
// CHECK: %[[FACTOR:.*]] = tile.map
// CHECK: arith.cmpi ule
// CHECK: tile.mma "mma.m16n8k16.f16" %[[FACTOR]],
func.func @lower_triangle(%a: !f16, %b: !f16, %r: !f32) {
  tile.launch {
    tile.kernel "lower_triangle"[] extents affine_map<() -> (64, 8, 64)> reductions [2]
        strides [affine_map<() -> (64, 0, 1)>, affine_map<() -> (0, 64, 1)>,
                 affine_map<() -> (8, 1, 0)>]
        term_inputs(%a, %b : !f16, !f16) outputs(%r : !f32) identity [0.0 : f32]
        schedule <"mma.m16n8k16.f16 axes=n8:1,m16:0,k16:2 m=b0,b1,b2,b3 n=a0,a1,a2 k=c0,c1,c2,c3 warps="> term {
    ^bb0(%x: f16, %y: f16):
      %i = tile.index 0 : index
      %k = tile.index 2 : index
      %below = arith.cmpi ule, %k, %i : index
      %zero = arith.constant 0.0 : f16
      %0 = arith.select %below, %x, %zero : f16
      %1 = arith.extf %0 : f16 to f32
      %2 = arith.extf %y : f16 to f32
      %3 = arith.mulf %1, %2 : f32
      tile.yield %3 : f32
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

// The link's writer runs inside the reader's loop, where a load would be. Like a load it
// gives zero past the edge, though its epilogue gives exp(0) there.
// CHECK-LABEL: func.func @chain
// CHECK: gpu.launch
// CHECK: scf.for
// CHECK: scf.for
// CHECK: tile.load
// CHECK: scf.yield
// CHECK: math.exp
// CHECK: tile.mask
// CHECK: arith.select
// CHECK: math.fma
// CHECK: scf.yield
// CHECK-NOT: gpu.launch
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
        schedule <"scalar axes=k32:0 lanes=a0,a1,a2,a3,a4 warps="> term {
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
