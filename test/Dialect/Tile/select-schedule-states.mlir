// What a kernel's state, positions and links mean for its schedule.
// RUN: einsum-opt %s --einsum-select-schedule=target=sm_80 | einsum-opt | FileCheck %s

!f16 = !tile.buffer<f16>
!f32 = !tile.buffer<f32>
!i32 = !tile.buffer<i32>

// Only the value that is a sum is widened. The epilogue rounds it again.
// CHECK-LABEL: func.func @sum_and_peak
// CHECK: identity [0.000000e+00 : f32, 0xFC00 : f16] schedule <"scalar
// CHECK: arith.extf
// CHECK: } merge {
// CHECK: arith.addf {{.*}} : f32
// CHECK: arith.maximumf {{.*}} : f16
// CHECK: } epilogue {
// CHECK: arith.truncf
func.func @sum_and_peak(%a: !f16, %b: !f16, %c: !f16) {
  tile.launch {
    tile.kernel "sum_and_peak"[] extents affine_map<() -> (1000)> reductions [0]
        strides [affine_map<() -> (1)>, affine_map<() -> (0)>, affine_map<() -> (0)>]
        term_inputs(%a : !f16) outputs(%b, %c : !f16, !f16) identity [0.0 : f16, 0xFC00 : f16] term {
    ^bb0(%x: f16):
      tile.yield %x, %x : f16, f16
    } merge {
    ^bb0(%s: f16, %m: f16, %t: f16, %n: f16):
      %0 = arith.addf %s, %t : f16
      %1 = arith.maximumf %m, %n : f16
      tile.yield %0, %1 : f16, f16
    } epilogue {
    ^bb0(%s: f16, %m: f16):
      tile.yield %s, %m : f16, f16
    }
  }
  return
}

// Two long rows would leave most SMs idle, so any reduction is split, not just a sum.
// CHECK-LABEL: func.func @argmax
// CHECK: schedule <"scalar {{.*}} split=
func.func @argmax(%a: !f32, %where: !i32) {
  tile.launch {
    tile.kernel "argmax"[] extents affine_map<() -> (2, 50000000)> reductions [1]
        strides [affine_map<() -> (50000000, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%where : !i32) identity [0xFF800000 : f32, 2147483647 : i32] term {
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

// A factor may use the positions of its own input's loops, and is still a matrix.
// CHECK-LABEL: func.func @own_position
// CHECK: schedule <"mma.
func.func @own_position(%a: !f16, %b: !f16, %r: !f32) {
  tile.launch {
    tile.kernel "own_position"[] extents affine_map<() -> (1024, 1024, 1024)> reductions [2]
        strides [affine_map<() -> (1024, 0, 1)>, affine_map<() -> (0, 1024, 1)>,
                 affine_map<() -> (1024, 1, 0)>]
        term_inputs(%a, %b : !f16, !f16) outputs(%r : !f32) identity [0.0 : f32] term {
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

// This one varies along all three loops, so tensor cores cannot take it.
// CHECK-LABEL: func.func @other_position
// CHECK: schedule <"scalar
func.func @other_position(%a: !f16, %b: !f16, %r: !f32) {
  tile.launch {
    tile.kernel "other_position"[] extents affine_map<() -> (1024, 1024, 1024)> reductions [2]
        strides [affine_map<() -> (1024, 0, 1)>, affine_map<() -> (0, 1024, 1)>,
                 affine_map<() -> (1024, 1, 0)>]
        term_inputs(%a, %b : !f16, !f16) outputs(%r : !f32) identity [0.0 : f32] term {
    ^bb0(%x: f16, %y: f16):
      %i = tile.index 1 : index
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

// The kernels of a chain give their link the same tile size.
// CHECK-LABEL: func.func @chain
// CHECK: schedule <"scalar axes={{.*[pm]}}[[TILE:[0-9]+]]:0
// CHECK: schedule <"scalar axes=k[[TILE]]:0
func.func @chain(%a: !f32, %b: !f32, %r: !f32) {
  tile.launch {
    %sums = tile.link : !f32
    tile.kernel "chain"[] extents affine_map<() -> (100, 64)> reductions [1]
        strides [affine_map<() -> (64, 1)>, affine_map<() -> (1, 0)>]
        term_inputs(%a : !f32) outputs(%sums : !f32) identity [0.0 : f32] term {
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
        term_inputs(%sums, %b : !f32, !f32) outputs(%r : !f32) identity [0.0 : f32] term {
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
