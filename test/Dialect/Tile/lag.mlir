// DEFINE: %{tiles} = mma.m16n8k16.f16 axes=n64:1,m64:0,k32:2 split=1
// RUN: einsum-opt %s --einsum-set-target=target=sm_80 --convert-einsum-to-linalg --einsum-form-kernels --einsum-speculate '--einsum-select-schedule=schedule={%{tiles} stages=3}' --einsum-tile-for-gpu | FileCheck %s
// RUN: einsum-opt %s '--einsum-to-nvvm=target=sm_80 schedule={%{tiles} stages=3}' | FileCheck %s --check-prefix=NVVM

// CHECK-LABEL: func.func @long(
// CHECK: tile.mma {{.*}} {lag = {{[0-9]+}} : i32}

// After the barrier, no copy comes before the first product, and the commit is
// not the last thing that the trip does.
// NVVM-LABEL: llvm.func @long_0(
// NVVM: nvvm.barrier0
// NVVM-NOT: cp.async.cg
// NVVM: nvvm.mma.sync
// NVVM: cp.async.cg
// NVVM: nvvm.mma.sync
// NVVM: nvvm.cp.async.commit.group
// NVVM: nvvm.mma.sync
// NVVM: llvm.cond_br
func.func @long(%a: tensor<64x1024xf16>, %b: tensor<1024x64xf16>) -> tensor<64x64xf16> {
  %c = einsum.contract "ik,kj->ij" (%a, %b) : (tensor<64x1024xf16>, tensor<1024x64xf16>) -> tensor<64x64xf16>
  return %c : tensor<64x64xf16>
}

// The first trip's product of zeros would be too large a share of the work.
// CHECK-LABEL: func.func @short(
// CHECK-NOT: lag =
func.func @short(%a: tensor<64x128xf16>, %b: tensor<128x64xf16>) -> tensor<64x64xf16> {
  %c = einsum.contract "ik,kj->ij" (%a, %b) : (tensor<64x128xf16>, tensor<128x64xf16>) -> tensor<64x64xf16>
  return %c : tensor<64x64xf16>
}
