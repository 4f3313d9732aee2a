// RUN: einsum-opt %S/Inputs/sliced-0.2.mlir | einsum-opt | FileCheck %s

// Release 0.2 wrote the file. Its six slices cut the rows of %arg0 in three and
// the columns in two.

// CHECK: attributes {tile.additive_if_zero = array<i64>, tile.slice_count = 6 : i64}
// The result is zeroed once.
// CHECK: tile.kernel "sliced_0"
// CHECK: scf.for %[[S:.*]] = %c0 to %c6 step %c1 {
// CHECK-NEXT: %[[ROW:.*]] = arith.divui %[[S]], %c2
// CHECK-NEXT: %[[COLUMN:.*]] = arith.remui %[[S]], %c2
// CHECK-NEXT: tile.offset %arg0[%[[ROW]], %[[COLUMN]]]
// Only the loop's launches use this buffer, so it lives for one trip.
// CHECK: tile.scratch
// CHECK: tile.kernel "sliced_1"
// CHECK: %[[PART:.*]] = tile.offset %arg3
// CHECK: tile.kernel "sliced_2"{{.*}} outputs(%[[PART]] :
// CHECK: } {tile.slices}
// CHECK-NEXT: return
