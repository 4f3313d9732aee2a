// RUN: einsum-opt %s --split-input-file --convert-tile-to-nvvm | FileCheck %s

#lhs = #tile.shared_layout<"64x1x64 order=c0,c1,c2,c3,c4,c5,a0,a1,a2,a3,a4,a5 vector=3 swizzle=a0:8,a1:16,a2:32">

// The host describes the tensor, and the kernel takes that by value.
// CHECK: tile.tensor_map {{.*}} box [64, 64] lines 128
// CHECK-LABEL: llvm.func @one_block(
// CHECK-SAME: llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant
// CHECK-SAME: nvvm.maxnreg = 168
//
// The "filled" barriers follow the tile, and the "free" ones follow those.
// CHECK: mbarrier.init.shared::cta.b64 [$0+16384], 1;
// CHECK: mbarrier.init.shared::cta.b64 [$0+16392], 1;
// CHECK: mbarrier.init.shared::cta.b64 [$0+16400], 4;
// CHECK: mbarrier.init.shared::cta.b64 [$0+16408], 4;
// CHECK-NEXT: fence.proxy.async.shared::cta;
// CHECK-NEXT: nvvm.barrier0
//
// The producer gives up registers, and one of its threads goes on.
// CHECK: nvvm.setmaxregister decrease 40
// CHECK: nvvm.elect.sync
// CHECK: mbarrier.try_wait.parity.shared::cta.b64 done, [$0+16400]
// CHECK: "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0+16384], 8192;"
// CHECK: "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [$0+8192], [$1, {$3, $4}], [$2+16384];"
//
// One lane of each consumer warp frees the stage.
// CHECK: nvvm.setmaxregister increase 232
// CHECK: mbarrier.try_wait.parity.shared::cta.b64 done, [$0+16384]
// CHECK: "@$1 mbarrier.arrive.shared::cta.b64 _, [$0+16400];"
func.func @one_block(%a: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 256 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %view = tile.view %a[] ranks [1, 0, 1] extents affine_map<() -> (200, 512)>
        strides affine_map<() -> (512, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [64, 1, 64] of !tile.shared<f16> stages 2 layout #lhs
    %ring = tile.ring 2 fills 1 uses 4
    tile.specialize registers [168, 40, 232] producer alone {
      tile.acquire free %ring[%c1] lap %c1
      tile.publish %ring[%c1] bytes 8192
      tile.fetch %view[%c2, %c0, %c3 : i32, i32, i32] to %tile[%c1] fills %ring
          : !tile.view<f16> -> !tile.shared<f16>
      tile.yield
    } consumers 128 {
      tile.acquire %ring[%c1] lap %c0
      tile.release %ring[%c1]
      tile.yield
    }
    gpu.terminator
  } {tile.kernel_name = "one_block"}
  return
}

// -----

#lhs = #tile.shared_layout<"64x1x64 order=c0,c1,c2,c3,c4,c5,a0,a1,a2,a3,a4,a5 vector=3 swizzle=a0:8,a1:16,a2:32">

// Each block fetches half of the rows for both, and frees the stage in both.
// CHECK: tile.tensor_map {{.*}} box [64, 32] lines 128
// CHECK: gpu.launch_func @kernels::@pair clusters in (%c2,
// CHECK-LABEL: llvm.func @pair(
// CHECK: nvvm.fence.mbarrier.init
// CHECK-NEXT: nvvm.cluster.arrive
// CHECK-NEXT: nvvm.cluster.wait
// CHECK: nvvm.read.ptx.sreg.cluster.ctarank
// CHECK: "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [$0+8192], [$1, {$3, $4}], [$2+16384], $5;"
// CHECK: "mapa.shared::cluster.u32 $0, $1, $2;"
// CHECK: "@$1 mbarrier.arrive.shared::cluster.b64 _, [$0+16400];"
func.func @pair(%a: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 256 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %view = tile.view %a[] ranks [1, 0, 1] extents affine_map<() -> (200, 512)>
        strides affine_map<() -> (512, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [64, 1, 64] of !tile.shared<f16> stages 2 layout #lhs
    %ring = tile.ring 2 fills 1 uses 8 cluster
    tile.specialize registers [168, 40, 232] producer alone {
      tile.acquire free %ring[%c1] lap %c1
      tile.publish %ring[%c1] bytes 8192
      tile.fetch paired %view[%c2, %c0, %c3 : i32, i32, i32] to %tile[%c1] fills %ring
          : !tile.view<f16> -> !tile.shared<f16>
      tile.yield
    } consumers 128 {
      tile.acquire %ring[%c1] lap %c0
      tile.release %ring[%c1]
      tile.yield
    }
    gpu.terminator
  } {tile.kernel_name = "pair"}
  return
}

// -----

// Each region has a named barrier for its own threads. No `setmaxnreg` is needed
// where the counts are equal.
// CHECK-LABEL: llvm.func @named_barriers(
// CHECK-NOT: nvvm.setmaxregister
// CHECK: "bar.sync 2, 128;"
// CHECK-NOT: nvvm.setmaxregister
// CHECK: "bar.sync 1, 256;"
func.func @named_barriers() {
  %g = arith.constant 1 : index
  %threads = arith.constant 384 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    tile.specialize registers [168, 168, 168] producer {
      gpu.barrier
      tile.yield
    } consumers 256 {
      gpu.barrier
      tile.yield
    }
    gpu.terminator
  } {tile.kernel_name = "named_barriers"}
  return
}

// -----

#out = #tile.shared_layout<"64x128 order=b0,b1,b2,b3,b4,b5,a0,a1,a2,a3,a4,a5,b6 vector=3 swizzle=a0:8,a1:16,a2:32">

// One thread stores both boxes, and the block waits until they have been read.
// CHECK: tile.tensor_map {{.*}} box [64, 64] lines 128
// CHECK-LABEL: llvm.func @send(
// CHECK: nvvm.elect.sync
// CHECK: "@$4 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$1, {$2, $3}], [$0+0];"
// CHECK: "@$4 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$1, {$2, $3}], [$0+8192];"
// CHECK-NEXT: "cp.async.bulk.commit_group;"
// CHECK-NEXT: "cp.async.bulk.wait_group.read 0;"
func.func @send(%out: !tile.buffer<f16> {tile.align = 16}) {
  %g = arith.constant 1 : index
  %threads = arith.constant 128 : index
  gpu.launch blocks(%x, %y, %z) in (%gx = %g, %gy = %g, %gz = %g)
      threads(%tx, %ty, %tz) in (%bx = %threads, %by = %g, %bz = %g) {
    %c1 = arith.constant 1 : i32
    %view = tile.view %out[] ranks [1, 1] extents affine_map<() -> (200, 512)>
        strides affine_map<() -> (512, 1)> : !tile.buffer<f16> -> !tile.view<f16>
    %tile = tile.alloc [64, 128] of !tile.shared<f16> layout #out
    tile.send %tile to %view[%c1, %c1 : i32, i32] : !tile.shared<f16> -> !tile.view<f16>
    gpu.terminator
  } {tile.kernel_name = "send"}
  return
}
