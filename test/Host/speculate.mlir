// RUN: einsum-opt %s --einsum-form-kernels --einsum-speculate | FileCheck %s
// RUN: einsum-opt %s --einsum-form-kernels --einsum-speculate=align-pointers=false | FileCheck %s --check-prefix=EXACT

// Only the row length matters, and eight halves make 16 bytes.
// CHECK-LABEL: func.func @rows(
// CHECK-SAME: %arg0: !tile.buffer<f16> {tile.align = 16
// CHECK-SAME: %arg2: index {tile.parameter
// CHECK-SAME: %arg3: index {tile.multiple_of = 8
// CHECK-SAME: attributes {tile.narrow}
// EXACT-LABEL: func.func @rows(
// EXACT-SAME: %arg0: !tile.buffer<f16> {tile.align = 2
// EXACT-SAME: %arg3: index {tile.multiple_of = 8
func.func @rows(%a: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %r = arith.negf %a : tensor<?x?xf16>
  return %r : tensor<?x?xf16>
}

// CHECK-LABEL: func.func @leading_dimension(
// CHECK-SAME: %arg2: index {tile.multiple_of = 4 : i64, tile.parameter = {name = "arg0_stride0"
func.func @leading_dimension(%a: tensor<5x8xf32> {einsum.strides = strided<[?, 1]>}) -> tensor<5x8xf32> {
  %r = arith.negf %a : tensor<5x8xf32>
  return %r : tensor<5x8xf32>
}

// The typical call must pass the guards.
// CHECK-LABEL: func.func @typical(
// CHECK-SAME: %arg3: index {tile.multiple_of = 2
// CHECK-NOT: tile.narrow
func.func @typical(%a: tensor<?x?xf32> {einsum.hints = [#einsum.hint<typical = 100000000>, #einsum.hint<typical = 30>]}) -> tensor<?x?xf32> {
  %r = arith.negf %a : tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// Alignment is of no use to a strided view.
// CHECK-LABEL: func.func @strided(
// CHECK-SAME: %arg0: !tile.buffer<f32> {tile.align = 4
// CHECK-SAME: %arg1: !tile.buffer<f32> {tile.align = 16
func.func @strided(%a: tensor<8xf32> {einsum.strides = strided<[2]>}) -> tensor<8xf32> {
  return %a : tensor<8xf32>
}
