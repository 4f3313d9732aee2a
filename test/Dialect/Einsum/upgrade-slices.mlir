// RUN: einsum-opt %s --split-input-file --verify-diagnostics | FileCheck %s

// The markers of format version 1 become one loop over the slices' numbers.
// What no slice changes stays before it.
// CHECK: module attributes {einsum.version = 2
// CHECK-LABEL: func.func @markers(
// CHECK: %[[ONCE:.*]] = einsum.contract "ij,jk" (%arg1, %arg1)
// CHECK: scf.for %[[S:.*]] = %c0 to %c8 step %c1 iter_args(%[[TOTAL:.*]] =
// CHECK: tensor.extract_slice %arg0[%{{.*}}, 0] [2, 8]
// CHECK: %[[PART:.*]] = einsum.contract "ij,jk" (%{{.*}}, %[[ONCE]])
// CHECK: %[[OLD:.*]] = tensor.extract_slice %[[TOTAL]]
// CHECK: linalg.add ins(%[[OLD]], %[[PART]]
// CHECK: } {einsum.slices}
!part = tensor<2x8xf32>
!whole = tensor<8x8xf32>
func.func @markers(%a: !whole, %b: !whole) -> !whole {
  %rows = einsum.slice %a periods [2, 0] : !whole to !part
  %once = einsum.contract "ij,jk" (%b, %b) : (!whole, !whole) -> !whole
  %part = einsum.contract "ij,jk" (%rows, %once) : (!part, !whole) -> !part
  %total = einsum.sum_slices %part count 8 periods [2, 0] : !part to !whole
  return %total : !whole
}

// -----

func.func @escapes(%a: tensor<8xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{a value that depends on the slice must end in the function's one einsum.sum_slices}}
  %part = einsum.slice %a periods [1] : tensor<8xf32> to tensor<4xf32>
  return %part : tensor<4xf32>
}

// -----

func.func @two_sums(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = einsum.sum_slices %a count 2 periods [0] : tensor<4xf32> to tensor<4xf32>
  // expected-error @+1 {{must be the only one, and directly in its function}}
  %1 = einsum.sum_slices %0 count 2 periods [0] : tensor<4xf32> to tensor<4xf32>
  return %1 : tensor<4xf32>
}
