// DEFINE: %{target} = sm_80
// DEFINE: %{schedule} = mma.m16n8k16.f16 axes=m64:0,n64:1,k32:2 stages=3
// DEFINE: %{run} = einsum-opt %s --einsum-form-kernels --einsum-speculate \
// DEFINE:   --einsum-select-schedule="target=%{target} schedule={%{schedule}}" --einsum-tile-for-gpu=target=%{target} \
// DEFINE:   --einsum-pad-shared-memory=target=%{target} --einsum-pipeline | einsum-opt | FileCheck %s

// RUN: %{run} --check-prefix=ASYNC
// ASYNC-COUNT-2: tile.alloc {{.*}} stages 3
// ASYNC-COUNT-4: tile.copy
// ASYNC: scf.for %[[STEP:[a-z0-9]*]] = {{.*}}, %[[USE:[a-z0-9]*]] = %c0{{[^,]*}}, %[[FILL:[a-z0-9]*]] = %c2
// ASYNC: arith.addi %[[STEP]], %c2
// ASYNC-COUNT-2: tile.copy {{.*}}[%[[FILL]]] by{{.*}} if
// ASYNC-COUNT-2: tile.read %{{.*}}[%[[USE]]]
// ASYNC: tile.mma

// Without cp.async, loads have the whole step to reach registers.
// REDEFINE: %{target} = sm_75
// REDEFINE: %{schedule} = mma.m16n8k8.f16 axes=m64:0,n64:1,k32:2 stages=2
// RUN: %{run} --check-prefix=SYNC
// SYNC: scf.for
// SYNC-COUNT-2: tile.load
// SYNC: tile.mma
// SYNC-COUNT-2: tile.write
// SYNC: scf.yield

// REDEFINE: %{target} = sm_90a
// REDEFINE: %{schedule} = wgmma.m64k16.f16 axes=m128:0,n256:1,k64:2 stages=3 cluster=2
// RUN: %{run} --check-prefix=RING
// RING: tile.multiprocessors
// RING: tile.ring 3 fills 1 uses 16 cluster
// RING: tile.specialize registers [168, 40, 232] producer alone
// RING: tile.acquire free
// RING: tile.publish {{.*}} bytes 49152
// RING: tile.fetch %
// RING: tile.fetch paired
// RING: consumers 256
// RING: tile.acquire %
// RING: tile.wgmma {{.*}} {overlap}
// RING: tile.release
// RING: tile.store
func.func @matmul(%a: tensor<512x512xf16>, %b: tensor<512x512xf16>) -> tensor<512x512xf32> {
  %zero = arith.constant dense<0.0> : tensor<512x512xf32>
  %r = linalg.matmul ins(%a, %b : tensor<512x512xf16>, tensor<512x512xf16>) outs(%zero : tensor<512x512xf32>) -> tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}
