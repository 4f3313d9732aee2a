// RUN: einsum-opt %s --einsum-simplify=reassociate=true --split-input-file --verify-diagnostics | FileCheck %s

!m = tensor<8x8xf32>
!v = tensor<8xf32>

// CHECK: module attributes {einsum.version = 2 : i64}
// CHECK-LABEL: @chain
// CHECK-NEXT: einsum.contract "iA,Aj,j->i" (%arg0, %arg1, %arg2)
// CHECK-NEXT: return
func.func @chain(%a: !m, %b: !m, %x: !v) -> !v {
  %ab = einsum.contract "ij,jk->ik" (%a, %b) : (!m, !m) -> !m
  %y = einsum.contract "ij,j->i" (%ab, %x) : (!m, !v) -> !v
  return %y : !v
}

// The product is computed once, and its transposition folds into the reader.
// CHECK-LABEL: @shared
// CHECK-NEXT: %[[AB:.*]] = einsum.contract "ij,jk->ik" (%arg0, %arg1)
// CHECK-NEXT: einsum.contract "ji,j->i" (%[[AB]], %arg2)
// CHECK-NEXT: return
func.func @shared(%a: !m, %b: !m, %x: !v) -> (!m, !v) {
  %ab = einsum.contract "ij,jk->ik" (%a, %b) : (!m, !m) -> !m
  %ba = einsum.contract "qr,pq->rp" (%b, %a) : (!m, !m) -> !m
  %y = einsum.contract "ij,j->i" (%ba, %x) : (!m, !v) -> !v
  return %ab, %y : !m, !v
}

// CHECK-LABEL: @views_and_casts
// CHECK-NEXT: einsum.contract "jj,ij->j" (%arg0, %arg1) : (tensor<8x8xi8>, tensor<1x8xf32>)
// CHECK-NEXT: return
func.func @views_and_casts(%a: tensor<8x8xi8>, %b: tensor<1x8xf32>) -> !v {
  %wide = einsum.cast %a : tensor<8x8xi8> to !m
  %d = einsum.contract "ii->i" (%wide) : (!m) -> !v
  %y = einsum.contract "j,ij->j" (%d, %b) : (!v, tensor<1x8xf32>) -> !v
  return %y : !v
}

// A sum that wraps in i8 is not the same sum in i32, and a path is kept.
// CHECK-LABEL: @not_merged
// CHECK-COUNT-3: einsum.contract
func.func @not_merged(%a: tensor<8xi8>, %b: tensor<8xi32>) -> tensor<8xi32> {
  %0 = einsum.contract "i,i" (%a, %a) : (tensor<8xi8>, tensor<8xi8>) -> tensor<i8>
  %1 = einsum.contract ",i" (%0, %b) : (tensor<i8>, tensor<8xi32>) -> tensor<8xi32>
  %2 = einsum.contract "i,j,j" (%1, %b, %b) {path = [[0, 1], [0, 1]]}
      : (tensor<8xi32>, tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
  return %2 : tensor<8xi32>
}

// CHECK-NOT: @square
// CHECK-LABEL: @calls
// CHECK-NEXT: einsum.contract "iA,Aj,j->i" (%arg0, %arg0, %arg1)
func.func private @square(%a: !m) -> !m {
  %r = einsum.contract "ij,jk" (%a, %a) : (!m, !m) -> !m
  return %r : !m
}
func.func @calls(%a: !m, %x: !v) -> !v {
  %aa = call @square(%a) : (!m) -> !m
  %y = einsum.contract "ij,j" (%aa, %x) : (!m, !v) -> !v
  return %y : !v
}

// -----

func.func @loop() {
  // expected-error @+1 {{cannot inline @loop, which is recursive}}
  call @loop() : () -> ()
  return
}

// -----

func.func private @elsewhere()
func.func @f() {
  // expected-error @+1 {{cannot inline @elsewhere, which needs a body of one block}}
  call @elsewhere() : () -> ()
  return
}
