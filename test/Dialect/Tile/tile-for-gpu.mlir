// RUN: einsum-opt %s --einsum-tile-for-gpu | einsum-opt --mlir-print-local-scope | FileCheck %s

// exp(0) is not 0, so the terms past the edge are masked. Lanes and then warps
// add up their parts.
// CHECK-LABEL: func.func @masked
// CHECK: scf.for {{.*}} : i32
// CHECK: tile.load
// CHECK: tile.mask
// CHECK: tile.reduce
// CHECK: arith.select
// CHECK-COUNT-5: tile.shuffle
// CHECK: tile.write
// CHECK-NEXT: tile.read
// CHECK: tile.store
func.func @masked(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  tile.launch {
    tile.kernel "masked"[] extents affine_map<() -> (1000)> reductions [0]
        strides [affine_map<() -> (1)>, affine_map<() -> (0)>]
        term_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>) identity [0.0 : f32]
        schedule <"scalar axes=k64:0 lanes=a0,a1,a2,a3,a4 warps=a5"> term {
    ^bb0(%x: f32):
      %0 = math.exp %x : f32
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

// A square needs no mask. Three billion elements need 64 bits.
// CHECK-LABEL: func.func @wide
// CHECK: scf.for {{.*}} : i64
// CHECK-NOT: tile.mask
// CHECK: tile.store
func.func @wide(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  tile.launch {
    tile.kernel "wide"[] extents affine_map<() -> (3000000001)> reductions [0]
        strides [affine_map<() -> (1)>, affine_map<() -> (0)>]
        term_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>) identity [0.0 : f32]
        schedule <"scalar axes=k32:0 lanes=a0,a1,a2,a3,a4 warps="> term {
    ^bb0(%x: f32):
      %0 = arith.mulf %x, %x : f32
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

// Two loops share an axis. They merge in the output, and not in the input.
// CHECK-LABEL: func.func @grouped
// CHECK: tile.view %arg0[] ranks [2] extents affine_map<() -> (3, 23)> strides affine_map<() -> (1, 453)>
// CHECK: tile.view %arg1[] ranks [1] extents affine_map<() -> (69)> strides affine_map<() -> (1)>
// CHECK-NOT: scf.for
// CHECK: tile.store
func.func @grouped(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  tile.launch {
    tile.kernel "grouped"[] extents affine_map<() -> (23, 3)> reductions []
        strides [affine_map<() -> (453, 1)>, affine_map<() -> (3, 1)>]
        epilogue_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>)
        schedule <"scalar axes=p32:1.0 lanes=a0,a1,a2,a3,a4 warps="> epilogue {
    ^bb0(%x: f32):
      tile.yield %x : f32
    }
  }
  return
}
