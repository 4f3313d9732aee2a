// RUN: einsum-opt %s --convert-tile-to-nvvm | FileCheck %s

#a = #tile.layout<"64x1x64 registers=c0,a3,c3,c4,c5 lanes=c1,c2,a0,a1,a2 warps=a4,a5">
#b = #tile.layout<"1x16x64 registers=c0,c3,b3,c4,c5 lanes=c1,c2,b0,b1,b2 warps=_,_">
#lhs = #tile.shared_layout<"64x1x64 order=c0,c1,c2,c3,c4,c5,a0,a1,a2,a3,a4,a5 vector=3 swizzle=a0:8,a1:16,a2:32">
#rhs = #tile.shared_layout<"1x16x64 order=c0,c1,c2,c3,c4,c5,b0,b1,b2,b3 vector=3 swizzle=b0:8,b1:16,b2:32">
!sums = !tile.registers<f32, #tile.layout<"64x16x64 registers=b0,a3,b3 lanes=b1,b2,a0,a1,a2 warps=a4,a5">>
!halves = !tile.shared<f16>

// One instruction covers all 16 columns, and four cover K. The high word of a
// descriptor has the 128-byte swizzle, and 1,024 bytes between groups of 8 rows.
// CHECK-LABEL: llvm.func @from_shared(
// CHECK: %[[HIGH:.*]] = llvm.mlir.constant(1073741888 : i32)
// CHECK: nvvm.wgmma.fence.aligned
// CHECK: "mov.b64 $0, {$1, $2};", "=l,r,r{{.*}}" %{{.*}}, %[[HIGH]]
// CHECK-COUNT-4: "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {$0, $1, $2, $3, $4, $5, $6, $7}, $8, $9, 1, 1, 1, 0, 0;"
// CHECK-NEXT: llvm.extractvalue
// CHECK-NOT: wgmma.mma_async
// CHECK: nvvm.wgmma.commit.group.sync.aligned
// CHECK-NEXT: "wgmma.wait_group.sync.aligned 0;"
func.func @from_shared(%out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 128 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (64, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %lhs = tile.alloc [64, 1, 64] of !halves layout #lhs
    %rhs = tile.alloc [1, 16, 64] of !halves stages 2 layout #rhs
    %old = tile.load %view[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !sums
    %new = tile.wgmma "wgmma.m64k16.f16" %lhs as #a, %rhs as #b, %old : !halves, !halves, !sums
    tile.store %new, %view[%c0, %c0, %c0 : i32, i32, i32] : !sums, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "from_shared"}
  return
}

// A left factor in registers takes four of them, which are set before the fence.
// CHECK-LABEL: llvm.func @from_registers(
// CHECK-COUNT-4: nvvm.ldmatrix
// CHECK: nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: "wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {{.*}}, {$8, $9, $10, $11}, $12, 1, 1, 1, 0;"
func.func @from_registers(%out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 128 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (64, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %lhs = tile.alloc [64, 1, 64] of !halves layout #lhs
    %rhs = tile.alloc [1, 16, 64] of !halves stages 2 layout #rhs
    %old = tile.load %view[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !sums
    %a = tile.read %lhs : !halves -> !tile.registers<f16, #a>
    %new = tile.wgmma "wgmma.m64k16.f16" %a as #a, %rhs as #b, %old : !tile.registers<f16, #a>, !halves, !sums
    tile.store %new, %view[%c0, %c0, %c0 : i32, i32, i32] : !sums, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "from_registers"}
  return
}

// A step waits only for the one before it, and the loop's exit for the last. Only
// the tile that has stages moves with the stage: by 2,048 bytes, in units of 16.
// CHECK-LABEL: llvm.func @overlapped(
// CHECK: %[[PITCH:.*]] = llvm.mlir.constant(128 : i32)
// CHECK: ^{{.*}}(%[[STEP:[0-9]+]]: i32,
// CHECK: llvm.mul %[[STEP]], %[[PITCH]]
// CHECK-NOT: llvm.mul %[[STEP]]
// CHECK: nvvm.wgmma.commit.group.sync.aligned
// CHECK-NEXT: nvvm.wgmma.wait.group.sync.aligned 1
// CHECK: llvm.cond_br
// CHECK: "wgmma.wait_group.sync.aligned 0;"
func.func @overlapped(%out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 128 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %view = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (64, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %lhs = tile.alloc [64, 1, 64] of !halves layout #lhs
    %rhs = tile.alloc [1, 16, 64] of !halves stages 2 layout #rhs
    %old = tile.load %view[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !sums
    %new = scf.for %i = %c0 to %c2 step %c1 iter_args(%sums = %old) -> !sums : i32 {
      %next = tile.wgmma "wgmma.m64k16.f16" %lhs as #a, %rhs as #b, %sums stage %i {overlap} : !halves, !halves, !sums
      scf.yield %next : !sums
    }
    tile.store %new, %view[%c0, %c0, %c0 : i32, i32, i32] : !sums, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "overlapped"}
  return
}
