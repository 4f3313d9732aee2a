// RUN: einsum-opt %s --einsum-order-pairwise | FileCheck %s
// RUN: einsum-opt %s --einsum-order-pairwise="objective=arithmetic effort=greedy" | FileCheck %s --check-prefix=GREEDY
// RUN: not einsum-opt %s --einsum-order-pairwise=effort=some 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: effort must be auto, greedy or optimal, not 'some'

!m = tensor<999x999xf32>
!v = tensor<999xf32>

// GREEDY-LABEL: @vector_first
// GREEDY-NEXT: "jk,k->j"
// CHECK-LABEL: @vector_first
// CHECK-NEXT: einsum.contract "jk,k->j" (%arg1, %arg2) {precision = "tf32"}
// CHECK-NEXT: einsum.contract "ij,j->i" (%arg0, %0) {precision = "tf32"}
func.func @vector_first(%a: !m, %b: !m, %x: !v) -> !v {
  %y = einsum.contract "ij,jk,k->i" (%a, %b, %x) {precision = "tf32"} : (!m, !m, !v) -> !v
  return %y : !v
}

// CHECK-LABEL: @path
// CHECK-NEXT: einsum.contract "ij,jk->ik" (%arg0, %arg1) :
// CHECK-NEXT: einsum.contract "k,ik->i" (%arg2, %0) :
func.func @path(%a: !m, %b: !m, %x: !v) -> !v {
  %y = einsum.contract "ij,jk,k->i" (%a, %b, %x) {path = [[0, 1], [0, 1]]} : (!m, !m, !v) -> !v
  return %y : !v
}

// CHECK-LABEL: @hinted_small
// CHECK-NEXT: "ij,jk->ik"
func.func @hinted_small(%a: tensor<?x999xf32> {einsum.hints = [#einsum.hint<typical = 2>]}, %b: !m,
                        %c: tensor<999x64xf32>) -> tensor<?x64xf32> {
  %y = einsum.contract "ij,jk,kl" (%a, %b, %c) : (tensor<?x999xf32>, !m, tensor<999x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// CHECK-LABEL: @hinted_large
// CHECK-NEXT: "jk,kl->jl"
func.func @hinted_large(%a: tensor<?x999xf32> {einsum.hints = [#einsum.hint<min = 5000>]}, %b: !m,
                        %c: tensor<999x64xf32>) -> tensor<?x64xf32> {
  %y = einsum.contract "ij,jk,kl" (%a, %b, %c) : (tensor<?x999xf32>, !m, tensor<999x64xf32>) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// CHECK-LABEL: @private_sums
// CHECK-NEXT: "ij->j" (%arg0)
// CHECK-NEXT: "j,jk->k" (%0, %arg0)
// CHECK-NEXT: "ij,jk->k" (%arg1, %arg1)
func.func @private_sums(%a: !m, %small: tensor<8x8xf32>) -> (!v, tensor<8xf32>) {
  %0 = einsum.contract "ij,jk->k" (%a, %a) : (!m, !m) -> !v
  %1 = einsum.contract "ij,jk->k" (%small, %small) : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8xf32>
  return %0, %1 : !v, tensor<8xf32>
}

// CHECK-LABEL: @equal_steps
// CHECK-NEXT: %0 = einsum.contract "ij,jk->ik" (%arg0, %arg0)
// CHECK-NEXT: einsum.contract "{{.*}}" (%0, %0)
// CHECK-NEXT: return
func.func @equal_steps(%a: !m) -> !m {
  %y = einsum.contract "ij,jk,kl,lm" (%a, %a, %a, %a) {path = [[0, 1], [0, 1], [0, 1]]} : (!m, !m, !m, !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @stays_real
// CHECK-NEXT: (%arg0, %arg1) : (tensor<4xi8>, tensor<4xi8>) -> tensor<f32>
// CHECK-NEXT: (%arg2, %0) {conjugate = [0]} : {{.*}} -> tensor<4xcomplex<f32>>
func.func @stays_real(%a: tensor<4xi8>, %b: tensor<4xi8>, %z: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  %y = einsum.contract "i,i,j" (%a, %b, %z) {conjugate = [2], path = [[0, 1], [0, 1]]}
      : (tensor<4xi8>, tensor<4xi8>, tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return %y : tensor<4xcomplex<f32>>
}

// An intermediate is a half only for a matrix product with a half result.
// CHECK-LABEL: @halves
// CHECK-NEXT: -> tensor<999x999xbf16>
// CHECK-NEXT: -> tensor<999x999xbf16>
// CHECK-NEXT: -> tensor<999x999xf32>
// CHECK-NEXT: -> tensor<999x999xf32>
// CHECK-NEXT: -> tensor<999xf32>
// CHECK-NEXT: -> tensor<999xf32>
// CHECK-NEXT: einsum.cast {{.*}} to tensor<999xbf16>
!h = tensor<999x999xbf16>
func.func @halves(%a: !h, %b: !h, %c: !h, %x: tensor<999xbf16>) -> (!h, !m, tensor<999xbf16>) {
  %0 = einsum.contract "ij,jk,kl" (%a, %b, %c) : (!h, !h, !h) -> !h
  %1 = einsum.contract "ij,jk,kl" (%a, %b, %c) : (!h, !h, !h) -> !m
  %2 = einsum.contract "ij,jk,k" (%a, %b, %x) : (!h, !h, tensor<999xbf16>) -> tensor<999xbf16>
  return %0, %1, %2 : !h, !m, tensor<999xbf16>
}

// An intermediate could leave the range of f16, so tensor cores take it as tf32.
// CHECK-LABEL: @f16
// CHECK-NEXT: einsum.contract "{{.*}}" (%arg{{.}}, %arg{{.}}) : {{.*}} -> tensor<999x999xf32>
// CHECK-NEXT: einsum.contract {{.*}} {precision = "tf32"} : {{.*}} -> tensor<999x999xf32>
// CHECK-NEXT: einsum.cast {{.*}} to tensor<999x999xf16>
!f16 = tensor<999x999xf16>
func.func @f16(%a: !f16, %b: !f16, %c: !f16) -> !f16 {
  %0 = einsum.contract "ij,jk,kl" (%a, %b, %c) : (!f16, !f16, !f16) -> !f16
  return %0 : !f16
}

// Each scalar multiplies its neighbour. A large step takes one after its sum.
// CHECK-LABEL: @scalars
// CHECK-NEXT: %[[A:.*]] = einsum.contract "ij,->ij" (%arg0, %arg1)
// CHECK-NEXT: %[[B:.*]] = einsum.contract "jk,->jk" (%arg0, %arg2)
// CHECK-NEXT: einsum.contract "ij,jk->ik" (%[[A]], %[[B]])
// CHECK-NEXT: %[[P:.*]] = einsum.contract "ij,j->i" (%arg3, %arg4)
// CHECK-NEXT: einsum.contract "i,->i" (%[[P]], %arg1)
!s = tensor<f32>
!small = tensor<8x8xf32>
func.func @scalars(%a: !small, %s: !s, %t: !s, %m: !m, %x: !v) -> (!small, !v) {
  %0 = einsum.contract "ij,,jk," (%a, %s, %a, %t) : (!small, !s, !small, !s) -> !small
  %1 = einsum.contract ",ij,j" (%s, %m, %x) : (!s, !m, !v) -> !v
  return %0, %1 : !small, !v
}
