// RUN: einsum-opt %s --einsum-tile-for-gpu --convert-tile-to-nvvm | einsum-opt | FileCheck %s

// The host computes the multiplier for the run-time extent that the axis divides by.
// CHECK-LABEL: func.func @rows(
// CHECK: %[[MULTIPLIER:.*]], %[[SHIFT:.*]] = tile.divisor {{.*}} : i32
// CHECK: gpu.launch_func @kernels::@rows {{.*}} %[[MULTIPLIER]] : i32, %[[SHIFT]] : i32
func.func @rows(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>, %n: index) attributes {tile.narrow} {
  tile.launch {
    tile.kernel "rows"[%n] extents affine_map<()[n] -> (23, n)> reductions []
        strides [affine_map<()[n] -> (453, 1)>, affine_map<()[n] -> (n, 1)>]
        epilogue_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>)
        schedule <"scalar axes=p32:1.0 lanes=a0,a1,a2,a3,a4 warps="> epilogue {
    ^bb0(%x: f32):
      %0 = math.exp %x : f32
      tile.yield %0 : f32
    }
  }
  return
}

func.func @whole(%a: !tile.buffer<f32> {tile.align = 16}, %r: !tile.buffer<f32>) {
  tile.launch {
    tile.kernel "whole"[] extents affine_map<() -> (1024)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>)
        schedule <"scalar axes=p256:0 lanes=a2,a3,a4,a5,a6 warps=a7 resident=8"> epilogue {
    ^bb0(%x: f32):
      %0 = math.sqrt %x : f32
      tile.yield %0 : f32
    }
  }
  return
}

// CHECK-LABEL: llvm.func @rows(
// CHECK: llvm.call_intrinsic "llvm.nvvm.mulhi.ui"
// CHECK: llvm.inline_asm {{.*}} "@$2 ld.global.nc.b32
// CHECK: llvm.call @__nv_expf
// CHECK: llvm.inline_asm {{.*}} "@$2 st.global.b32

// Whole tiles need no guards. Only the aligned side moves vectors.
// CHECK-LABEL: llvm.func @whole(
// CHECK-SAME: nvvm.minctasm = 8 : i32, nvvm.reqntid = array<i32: 64>
// CHECK-NOT: llvm.inline_asm
// CHECK: llvm.load {{.*}} invariant {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xi32>
// CHECK: llvm.intr.sqrt
// CHECK-COUNT-4: llvm.store {{.*}} {alignment = 4 : i64} : i32
