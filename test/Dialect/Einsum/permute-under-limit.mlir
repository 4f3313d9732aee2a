// RUN: einsum-opt %s --einsum-permute-indices=memory-limit=100000000 | FileCheck %s --check-prefixes=CHECK,ROOMY
// RUN: einsum-opt %s --einsum-permute-indices=memory-limit=410000 | FileCheck %s --check-prefixes=CHECK,TIGHT
// RUN: einsum-opt %s --einsum-order-pairwise=memory-limit=2000000 --einsum-permute-indices=memory-limit=2000000 \
// RUN:   | FileCheck %s --check-prefix=SLICED

// The intermediate takes 404,000 bytes, or 416,000 with its rows padded.
// CHECK-LABEL: @padding
// ROOMY-NEXT: einsum.strides = strided<[104, 1]>
// TIGHT-NOT: einsum.strides
!p = tensor<1000x101xf32>
func.func @padding(%x: !p, %m: tensor<101x101xf32>) -> tensor<1000xf32> {
  %0 = einsum.contract "ij,jk->ik" (%x, %m) : (!p, tensor<101x101xf32>) -> !p
  %1 = einsum.contract "ik,ik->i" (%0, %x) : (!p, !p) -> tensor<1000xf32>
  return %1 : tensor<1000xf32>
}

// CHECK-LABEL: @copy
// ROOMY-NEXT: einsum.materialize
// TIGHT-NOT: einsum.materialize
!odd = tensor<2049x2049xf16>
func.func @copy(%a: !odd) -> !odd {
  %r = einsum.contract "ik,jk->ij" (%a, %a) : (!odd, !odd) -> !odd
  return %r : !odd
}

// Slices leave room for padding, and a shorter last one keeps their strides.
// CHECK-LABEL: @in_slices
// SLICED-LABEL: @in_slices
// SLICED: scf.for
// SLICED: einsum.strides = strided<[104, 1]>} {{.*}} -> tensor<?x101xf32>
!rows = tensor<100003x101xf32>
func.func @in_slices(%x: !rows, %m: tensor<101x101xf32>) -> tensor<100003xf32> {
  %y = einsum.contract "ij,jk,ik->i" (%x, %m, %x) : (!rows, tensor<101x101xf32>, !rows) -> tensor<100003xf32>
  return %y : tensor<100003xf32>
}
