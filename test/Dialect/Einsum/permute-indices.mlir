// RUN: einsum-opt %s --einsum-permute-indices | FileCheck %s
// RUN: einsum-opt %s --einsum-permute-indices="pad=false transpose=false" | FileCheck %s --check-prefix=COMPACT
// COMPACT-NOT: einsum.materialize
// COMPACT-NOT: einsum.contract {{.*}} {einsum.strides

// The summed indices become adjacent, in the other operand's order.
// CHECK-LABEL: @summed_indices
// CHECK-NEXT: "ax,xkl->akl"
// CHECK-NEXT: "akl,bkl->ab"
func.func @summed_indices(%a: tensor<512x64xf32>, %t: tensor<64x8x16xf32>, %u: tensor<512x8x16xf32>) -> tensor<512x512xf32> {
  %0 = einsum.contract "ax,xkl->lak" (%a, %t) : (tensor<512x64xf32>, tensor<64x8x16xf32>) -> tensor<16x512x8xf32>
  %1 = einsum.contract "lak,bkl->ab" (%0, %u) : (tensor<16x512x8xf32>, tensor<512x8x16xf32>) -> tensor<512x512xf32>
  return %1 : tensor<512x512xf32>
}

// CHECK-LABEL: @padded_rows
// CHECK-NEXT: "ij,jk->ik" {{.*}} {einsum.strides = strided<[152, 1]>} {{.*}} -> tensor<23x151xf64>
func.func @padded_rows(%a: tensor<23x99xf64>, %b: tensor<99x151xf64>, %c: tensor<77x151xf64>) -> tensor<23x77xf64> {
  %0 = einsum.contract "ij,jk->ki" (%a, %b) : (tensor<23x99xf64>, tensor<99x151xf64>) -> tensor<151x23xf64>
  %1 = einsum.contract "ki,lk->il" (%0, %c) : (tensor<151x23xf64>, tensor<77x151xf64>) -> tensor<23x77xf64>
  return %1 : tensor<23x77xf64>
}

// A step with little arithmetic streams the intermediate beside its operand,
// which is column-major here.
// CHECK-LABEL: @streams
// CHECK-NEXT: "ij,jg->gi" {{.*}} -> tensor<?x512xf64>
// CHECK-NEXT: "ig,gi->g"
func.func @streams(%d: tensor<512x512xf64>, %p: tensor<512x?xf64> {einsum.strides = strided<[1, 512]>}) -> tensor<?xf64> {
  %0 = einsum.contract "ij,jg->ig" (%d, %p) : (tensor<512x512xf64>, tensor<512x?xf64>) -> tensor<512x?xf64>
  %1 = einsum.contract "ig,ig->g" (%p, %0) : (tensor<512x?xf64>, tensor<512x?xf64>) -> tensor<?xf64>
  return %1 : tensor<?xf64>
}

// CHECK-LABEL: @batch_goes_last
// CHECK-NEXT: "bij,bjk->b{{ik|ki}}"
!b = tensor<64x64x64xf32>
func.func @batch_goes_last(%a: !b) -> !b {
  %0 = einsum.contract "bij,bjk->ikb" (%a, %a) : (!b, !b) -> !b
  %1 = einsum.contract "ikb,bkl->bil" (%0, %a) : (!b, !b) -> !b
  return %1 : !b
}

// CHECK-LABEL: @transposed
// CHECK-NEXT: %0 = einsum.contract "ABC->CAB" (%arg0) {einsum.materialize}
// CHECK-NEXT: %1 = einsum.contract "cik,cjk->cij" (%0, %0) {einsum.materialize}
// CHECK-NEXT: einsum.contract "CAB->ABC" (%1) :
!t = tensor<256x256x128xbf16>
func.func @transposed(%a: !t) -> !t {
  %r = einsum.contract "ikc,jkc->ijc" (%a, %a) : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: @too_little_arithmetic_to_transpose
// CHECK-NEXT: "ikc,kjc->ijc"
// CHECK-NEXT: return
!s = tensor<3x3x1000000xf32>
func.func @too_little_arithmetic_to_transpose(%a: !s) -> !s {
  %r = einsum.contract "ikc,kjc->ijc" (%a, %a) : (!s, !s) -> !s
  return %r : !s
}

// CHECK-LABEL: @results_keep_their_order
// CHECK-NEXT: "bij,bjk->ikb" (%arg0, %arg0) :
!c = tensor<8x8x8xf32>
func.func @results_keep_their_order(%a: !c) -> (!c, !c) {
  %0 = einsum.contract "bij,bjk->ikb" (%a, %a) : (!c, !c) -> !c
  %1 = einsum.contract "ikb,bkl->bil" (%0, %a) : (!c, !c) -> !c
  return %0, %1 : !c, !c
}

// CHECK-LABEL: @odd_rows_of_halves_are_padded
// CHECK-NEXT: einsum.contract {{.*}} (%arg0) {einsum.materialize, einsum.strides = strided<[1040, 1]>}
// CHECK-NEXT: einsum.contract {{.*}} (%0, %0)
!odd = tensor<1025x1025xf16>
func.func @odd_rows_of_halves_are_padded(%a: !odd) -> !odd {
  %r = einsum.contract "ik,jk->ij" (%a, %a) : (!odd, !odd) -> !odd
  return %r : !odd
}

// CHECK-LABEL: @summed_indices_are_matched
// CHECK-NEXT: einsum.contract {{.*}} (%arg0) {einsum.materialize}
// CHECK-NEXT: einsum.contract {{.*}} (%arg1) {einsum.materialize}
// CHECK-NEXT: einsum.contract "{{..}}[[SUM:..]],{{..}}[[SUM]]->dcba" (%0, %1)
!h = tensor<72x72x72x72xbf16>
func.func @summed_indices_are_matched(%a: !h, %b: !h) -> !h {
  %r = einsum.contract "bfae,cedf->dcba" (%a, %b) : (!h, !h) -> !h
  return %r : !h
}
