// RUN: einsum-opt %s --einsum-order-pairwise | FileCheck %s --check-prefix=FREE
// RUN: einsum-opt %s --einsum-order-pairwise=memory-limit=4300000 | einsum-opt | FileCheck %s --check-prefix=HALF
// RUN: not einsum-opt %s --einsum-order-pairwise=memory-limit=100 2>&1 | FileCheck %s --check-prefix=NONE

// FREE: "ij,jk->ik" {{.*}} -> tensor<128x16384xf32>
// FREE-NOT: einsum.sum_slices

// Two slices of the cheapest order cost less than the order that fits whole.
// HALF: einsum.slice
// HALF: "ij,jk->ik"
// HALF: einsum.sum_slices {{.*}} count 2 {{.*}} to tensor<128x1024xf32>

// NONE: memory-limit.mlir:[[@LINE+2]]:8: error: the leanest order found needs a memory limit of 256 bytes
func.func @f(%a: tensor<128x1024xf32>, %b: tensor<1024x16384xf32>, %c: tensor<16384x1024xf32>) -> tensor<128x1024xf32> {
  %y = einsum.contract "ij,jk,kl" (%a, %b, %c)
      : (tensor<128x1024xf32>, tensor<1024x16384xf32>, tensor<16384x1024xf32>) -> tensor<128x1024xf32>
  return %y : tensor<128x1024xf32>
}
