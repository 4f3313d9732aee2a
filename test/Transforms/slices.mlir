// RUN: einsum-opt %s --split-input-file --verify-diagnostics --convert-einsum-to-linalg --einsum-form-kernels --einsum-plan-workspace | FileCheck %s

// The product that no slice changes is hoisted, and keeps its place in the
// workspace although the loop's last kernel does not read it.
// CHECK-LABEL: func.func @hoisted(
// CHECK-SAME: tile.slice_count = 4
// CHECK: %[[ONCE:.*]] = tile.scratch{{.*}} at %c0
// CHECK: tile.kernel {{.*}} outputs(%[[ONCE]] :
// CHECK: tile.kernel {{.*}} outputs(%arg2 :
// CHECK: scf.for
// CHECK: tile.offset %arg0[
// CHECK: tile.scratch{{.*}} at %c256
// CHECK: tile.kernel
// CHECK: tile.kernel {{.*}} term_inputs({{.*}}%[[ONCE]]
// CHECK: tile.scratch{{.*}} at %c256
// CHECK: %[[PART:.*]] = tile.offset %arg2[
// CHECK: tile.kernel {{.*}} epilogue_inputs(%[[PART]] : {{.*}} outputs(%[[PART]] :
// CHECK-NOT: tile.kernel
!part = tensor<2x8xf32>
!whole = tensor<8x8xf32>
func.func @hoisted(%a: !whole, %b: !whole) -> !whole {
  %rows = einsum.slice %a periods [1, 0] : !whole to !part
  %0 = einsum.contract "ij,jk" (%rows, %b) : (!part, !whole) -> !part
  %once = einsum.contract "ij,jk" (%b, %b) : (!whole, !whole) -> !whole
  %1 = einsum.contract "ij,jk" (%0, %once) : (!part, !whole) -> !part
  %2 = einsum.contract "ij,jk" (%1, %b) : (!part, !whole) -> !part
  %3 = einsum.contract "ij,jk" (%2, %b) : (!part, !whole) -> !part
  %total = einsum.sum_slices %3 count 4 periods [1, 0] : !part to !whole
  return %total : !whole
}

// -----

func.func @escapes(%a: tensor<8xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{a value that depends on the slice must end in the function's one einsum.sum_slices}}
  %part = einsum.slice %a periods [1] : tensor<8xf32> to tensor<4xf32>
  return %part : tensor<4xf32>
}

// -----

// Ranges of the slices add up only where beta, the third argument, is zero.
// CHECK-LABEL: func.func @scaled(
// CHECK-SAME: tile.additive_if_zero = array<i64: 2>
func.func @scaled(%a: tensor<8xf32>, %alpha: f32, %beta: f32, %c: tensor<4xf32>) -> tensor<4xf32> {
  %part = einsum.slice %a periods [1] : tensor<8xf32> to tensor<4xf32>
  %total = einsum.sum_slices %part count 2 periods [0] : tensor<4xf32> to tensor<4xf32>
  %r = einsum.scale %alpha * %total + %beta * %c : (f32, tensor<4xf32>, f32, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: func.func @squared(
// CHECK-SAME: attributes {tile.slice_count = 2 : i64}
// expected-remark @+1 {{calls cannot share the slices: not every result is linear in their sum}}
func.func @squared(%a: tensor<8xf32>) -> tensor<4xf32> {
  %part = einsum.slice %a periods [1] : tensor<8xf32> to tensor<4xf32>
  %total = einsum.sum_slices %part count 2 periods [0] : tensor<4xf32> to tensor<4xf32>
  %r = arith.mulf %total, %total : tensor<4xf32>
  return %r : tensor<4xf32>
}
