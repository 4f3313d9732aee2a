// RUN: einsum-opt %s --einsum-speculate | FileCheck %s

!buffer = !tile.buffer<f32>

// A ragged row is whole vectors if the extent and the chunk both are. A call
// chooses its chunk, so the typical one can be rounded down.
// CHECK-LABEL: func.func @cut_rows(
// CHECK-SAME: %arg2: index {tile.multiple_of = 4
// CHECK-SAME: tile.narrow
// CHECK: tile.chunk up to %arg2 typical 1280 multiple_of 4
func.func @cut_rows(%a: !buffer, %b: !buffer, %n: index {tile.typical = 4096})
    attributes {tile.memory_limit = 8192} {
  %c0 = arith.constant 0 : index
  %c = tile.chunk up to %n typical 1283
  scf.for %i = %c0 to %n step %c {
    %left = arith.subi %n, %i : index
    %size = arith.minsi %c, %left : index
    %part = tile.offset %a[%i] affine_map<()[i] -> (i)> : !buffer
    tile.launch {
      tile.kernel "k"[%size] extents affine_map<()[s] -> (s)> reductions []
          strides [affine_map<()[s] -> (1)>, affine_map<()[s] -> (1)>]
          epilogue_inputs(%part : !buffer) outputs(%b : !buffer) epilogue {
      ^bb0(%x: f32):
        tile.yield %x : f32
      }
    }
  }
  return
}

// Whole rows need nothing of the chunk. The operands span 2^40 elements, but a
// trip's span fits 32 bits.
// CHECK-LABEL: func.func @whole_rows(
// CHECK-SAME: %arg2: index {tile.typical
// CHECK-SAME: tile.narrow
// CHECK: tile.chunk up to %arg2 typical 1283{{$}}
func.func @whole_rows(%a: !buffer, %b: !buffer, %n: index {tile.typical = 17179869184})
    attributes {tile.memory_limit = 8192} {
  %c0 = arith.constant 0 : index
  %c = tile.chunk up to %n typical 1283
  scf.for %i = %c0 to %n step %c {
    %left = arith.subi %n, %i : index
    %size = arith.minsi %c, %left : index
    %part = tile.offset %a[%i] affine_map<()[i] -> (i * 64)> : !buffer
    tile.launch {
      tile.kernel "k"[%size] extents affine_map<()[s] -> (s, 64)> reductions []
          strides [affine_map<()[s] -> (64, 1)>, affine_map<()[s] -> (64, 1)>]
          epilogue_inputs(%part : !buffer) outputs(%b : !buffer) epilogue {
      ^bb0(%x: f32):
        tile.yield %x : f32
      }
    }
  }
  return
}

// The first trip is small, but the last does not fit 32 bits.
// CHECK-LABEL: func.func @growing(
// CHECK-NOT: tile.narrow
// CHECK: return
func.func @growing(%a: !buffer, %b: !buffer) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 1073741824 : index
  %n = arith.constant 4294967296 : index
  scf.for %i = %c0 to %n step %step {
    tile.launch {
      tile.kernel "k"[%i] extents affine_map<()[i] -> (i + 1)> reductions []
          strides [affine_map<()[i] -> (1)>, affine_map<()[i] -> (1)>]
          epilogue_inputs(%a : !buffer) outputs(%b : !buffer) epilogue {
      ^bb0(%x: f32):
        tile.yield %x : f32
      }
    }
  }
  return
}
