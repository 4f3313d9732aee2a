// RUN: einsum-opt %s --einsum-simplify | FileCheck %s --check-prefixes=CHECK,NARROW-KEPT,WIDE-MERGED
// RUN: einsum-opt %s --einsum-simplify=reassociate=true | FileCheck %s --check-prefixes=CHECK,NARROW-MERGED,WIDE-MERGED
// RUN: einsum-opt %s --einsum-simplify=reassociate=false | FileCheck %s --check-prefixes=CHECK,NARROW-KEPT,WIDE-KEPT
// RUN: not einsum-opt %s --einsum-simplify=reassociate=some 2>&1 | FileCheck %s --check-prefix=OPTION
// OPTION: reassociate must be true, false or auto, not 'some'

// RUN: einsum-compile %s --emit mlir --after einsum-simplify --reassociate \
// RUN:   | FileCheck %s --check-prefixes=CHECK,NARROW-MERGED,WIDE-MERGED
// RUN: einsum-compile %s --emit mlir --after einsum-simplify --reassociate=false \
// RUN:   | FileCheck %s --check-prefixes=CHECK,NARROW-KEPT,WIDE-KEPT

// CHECK-LABEL: @single
// NARROW-KEPT: einsum.contract "ij,jk->ik"
// NARROW-KEPT: einsum.contract "ij,j->i"
// NARROW-MERGED: einsum.contract "iA,Aj,j->i"
func.func @single(%a: tensor<8x8xf32>, %x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = einsum.contract "ij,jk->ik" (%a, %a) : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %1 = einsum.contract "ij,j->i" (%0, %x) : (tensor<8x8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: @double
// WIDE-KEPT: einsum.contract "ij,jk->ik"
// WIDE-KEPT: einsum.contract "ij,j->i"
// WIDE-MERGED: einsum.contract "iA,Aj,j->i"
func.func @double(%a: tensor<8x8xf64>, %x: tensor<8xf64>) -> tensor<8xf64> {
  %0 = einsum.contract "ij,jk->ik" (%a, %a) : (tensor<8x8xf64>, tensor<8x8xf64>) -> tensor<8x8xf64>
  %1 = einsum.contract "ij,j->i" (%0, %x) : (tensor<8x8xf64>, tensor<8xf64>) -> tensor<8xf64>
  return %1 : tensor<8xf64>
}

// Taking a view of a product regroups nothing.
// CHECK-LABEL: @diagonal
// CHECK-NEXT: einsum.contract "iA,Ai->i"
// CHECK-NEXT: return
func.func @diagonal(%a: tensor<8x8xf16>) -> tensor<8xf16> {
  %0 = einsum.contract "ij,jk->ik" (%a, %a) : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf16>
  %1 = einsum.contract "ii->i" (%0) : (tensor<8x8xf16>) -> tensor<8xf16>
  return %1 : tensor<8xf16>
}
