// RUN: einsum-opt %s --einsum-order-pairwise | FileCheck %s --check-prefix=FREE
// RUN: einsum-opt %s --einsum-order-pairwise=memory-limit=4300000 | FileCheck %s --check-prefix=TIGHT
// RUN: not einsum-opt %s --einsum-order-pairwise=memory-limit=1000 2>&1 | FileCheck %s --check-prefix=NONE

// The cheapest order has the larger intermediate.
// FREE: "ij,jk->ik" {{.*}} -> tensor<128x16384xf32>
// TIGHT: "jk,kl->jl" {{.*}} -> tensor<1024x1024xf32>
// NONE: memory-limit.mlir:[[@LINE+2]]:8: error: {{.*}}4194304
func.func @f(%a: tensor<128x1024xf32>, %b: tensor<1024x16384xf32>, %c: tensor<16384x1024xf32>) -> tensor<128x1024xf32> {
  %y = einsum.contract "ij,jk,kl" (%a, %b, %c)
      : (tensor<128x1024xf32>, tensor<1024x16384xf32>, tensor<16384x1024xf32>) -> tensor<128x1024xf32>
  return %y : tensor<128x1024xf32>
}
