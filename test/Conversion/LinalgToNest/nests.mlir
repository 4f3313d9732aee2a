// RUN: einsum-opt %s --split-input-file --convert-linalg-to-nest --mlir-print-local-scope | FileCheck %s

// The result's axes come first among the loops, and the reduced ones last. A
// start of zero is not read.
// CHECK-LABEL: func.func @matmul(
// CHECK: %[[A:.*]] = nest.input %arg0[] shape affine_map<() -> (8, 6)> strides affine_map<() -> (6, 1)>
// CHECK: %[[B:.*]] = nest.input %arg1
// CHECK: %[[C:.*]] = nest.compute{{.*}} extents affine_map<() -> (8, 4, 6)> reductions 1
// CHECK-SAME: indices [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d2, d1)>, affine_map<(d0, d1, d2) -> (d0, d1)>]
// CHECK-SAME: term_inputs(%[[A]], %[[B]] : tensor<8x6xf32>, tensor<6x4xf32>) identity [0.0{{.*}} : f32] term
// CHECK: nest.output %[[C]] to %arg2[] offset affine_map<() -> (0)> strides affine_map<() -> (4, 1)>
func.func @matmul(%a: tensor<8x6xf32>, %b: tensor<6x4xf32>) -> tensor<8x4xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x4xf32>
  %c = linalg.matmul ins(%a, %b : tensor<8x6xf32>, tensor<6x4xf32>) outs(%zero : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %c : tensor<8x4xf32>
}

// -----

// A slice and a split of an axis are nests that only read. Merged axes need
// dense memory, which an argument has, and a view gets from a copy.
// CHECK-LABEL: func.func @views(
// CHECK: %[[X:.*]] = nest.input
// CHECK: %[[FLAT:.*]] = nest.reshape %[[X]]
// CHECK: nest.compute{{.*}} indices [affine_map<(d0, d1) -> (d0 * 8 + d1)>, {{.*}} epilogue_inputs(%[[FLAT]] :
// CHECK: %[[PART:.*]] = nest.compute{{.*}} indices [affine_map<(d0, d1) -> (d0 + 1, d1 * -2 + 7)>,
// CHECK: %[[COPY:.*]] = nest.compute{{.*}} epilogue_inputs(%[[PART]] :
// CHECK: nest.reshape %[[COPY]]
func.func @views(%x: tensor<4x6xf32>) -> tensor<8xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %y = tensor.expand_shape %flat [[0, 1]] output_shape [3, 8] : tensor<24xf32> into tensor<3x8xf32>
  %part = tensor.extract_slice %y[1, 7] [2, 4] [1, -2] : tensor<3x8xf32> to tensor<2x4xf32>
  %merged = tensor.collapse_shape %part [[0, 1]] : tensor<2x4xf32> into tensor<8xf32>
  %e = math.exp %merged : tensor<8xf32>
  return %e : tensor<8xf32>
}

// -----

// CHECK-LABEL: func.func @positions(
// CHECK: nest.index 0
func.func @positions(%y: tensor<4xi32>) -> tensor<4xi32> {
  %z = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%y : tensor<4xi32>) {
  ^bb0(%out: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    linalg.yield %n : i32
  } -> tensor<4xi32>
  return %z : tensor<4xi32>
}
