// RUN: einsum-opt %s --einsum-split-k --mlir-print-local-scope | einsum-opt --mlir-print-local-scope | FileCheck %s
// RUN: not einsum-opt %s --einsum-tile-for-gpu 2>&1 | FileCheck %s --check-prefix=EARLY

// 1000 terms in steps of 32 make three parts of 352. The epilogue moves to the
// second kernel.
// CHECK: %[[PARTS:.*]] = tile.scratch[] affine_map<() -> (12)>
// CHECK: tile.kernel "rows"[] extents affine_map<() -> (4, 1000, 3)> reductions [1]
// CHECK-SAME: outputs(%[[PARTS]] :
// CHECK-SAME: split_chunk = affine_map<() -> (352)>, split_loop = 2
// CHECK-NOT: math.sqrt
// CHECK: tile.kernel "rows_sum"[] extents affine_map<() -> (4, 1, 3)> reductions [2]
// CHECK-SAME: term_inputs(%[[PARTS]] :
// CHECK: math.sqrt
// EARLY: run --einsum-split-k first
func.func @rows(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  tile.kernel "rows"[] extents affine_map<() -> (4, 1000)> reductions [1]
      strides [affine_map<() -> (1000, 1)>, affine_map<() -> (1, 0)>]
      term_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>)
      schedule <"scalar axes=p4:0,k32:1 lanes=b0,b1,b2,b3,b4 warps= split=3"> term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    %0 = math.sqrt %total : f32
    tile.yield %0 : f32
  }
  return
}
