// DEFINE: %{passes} = --einsum-order-pairwise=chains=false --einsum-permute-indices
// RUN: einsum-opt %s --einsum-set-target=target=sm_90a %{passes} | FileCheck %s --check-prefixes=CHECK,FAST-F64,H100
// RUN: einsum-opt %s --einsum-set-target=target=sm_89 %{passes} | FileCheck %s --check-prefixes=CHECK,SLOW-F64
// RUN: einsum-opt %s --einsum-set-target=target=sm_75 %{passes} | FileCheck %s --check-prefixes=CHECK,T4
// RUN: einsum-opt %s --einsum-order-pairwise=flops-per-second=1e11 | FileCheck %s --check-prefix=SLOW-F64

// Multiplying the small matrices first takes a third more arithmetic, and saves
// the traffic of a tall intermediate. That pays only where f64 is fast.
// FAST-F64: einsum.contract "jk,kl->{{jl|lj}}"
// SLOW-F64: einsum.contract "ij,jk->{{ik|ki}}"
!x = tensor<1000000x32xf64>
func.func @f64(%x: !x, %b: tensor<32x12xf64>, %c: tensor<12x32xf64>) -> !x {
  %y = einsum.contract "ij,jk,kl" (%x, %b, %c) : (!x, tensor<32x12xf64>, tensor<12x32xf64>) -> !x
  return %y : !x
}

// Rows of 601 halves are not aligned. An H100 is done before a copy would pay.
// CHECK-LABEL: @unaligned
// H100-NOT: einsum.materialize
// T4: einsum.materialize
!odd = tensor<601x601xf16>
func.func @unaligned(%a: !odd) -> !odd {
  %r = einsum.contract "ik,jk->ij" (%a, %a) : (!odd, !odd) -> !odd
  return %r : !odd
}

// Whether an intermediate is rounded does not depend on the target.
// CHECK-LABEL: @rounding
// CHECK-NEXT: -> tensor<168x168xbf16>
// CHECK-NEXT: -> tensor<168x168xbf16>
// CHECK-NEXT: -> tensor<160x160xf32>
!large = tensor<168x168xbf16>
!small = tensor<160x160xbf16>
func.func @rounding(%a: !large, %b: !small) -> (!large, !small) {
  %0 = einsum.contract "ij,jk,kl" (%a, %a, %a) : (!large, !large, !large) -> !large
  %1 = einsum.contract "ij,jk,kl" (%b, %b, %b) : (!small, !small, !small) -> !small
  return %0, %1 : !large, !small
}
