// RUN: einsum-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @spelled_out
// CHECK: einsum.contract "Aij,jk->Aik" (%arg0, %arg1) : (
func.func @spelled_out(%a: tensor<7x2x3xf64>, %b: tensor<3x4xf64>) -> tensor<7x2x4xf64> {
  %r = einsum.contract "...i j, jk" (%a, %b) {conjugate = [1], precision = "tf32"}
      : (tensor<7x2x3xf64>, tensor<3x4xf64>) -> tensor<7x2x4xf64>
  return %r : tensor<7x2x4xf64>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: %[[CONJUGATE:.*]] = einsum.contract {{.*}} {conjugate = [0]}
// CHECK-NEXT: %[[COPY:.*]] = einsum.contract {{.*}} {einsum.materialize}
// CHECK-NEXT: return %arg0, %[[CONJUGATE]], %[[COPY]]
!z = tensor<2x2xcomplex<f32>>
func.func @identities(%a: !z) -> (!z, !z, !z) {
  %0 = einsum.contract "ij" (%a) : (!z) -> !z
  %1 = einsum.contract "ij" (%a) {conjugate = [0]} : (!z) -> !z
  %2 = einsum.contract "ij" (%a) {einsum.materialize} : (!z) -> !z
  return %0, %1, %2 : !z, !z, !z
}

// Only a round trip that loses nothing folds.
// CHECK-LABEL: @round_trips
// CHECK-COUNT-4: einsum.cast
// CHECK-NEXT: return %arg0, %1, %3
func.func @round_trips(%h: tensor<2xf16>, %n: tensor<2xi64>) -> (tensor<2xf16>, tensor<2xf16>, tensor<2xi64>) {
  %0 = einsum.cast %h : tensor<2xf16> to tensor<2xf32>
  %1 = einsum.cast %0 : tensor<2xf32> to tensor<2xf16>
  %2 = einsum.cast %h : tensor<2xf16> to tensor<2xbf16>
  %3 = einsum.cast %2 : tensor<2xbf16> to tensor<2xf16>
  %4 = einsum.cast %n : tensor<2xi64> to tensor<2xf64>
  %5 = einsum.cast %4 : tensor<2xf64> to tensor<2xi64>
  return %1, %3, %5 : tensor<2xf16>, tensor<2xf16>, tensor<2xi64>
}
