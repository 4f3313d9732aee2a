// RUN: einsum-opt %s --einsum-form-kernels --einsum-speculate -o %t
// RUN: einsum-opt %t --einsum-select-schedule=target=sm_80 | einsum-opt | FileCheck %s --check-prefixes=CHECK,AMPERE
// RUN: einsum-opt %t --einsum-select-schedule=target=sm_90a | FileCheck %s --check-prefixes=CHECK,HOPPER
// RUN: einsum-opt %t --einsum-select-schedule=hopper=false | FileCheck %s --check-prefixes=CHECK,AMPERE
// RUN: einsum-opt %t --einsum-select-schedule="schedule={matmul_0: scalar axes=n32:1,m32:0,k8:2}" | FileCheck %s --check-prefix=GIVEN
// RUN: not einsum-opt %t --einsum-select-schedule="schedule={matmul_0: scalar axes=n32:1,m32:0}" 2>&1 | FileCheck %s --check-prefix=LOOP
// RUN: not einsum-opt %t --einsum-select-schedule="target=sm_80 schedule={matmul_0: wgmma.m64k16.f16 axes=n64:1,m64:0,k16:2}" 2>&1 | FileCheck %s --check-prefix=CHIP

// The sum of halves is widened, and so can go on tensor cores.
// CHECK-LABEL: func.func @matmul
// AMPERE: schedule <"mma.m16n8k16.f16 {{.*}} stages=
// HOPPER: schedule <"wgmma.m64k16.f16 {{.*}} cluster=2
// CHECK: arith.mulf {{.*}} : f32
// GIVEN: schedule <"scalar axes=n32:1,m32:0,k8:2 lanes=
// LOOP: kernel matmul_0 cannot have this schedule: loop 2 must be on exactly one axis
// CHIP: sm_80 has no wgmma.m64k16.f16
func.func @matmul(%a: tensor<4096x4096xf16>, %c: tensor<4096x4096xf16>) -> tensor<4096x4096xf16> {
  %r = linalg.matmul ins(%a, %a : tensor<4096x4096xf16>, tensor<4096x4096xf16>) outs(%c : tensor<4096x4096xf16>) -> tensor<4096x4096xf16>
  return %r : tensor<4096x4096xf16>
}

// Each side's fastest index gets an axis, and one side goes through shared memory.
// CHECK-LABEL: func.func @transpose
// CHECK: schedule <"scalar axes=p{{[0-9]+:[01]}},p{{[0-9]+:[01]}} {{.*}} staged=
func.func @transpose(%a: tensor<8192x8192xf32>) -> tensor<8192x8192xf32> {
  %e = tensor.empty() : tensor<8192x8192xf32>
  %r = linalg.transpose ins(%a : tensor<8192x8192xf32>) outs(%e : tensor<8192x8192xf32>) permutation = [1, 0]
  return %r : tensor<8192x8192xf32>
}

// CHECK-LABEL: func.func @dot
// CHECK: schedule <"scalar axes=k{{.*}} split=
func.func @dot(%a: tensor<50000000xf32>, %c: tensor<f32>) -> tensor<f32> {
  %r = linalg.dot ins(%a, %a : tensor<50000000xf32>, tensor<50000000xf32>) outs(%c : tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
