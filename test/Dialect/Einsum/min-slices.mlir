// RUN: einsum-opt %s --einsum-order-pairwise=min-slices=4 | FileCheck %s

!tall = tensor<4001x500xf32>
!m = tensor<500x500xf32>

// Of the contractions that one result depends on, the costliest is cut, into
// about equal parts.
// CHECK-LABEL: @costliest
// CHECK-NEXT: einsum.contract "ij,jk->ik" (%arg1, %arg1)
// CHECK: scf.for {{.*}} to %c4001 step %c1024
// CHECK-NOT: scf.for
func.func @costliest(%x: !tall, %m: !m) -> !tall {
  %p = einsum.contract "ij,jk" (%m, %m) : (!m, !m) -> !m
  %y = einsum.contract "ij,jk" (%x, %p) : (!tall, !m) -> !tall
  return %y : !tall
}

// CHECK-LABEL: @each_result
// CHECK-COUNT-2: scf.for
func.func @each_result(%x: !tall, %m: !m) -> (!tall, !m) {
  %p = einsum.contract "ij,jk" (%m, %m) : (!m, !m) -> !m
  %y = einsum.contract "ij,jk" (%x, %m) : (!tall, !m) -> !tall
  return %y, %p : !tall, !m
}

// CHECK-LABEL: @nothing_to_cut
// CHECK-NOT: scf.for
func.func @nothing_to_cut(%x: tensor<?xf32>) -> tensor<f32> {
  %y = einsum.contract "i,i" (%x, %x) : (tensor<?xf32>, tensor<?xf32>) -> tensor<f32>
  return %y : tensor<f32>
}
