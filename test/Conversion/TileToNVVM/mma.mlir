// RUN: einsum-opt %s --split-input-file --convert-tile-to-nvvm | FileCheck %s

!a = !tile.registers<f16, #tile.layout<"16x1x32 registers=c0,a3,c3,c4 lanes=c1,c2,a0,a1,a2 warps=">>
!b = !tile.registers<f16, #tile.layout<"1x16x32 registers=c0,c3,b3,c4 lanes=c1,c2,b0,b1,b2 warps=">>
!c = !tile.registers<f32, #tile.layout<"16x16x32 registers=b0,a3,b3 lanes=b1,b2,a0,a1,a2 warps=">>

// Register bits beyond the fragment repeat the instruction: here over N, and
// outside that over K, so that neighbours have different accumulators.
// CHECK-LABEL: llvm.func @f16(
// CHECK: %[[FIRST:[0-9]+]] = nvvm.mma.sync A[%[[A:[0-9]+]], {{.*}} shape = #nvvm.shape<m = 16, n = 8, k = 16>} : (vector<2xf16>, vector<2xf16>, f32)
// CHECK-NEXT: %[[SUM:.*]] = llvm.extractvalue %[[FIRST]][0]
// CHECK: nvvm.mma.sync A[%[[A]],
// CHECK: nvvm.mma.sync {{.*}} C[%[[SUM]],
// CHECK: nvvm.mma.sync
func.func @f16(%in: !tile.buffer<f16> {tile.align = 16}, %out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (16, 32)>
        strides affine_map<() -> (32, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (16, 32)>
        strides affine_map<() -> (32, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (16, 16)>
        strides affine_map<() -> (16, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f16> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f16> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !c
    %d = tile.mma "mma.m16n8k16.f16" %a, %b, %c : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "f16"}
  return
}

// -----

!a = !tile.registers<bf16, #tile.layout<"16x1x8 registers=c0,a3 lanes=c1,c2,a0,a1,a2 warps=">>
!b = !tile.registers<bf16, #tile.layout<"1x8x8 registers=c0 lanes=c1,c2,b0,b1,b2 warps=">>
!c = !tile.registers<f32, #tile.layout<"16x8x8 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=">>

// Pairs of bf16 go in as words.
// CHECK-LABEL: llvm.func @bf16(
// CHECK: nvvm.mma.sync {{.*}}PtxType = #nvvm.mma_type<bf16>, shape = #nvvm.shape<m = 16, n = 8, k = 8>} : (i32, i32, f32)
func.func @bf16(%in: !tile.buffer<bf16> {tile.align = 16}, %out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<bf16> -> !tile.view<bf16>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<bf16> -> !tile.view<bf16>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<bf16> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<bf16> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !c
    %d = tile.mma "mma.m16n8k8.bf16" %a, %b, %c : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "bf16"}
  return
}

// -----

!a = !tile.registers<f32, #tile.layout<"16x1x8 registers=a3,c2 lanes=c0,c1,a0,a1,a2 warps=">>
!b = !tile.registers<f32, #tile.layout<"1x8x8 registers=c2 lanes=c0,c1,b0,b1,b2 warps=">>
!c = !tile.registers<f32, #tile.layout<"16x8x8 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=">>

// The instruction truncates, so each of the six factors in registers is first
// scaled up by half a last place of tf32.
// CHECK-LABEL: llvm.func @tf32(
// CHECK-COUNT-6: llvm.fmul
// CHECK: nvvm.mma.sync {{.*}}PtxType = #nvvm.mma_type<tf32>, shape = #nvvm.shape<m = 16, n = 8, k = 8>} : (i32, i32, f32)
func.func @tf32(%in: !tile.buffer<f32> {tile.align = 16}, %out: !tile.buffer<f32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f32> -> !tile.view<f32>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f32> -> !c
    %d = tile.mma "mma.m16n8k8.tf32" %a, %b, %c : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<f32>
    gpu.terminator
  } {tile.kernel_name = "tf32"}
  return
}

// -----

!a = !tile.registers<i8, #tile.layout<"16x1x32 registers=c0,c1,a3,c4 lanes=c2,c3,a0,a1,a2 warps=">>
!b = !tile.registers<i8, #tile.layout<"1x8x32 registers=c0,c1,c4 lanes=c2,c3,b0,b1,b2 warps=">>
!c = !tile.registers<i32, #tile.layout<"16x8x32 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=">>

// Each factor has its own signedness, and sums wrap.
// CHECK-LABEL: llvm.func @i8(
// CHECK: nvvm.mma.sync {{.*}}mma_int_overflow<wrapped>{{.*}} multiplicandAPtxType = #nvvm.mma_type<u8>, multiplicandBPtxType = #nvvm.mma_type<s8>, shape = #nvvm.shape<m = 16, n = 8, k = 32>
func.func @i8(%in: !tile.buffer<i8> {tile.align = 16}, %out: !tile.buffer<i32> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (16, 32)>
        strides affine_map<() -> (32, 1)> : !tile.buffer<i8> -> !tile.view<i8>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 32)>
        strides affine_map<() -> (32, 1)> : !tile.buffer<i8> -> !tile.view<i8>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<i32> -> !tile.view<i32>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<i8> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<i8> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<i32> -> !c
    %d = tile.mma "mma.m16n8k32.i8" %a, %b, %c {lhs_unsigned} : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<i32>
    gpu.terminator
  } {tile.kernel_name = "i8"}
  return
}

// -----

!a = !tile.registers<f64, #tile.layout<"16x1x4 registers=a3 lanes=c0,c1,a0,a1,a2 warps=">>
!b = !tile.registers<f64, #tile.layout<"1x8x4 registers= lanes=c0,c1,b0,b1,b2 warps=">>
!c = !tile.registers<f64, #tile.layout<"16x8x4 registers=b0,a3 lanes=b1,b2,a0,a1,a2 warps=">>

// The NVVM op lacks Hopper's f64 shapes, so they are intrinsics.
// CHECK-LABEL: llvm.func @f64(
// CHECK: llvm.call_intrinsic "llvm.nvvm.mma.m16n8k4.row.col.f64"
func.func @f64(%in: !tile.buffer<f64> {tile.align = 16}, %out: !tile.buffer<f64> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (16, 4)>
        strides affine_map<() -> (4, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 4)>
        strides affine_map<() -> (4, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (16, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f64> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f64> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f64> -> !c
    %d = tile.mma "mma.m16n8k4.f64" %a, %b, %c : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<f64>
    gpu.terminator
  } {tile.kernel_name = "f64"}
  return
}

// -----

!a = !tile.registers<complex<f64>, #tile.layout<"8x1x4 registers= lanes=c0,c1,a0,a1,a2 warps=">>
!b = !tile.registers<complex<f64>, #tile.layout<"1x8x4 registers= lanes=c0,c1,b0,b1,b2 warps=">>
!c = !tile.registers<complex<f64>, #tile.layout<"8x8x4 registers=b0 lanes=b1,b2,a0,a1,a2 warps=">>

// A complex product is four real ones, the last with a negated factor.
// CHECK-LABEL: llvm.func @c128(
// CHECK-COUNT-3: nvvm.mma.sync {{.*}} shape = #nvvm.shape<m = 8, n = 8, k = 4>} : (f64, f64, f64)
// CHECK: %[[NEGATED:.*]] = llvm.fneg
// CHECK: nvvm.mma.sync {{.*}} B[%[[NEGATED]]]
func.func @c128(%in: !tile.buffer<complex<f64>> {tile.align = 16}, %out: !tile.buffer<complex<f64>> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (8, 4)>
        strides affine_map<() -> (4, 1)> : !tile.buffer<complex<f64>> -> !tile.view<complex<f64>>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 4)>
        strides affine_map<() -> (4, 1)> : !tile.buffer<complex<f64>> -> !tile.view<complex<f64>>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (8, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<complex<f64>> -> !tile.view<complex<f64>>
    %a = tile.load %av[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<complex<f64>> -> !a
    %b = tile.load %bv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<complex<f64>> -> !b
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<complex<f64>> -> !c
    %d = tile.mma "mma.m8n8k4.f64" %a, %b, %c : !a, !b, !c
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<complex<f64>>
    gpu.terminator
  } {tile.kernel_name = "c128"}
  return
}

// -----

!a = !tile.registers<f64, #tile.layout<"8x1x8 registers=c2 lanes=c0,c1,a0,a1,a2 warps=">>
!b = !tile.registers<f64, #tile.layout<"1x8x8 registers=c2 lanes=c0,c1,b0,b1,b2 warps=">>
!c = !tile.registers<f64, #tile.layout<"8x8x8 registers=b0 lanes=b1,b2,a0,a1,a2 warps=">>

// A trip has two instructions. The second waits for the next trip, which gets
// its operands as arguments, or for the end of the loop.
// CHECK-LABEL: llvm.func @lag(
// CHECK: llvm.cond_br
// CHECK: ^bb1(%{{.*}}: i32, %{{.*}}: f64, %{{.*}}: f64, %[[A:.*]]: f64, %[[B:.*]]: f64):
// CHECK: nvvm.mma.sync A[%[[A]]] B[%[[B]]]
// CHECK: nvvm.mma.sync
// CHECK-NOT: nvvm.mma.sync
// CHECK: llvm.cond_br %{{.*}}, ^bb1(%{{.*}}, %{{.*}}, %{{.*}}, %[[NEXT_A:.*]], %[[NEXT_B:.*]] : i32,
// CHECK: nvvm.mma.sync A[%[[NEXT_A]]] B[%[[NEXT_B]]]
func.func @lag(%in: !tile.buffer<f64>, %out: !tile.buffer<f64>) {
  %g = arith.constant 1 : index
  %threads = arith.constant 32 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c9 = arith.constant 9 : i32
    %av = tile.view %in[] ranks [1, 0, 1] extents affine_map<() -> (8, 72)>
        strides affine_map<() -> (72, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %bv = tile.view %in[] ranks [0, 1, 1] extents affine_map<() -> (8, 72)>
        strides affine_map<() -> (72, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %cv = tile.view %out[] ranks [1, 1, 0] extents affine_map<() -> (8, 8)>
        strides affine_map<() -> (8, 1)> : !tile.buffer<f64> -> !tile.view<f64>
    %c = tile.load %cv[%c0, %c0, %c0 : i32, i32, i32] : !tile.view<f64> -> !c
    %d = scf.for %k = %c0 to %c9 step %c1 iter_args(%total = %c) -> !c : i32 {
      %a = tile.load %av[%c0, %c0, %k : i32, i32, i32] : !tile.view<f64> -> !a
      %b = tile.load %bv[%c0, %c0, %k : i32, i32, i32] : !tile.view<f64> -> !b
      %next = tile.mma "mma.m8n8k4.f64" %a, %b, %total {lag = 1 : i32} : !a, !b, !c
      scf.yield %next : !c
    }
    tile.store %d, %cv[%c0, %c0, %c0 : i32, i32, i32] : !c, !tile.view<f64>
    gpu.terminator
  } {tile.kernel_name = "lag"}
  return
}
