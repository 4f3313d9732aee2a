// RUN: einsum-opt %s --einsum-split-k --einsum-split-k | einsum-opt --mlir-print-local-scope | FileCheck %s
// RUN: not einsum-opt %s --einsum-tile-for-gpu 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: einsum-opt %s --einsum-split-k --einsum-tile-for-gpu | einsum-opt | FileCheck %s --check-prefix=TILED
// RUN: einsum-opt %s --einsum-split-k --einsum-tile-for-gpu --einsum-pipeline --convert-tile-to-nvvm \
// RUN:   | FileCheck %s --check-prefix=NVVM

!f16 = !tile.buffer<f16>
!f32 = !tile.buffer<f32>

// Four blocks share the last three of four tiles, in at most six parts.
// CHECK: %[[COUNTERS:.*]] = tile.scratch[] affine_map<() -> (9)> : !tile.buffer<i32>
// CHECK-NEXT: %[[PARTS:.*]] = tile.scratch[] affine_map<() -> (24576)> : !tile.buffer<f32>
// CHECK-NEXT: tile.launch
// CHECK-NEXT: tile.kernel "product_clear"[] extents affine_map<() -> (3)>
// CHECK-SAME: outputs(%[[COUNTERS]] :
// CHECK-NOT: tile.scratch
// CHECK: tile.launch
// CHECK-NEXT: tile.stream %[[COUNTERS]], %[[PARTS]]
// CHECK-NEXT: tile.kernel "product"

// EARLY: run --einsum-split-k first

// A part is stored before it is counted, and the result after the parts' merge.
// TILED: tile.wgmma
// TILED: tile.store %{{.*}}, %[[PARTS:[0-9]+]][{{.*}} if %[[IS_PART:[0-9]+]]
// TILED: tile.arrive {{.*}} if %[[IS_PART]]
// TILED: %[[FINISHES:.*]] = arith.ori
// TILED: scf.for %[[SLOT:[a-z0-9]+]] =
// TILED-NEXT: tile.load %[[PARTS]][%[[SLOT]],
// TILED: tile.store {{.*}} if %[[FINISHES]]

// NVVM-LABEL: llvm.func @product(
// NVVM-COUNT-8: st.global.v4.b32
// NVVM: "bar.sync 1, 128;"
// NVVM: atom.acq_rel.gpu.global.add.u32
// NVVM-NEXT: st.global.b32
// NVVM-NEXT: "bar.sync 1, 128;"
// NVVM-NEXT: ld.global.b32
// NVVM-COUNT-8: llvm.load {{.*}} -> vector<4x
func.func @product(%a: !f16 {tile.align = 16}, %b: !f16 {tile.align = 16},
                   %c: !f32 {tile.align = 16}) {
  tile.launch {
    tile.kernel "product"[] extents affine_map<() -> (128, 128, 512)> reductions [2]
        strides [affine_map<() -> (512, 0, 1)>, affine_map<() -> (0, 512, 1)>,
                 affine_map<() -> (128, 1, 0)>]
        term_inputs(%a, %b : !f16, !f16) outputs(%c : !f32) identity [0.0 : f32]
        schedule <"wgmma.m64k16.f16 axes=m64:0,n64:1,k64:2 m=a0,a1,a2,a3 n=b0,b1,b2 k=c0,c1,c2,c3 warps=a4,a5 staged=0,1 stages=2 stream=3/4"> term {
    ^bb0(%x: f16, %y: f16):
      %0 = arith.extf %x : f16 to f32
      %1 = arith.extf %y : f16 to f32
      %2 = arith.mulf %0, %1 : f32
      tile.yield %2 : f32
    } merge {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      tile.yield %0 : f32
    } epilogue {
    ^bb0(%sum: f32):
      tile.yield %sum : f32
    }
  }
  return
}
