// DEFINE: %{tiles} = einsum-opt %s --convert-einsum-to-linalg --einsum-form-kernels --einsum-speculate
// DEFINE: %{threads} = scalar axes=m128:1,n128:0,k8:2 lanes=a2,b2,a3,a4,b3 warps=b4,b5 staged=0,1
// RUN: %{tiles} --einsum-select-schedule | FileCheck %s --check-prefix=CHOSEN
// RUN: %{tiles} --einsum-select-schedule=target=sm_80 | FileCheck %s --check-prefix=SLOW
// RUN: %{tiles} '--einsum-select-schedule=schedule={%{threads} transposed=0}' --einsum-tile-for-gpu \
// RUN:   --einsum-pad-shared-memory --mlir-print-local-scope | FileCheck %s
// RUN: not %{tiles} '--einsum-select-schedule=schedule={%{threads} transposed=1}' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRONG

// CHOSEN: schedule <"scalar {{.*}} transposed=0 stages

// This chip has two clocks for each multiply-add of a warp, so no clash stalls it.
// SLOW: schedule <"scalar
// SLOW-NOT: transposed

// The left factor's rows come first in shared memory, and a warp copies one
// sector of each of four rows.
// CHECK: tile.alloc [1, 128, 8] {{.*}} order=b0,b1,c0,c1,c2,
// CHECK: tile.copy {{.*}} lanes=c0,c1,c2,b0,b1

// WRONG: operand 1 cannot be transposed
func.func @product(%a: tensor<4096x4096xf32>, %b: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %c = einsum.contract "ik,kj->ij" (%a, %b) : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %c : tensor<4096x4096xf32>
}
