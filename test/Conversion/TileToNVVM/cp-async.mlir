// RUN: einsum-opt %s --split-input-file --convert-tile-to-nvvm | FileCheck %s

#copy = #tile.layout<"128 registers=a0,a1 lanes=a2,a3,a4,a5,a6 warps=">
!row = !tile.registers<f32, #copy>

// Copies of 16 bytes bypass L1. The stage and the tile's offset are an immediate.
// CHECK-LABEL: llvm.func @aligned(
// CHECK: llvm.inline_asm {{.*}} "cp.async.cg.shared.global [$0+2304], [$1+0], 16;"
// CHECK-NEXT: nvvm.cp.async.commit.group
// CHECK-NEXT: nvvm.cp.async.wait.group 0
// CHECK-NEXT: nvvm.barrier0
func.func @aligned(%a: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c2 = arith.constant 2 : i32
    %view = tile.view %a[] ranks [1] extents affine_map<() -> (128)>
        strides affine_map<() -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
    %tile = tile.alloc [128] of !tile.shared<f32> stages 3 at 256 pitch 1024
    tile.copy %view[%c0 : i32] to %tile[%c2] by(#copy) : !tile.view<f32> -> !tile.shared<f32>
    %row = tile.read %tile[%c2] : !tile.shared<f32> -> !row
    tile.store %row, %view[%c0 : i32] : !row, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "aligned"}
  return
}

// -----

#copy = #tile.layout<"128 registers=a0,a1 lanes=a2,a3,a4,a5,a6 warps=">
!row = !tile.registers<f32, #copy>

// Smaller ones must go through L1.
// CHECK-LABEL: llvm.func @misaligned(
// CHECK: "cp.async.ca.shared.global [$0+0], [$1+0], 8;"
// CHECK: "cp.async.ca.shared.global [$0+256], [$1+8], 8;"
func.func @misaligned(%a: !tile.buffer<f32> {tile.align = 8}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1] extents affine_map<() -> (128)>
        strides affine_map<() -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
    %tile = tile.alloc [128] of !tile.shared<f32>
    tile.copy %view[%c0 : i32] to %tile by(#copy) : !tile.view<f32> -> !tile.shared<f32>
    %row = tile.read %tile : !tile.shared<f32> -> !row
    tile.store %row, %view[%c0 : i32] : !row, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "misaligned"}
  return
}

// -----

#copy = #tile.layout<"128 registers=a0,a1 lanes=a2,a3,a4,a5,a6 warps=">
!row = !tile.registers<f32, #copy>

// A vector that crosses the edge gives the number of bytes that exist.
// CHECK-LABEL: llvm.func @ragged(
// CHECK: "cp.async.cg.shared.global [$0+0], [$1+0], 16, $2;", "r,l,r,~{memory}"
func.func @ragged(%a: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1] extents affine_map<() -> (101)>
        strides affine_map<() -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
    %tile = tile.alloc [128] of !tile.shared<f32>
    tile.copy %view[%c0 : i32] to %tile by(#copy) : !tile.view<f32> -> !tile.shared<f32>
    %row = tile.read %tile : !tile.shared<f32> -> !row
    tile.store %row, %view[%c0 : i32] : !row, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "ragged"}
  return
}

// -----

#copy = #tile.layout<"128 registers=a0,a1 lanes=a2,a3,a4,a5,a6 warps=">
!row = !tile.registers<f32, #copy>

// Whole vectors past the edge are zeroed by a predicate. The copy's own condition
// guards the instruction.
// CHECK-LABEL: llvm.func @conditional(
// CHECK: "@$3 cp.async.cg.shared.global [$0+0], [$1+0], 16, $2;", "r,l,b,b,~{memory}"
func.func @conditional(%a: !tile.buffer<f32> {tile.align = 16}, %wanted: i1) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1] extents affine_map<() -> (100)>
        strides affine_map<() -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
    %tile = tile.alloc [128] of !tile.shared<f32>
    tile.copy %view[%c0 : i32] to %tile by(#copy) if %wanted : !tile.view<f32> -> !tile.shared<f32>
    %row = tile.read %tile : !tile.shared<f32> -> !row
    tile.store %row, %view[%c0 : i32] : !row, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "conditional"}
  return
}
