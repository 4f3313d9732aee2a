// RUN: einsum-opt %s --split-input-file --convert-tile-to-nvvm | FileCheck %s

!fragment = !tile.registers<f16, #tile.layout<"16x16 registers=b0,a3,b3 lanes=b1,b2,a0,a1,a2 warps=">>
#shared = #tile.shared_layout<"16x16 order=b0,b1,b2,b3,a0,a1,a2,a3 vector=3 swizzle=">

// Rows of 16 bytes that four lanes share are moved four matrices at a time.
// CHECK: %[[BYTES:.*]] = arith.constant 768 : i32
// CHECK: gpu.launch_func {{.*}} dynamic_shared_memory_size %[[BYTES]]
// CHECK-LABEL: llvm.func @by_rows(
// CHECK: nvvm.stmatrix {{.*}}mma_layout<row>{{.*}} : !llvm.ptr<3>, i32, i32, i32, i32
// CHECK: nvvm.barrier0
// CHECK: nvvm.ldmatrix {{.*}}mma_layout<row>, num = 4
func.func @by_rows(%a: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1, 1] extents affine_map<() -> (16, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [16, 16] of !tile.shared<f16> layout #shared at 256
    %in = tile.load %view[%c0, %c0 : i32, i32] : !tile.view<f16> -> !fragment
    tile.write %in, %tile : !fragment, !tile.shared<f16>
    %out = tile.read %tile : !tile.shared<f16> -> !fragment
    tile.store %out, %view[%c0, %c0 : i32, i32] : !fragment, !tile.view<f16>
    gpu.terminator
  } {tile.kernel_name = "by_rows"}
  return
}

// -----

!fragment = !tile.registers<f16, #tile.layout<"16x16 registers=b0,a3,b3 lanes=b1,b2,a0,a1,a2 warps=">>
#shared = #tile.shared_layout<"16x16 order=a0,a1,a2,a3,b0,b1,b2,b3 vector=3 swizzle=">

// A tile that lies the other way round takes the transposing forms.
// CHECK-LABEL: llvm.func @by_columns(
// CHECK: nvvm.stmatrix {{.*}}mma_layout<col>
// CHECK: nvvm.ldmatrix {{.*}}mma_layout<col>, num = 4
func.func @by_columns(%a: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1, 1] extents affine_map<() -> (16, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [16, 16] of !tile.shared<f16> layout #shared at 256
    %in = tile.load %view[%c0, %c0 : i32, i32] : !tile.view<f16> -> !fragment
    tile.write %in, %tile : !fragment, !tile.shared<f16>
    %out = tile.read %tile : !tile.shared<f16> -> !fragment
    tile.store %out, %view[%c0, %c0 : i32, i32] : !fragment, !tile.view<f16>
    gpu.terminator
  } {tile.kernel_name = "by_columns"}
  return
}

// -----

!fragment = !tile.registers<f16, #tile.layout<"16x16 registers=b0,a3,b3 lanes=b1,b2,a0,a1,a2 warps=">>
#shared = #tile.shared_layout<"16x16 order=b0,b1,b2,b3,a0,a1,a2,a3 vector=1 swizzle=">

// Without rows of 16 bytes, each pair of halves moves on its own.
// CHECK-LABEL: llvm.func @by_words(
// CHECK-NOT: nvvm.stmatrix
// CHECK-COUNT-4: llvm.store {{.*}} : i32, !llvm.ptr<3>
// CHECK: nvvm.barrier0
// CHECK-NOT: nvvm.ldmatrix
// CHECK-COUNT-4: llvm.load {{.*}} : !llvm.ptr<3> -> i32
func.func @by_words(%a: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %view = tile.view %a[] ranks [1, 1] extents affine_map<() -> (16, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [16, 16] of !tile.shared<f16> layout #shared at 256
    %in = tile.load %view[%c0, %c0 : i32, i32] : !tile.view<f16> -> !fragment
    tile.write %in, %tile : !fragment, !tile.shared<f16>
    %out = tile.read %tile : !tile.shared<f16> -> !fragment
    tile.store %out, %view[%c0, %c0 : i32, i32] : !fragment, !tile.view<f16>
    gpu.terminator
  } {tile.kernel_name = "by_words"}
  return
}
