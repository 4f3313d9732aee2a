// RUN: einsum-opt %s --split-input-file --einsum-form-kernels --mlir-print-local-scope | FileCheck %s

// A zero start needs no code, and the result goes straight to the caller.
// CHECK-LABEL: func.func @matmul(
// CHECK-SAME: %[[A:arg0]]: !tile.buffer<f32> {tile.align = 4
// CHECK-SAME: %[[C:arg2]]: !tile.buffer<f32>
// CHECK: tile.kernel "matmul_0"{{.*}} extents affine_map<() -> (8, 4, 6)> reductions [2]
// CHECK-SAME: strides [affine_map<() -> (6, 0, 1)>, affine_map<() -> (0, 1, 4)>, affine_map<() -> (4, 1, 0)>]
// CHECK-SAME: outputs(%[[C]] :
// CHECK: } epilogue {
// CHECK-NEXT: ^bb0(%[[TOTAL:.*]]: f32):
// CHECK-NEXT: tile.yield %[[TOTAL]]
// CHECK-NOT: tile.kernel
func.func @matmul(%a: tensor<8x6xf32>, %b: tensor<6x4xf32>) -> tensor<8x4xf32> {
  %zero = arith.constant dense<0.0> : tensor<8x4xf32>
  %c = linalg.matmul ins(%a, %b : tensor<8x6xf32>, tensor<6x4xf32>) outs(%zero : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %c : tensor<8x4xf32>
}

// -----

// Halves are multiplied and summed in f32, and the start is added last.
// CHECK-LABEL: func.func @halves(
// CHECK: tile.kernel {{.*}} epilogue_inputs(%arg2 : {{.*}} outputs(%arg3 :
// CHECK: arith.mulf {{.*}} : f32
// CHECK: } epilogue {
// CHECK: arith.addf {{.*}} : f32
// CHECK-NEXT: arith.truncf
func.func @halves(%a: tensor<8x6xf16>, %b: tensor<6x4xf16>, %c: tensor<8x4xf16>) -> tensor<8x4xf16> {
  %d = linalg.matmul ins(%a, %b : tensor<8x6xf16>, tensor<6x4xf16>) outs(%c : tensor<8x4xf16>) -> tensor<8x4xf16>
  return %d : tensor<8x4xf16>
}

// -----

// Extents come first among the symbols, then strides.
// CHECK-LABEL: func.func @run_time(
// CHECK-SAME: %[[M:arg2]]: index {tile.multiple_of = 4 : i64, tile.parameter = {max = 512 : i64, multiple_of = 4 : i64, name = "a_extent0"}, tile.typical = 64
// CHECK-SAME: %[[N:arg3]]: index
// CHECK-SAME: %[[LD:arg4]]: index {tile.parameter = {name = "a_stride0", stride}, tile.typical = 256
// CHECK: tile.kernel "run_time_0"{{ ?}}[%[[M]], %[[N]], %[[LD]]] extents affine_map<()[s0, s1, s2] -> (s1, s0)>
// CHECK-SAME: strides [affine_map<()[s0, s1, s2] -> (1, s2)>, affine_map<()[s0, s1, s2] -> (s0, 1)>]
func.func @run_time(%a: tensor<?x?xf32> {einsum.name = "a", einsum.strides = strided<[?, 1]>,
    einsum.hints = [#einsum.hint<typical = 64, max = 512, multiple_of = 4>, #einsum.hint<>]}) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %n = tensor.dim %a, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%n, %m) : tensor<?x?xf32>
  %t = linalg.transpose ins(%a : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) permutation = [1, 0]
  return %t : tensor<?x?xf32>
}

// -----

// A sliding window is only strides.
// CHECK-LABEL: func.func @convolution(
// CHECK: tile.kernel {{.*}} extents affine_map<() -> (8, 3)> reductions [1]
// CHECK-SAME: strides [affine_map<() -> (1, 1)>, affine_map<() -> (0, 1)>, affine_map<() -> (1, 0)>]
func.func @convolution(%x: tensor<10xf32>, %w: tensor<3xf32>) -> tensor<8xf32> {
  %zero = arith.constant dense<0.0> : tensor<8xf32>
  %y = linalg.conv_1d ins(%x, %w : tensor<10xf32>, tensor<3xf32>) outs(%zero : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// Reshapes of dense memory move nothing.
// CHECK-LABEL: func.func @reshapes(
// CHECK: tile.kernel {{.*}} extents affine_map<() -> (3, 8)>
// CHECK-SAME: strides [affine_map<() -> (8, 1)>, affine_map<() -> (8, 1)>] epilogue_inputs(%arg0 :
// CHECK-NOT: tile.kernel
func.func @reshapes(%x: tensor<4x6xf32>) -> tensor<3x8xf32> {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
  %y = tensor.expand_shape %flat [[0, 1]] output_shape [3, 8] : tensor<24xf32> into tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

// CHECK-LABEL: func.func @returned_twice(
// CHECK: tile.kernel {{.*}} outputs(%arg1, %arg2, %arg3 :
// CHECK: math.exp
// CHECK-NOT: tile.kernel
func.func @returned_twice(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %y = math.exp %x : tensor<4xf32>
  return %y, %y, %x : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// -----

// CHECK-LABEL: func.func @accumulate(
// CHECK: tile.kernel {{.*}} epilogue_inputs(%arg2 : {{.*}} outputs(%arg2 :
// CHECK-NOT: tile.kernel
func.func @accumulate(%a: tensor<8x6xf32>, %b: tensor<6x4xf32>, %c: tensor<8x4xf32>) -> (tensor<8x4xf32> {einsum.into = 2}) {
  %d = linalg.matmul ins(%a, %b : tensor<8x6xf32>, tensor<6x4xf32>) outs(%c : tensor<8x4xf32>) -> tensor<8x4xf32>
  return %d : tensor<8x4xf32>
}

// -----

// Other blocks still read the argument, so the result takes a detour.
// CHECK-LABEL: func.func @square_in_place(
// CHECK-NEXT: %[[T:.*]] = tile.scratch{{.*}} affine_map<() -> (64)>
// CHECK: tile.kernel {{.*}} outputs(%[[T]] :
// CHECK: tile.kernel {{.*}} epilogue_inputs(%[[T]] : {{.*}} outputs(%arg0 :
func.func @square_in_place(%a: tensor<8x8xf32>) -> (tensor<8x8xf32> {einsum.into = 0}) {
  %zero = arith.constant dense<0.0> : tensor<8x8xf32>
  %d = linalg.matmul ins(%a, %a : tensor<8x8xf32>, tensor<8x8xf32>) outs(%zero : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %d : tensor<8x8xf32>
}

// -----

// An empty result needs no kernel, and an empty sum reads nothing.
// CHECK-LABEL: func.func @empty(
// CHECK: tile.kernel "empty_0"{{.*}} reductions [] strides [affine_map<() -> (1)>] outputs(%arg2 :
// CHECK-NOT: tile.kernel
func.func @empty(%x: tensor<4x0xf32>) -> (tensor<4x0xf32>, tensor<4xf32>) {
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %y = math.exp %x : tensor<4x0xf32>
  %s = linalg.reduce { arith.addf } ins(%y : tensor<4x0xf32>) outs(%zero : tensor<4xf32>) dimensions = [1]
  return %y, %s : tensor<4x0xf32>, tensor<4xf32>
}

// -----

// CHECK: tile.kernel "$32$20x$2Ey_0"
// CHECK-NOT: @unused
func.func @"2 x.y"(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
func.func private @unused() {
  return
}
