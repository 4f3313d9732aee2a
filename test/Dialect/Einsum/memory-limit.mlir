// RUN: einsum-opt %s --einsum-order-pairwise | FileCheck %s --check-prefix=FREE
// RUN: einsum-opt %s --einsum-order-pairwise=memory-limit=4400000 | einsum-opt | FileCheck %s
// RUN: einsum-opt %s --einsum-order-pairwise=memory-limit=4400000 --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=PLACE
// RUN: not einsum-opt %s --einsum-order-pairwise=memory-limit=100 2>&1 | FileCheck %s --check-prefix=NONE

// FREE-NOT: scf.for
// PLACE-NOT: loc(unknown)

// Two slices of the cheapest order cost less than the order that fits whole.
// They cut a sum, so each is added to the total.
// CHECK-LABEL: @summed
// CHECK: %[[ZEROS:.*]] = linalg.fill
// CHECK: scf.for %[[K:.*]] = %c0 to %c16384 step %c8192 iter_args(%[[TOTAL:.*]] = %[[ZEROS]])
// CHECK-NEXT: tensor.extract_slice %arg1[0, %[[K]]] [1024, 8192]
// CHECK-NEXT: tensor.extract_slice %arg2[%[[K]], 0] [8192, 1024]
// CHECK-NEXT: "ij,jk->ik" {{.*}} -> tensor<128x8192xf32>
// CHECK-NEXT: %[[PART:.*]] = einsum.contract
// CHECK: %[[NEXT:.*]] = linalg.add ins(%[[TOTAL]], %[[PART]]
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK-NEXT: } {einsum.slices}
// NONE: memory-limit.mlir:[[@LINE+2]]:8: error: the leanest order found needs a memory limit of 256 bytes
func.func @summed(%a: tensor<128x1024xf32>, %b: tensor<1024x16384xf32>, %c: tensor<16384x1024xf32>) -> tensor<128x1024xf32> {
  %y = einsum.contract "ij,jk,kl" (%a, %b, %c)
      : (tensor<128x1024xf32>, tensor<1024x16384xf32>, tensor<16384x1024xf32>) -> tensor<128x1024xf32>
  return %y : tensor<128x1024xf32>
}

// A prime extent is cut into whole tiles, and the last trip takes what is left.
// CHECK-LABEL: @prime
// CHECK: scf.for %[[I:.*]] = %c0 to %c100003 step %c2048 iter_args(%[[TOTAL:.*]] =
// CHECK-NEXT: %[[LEFT:.*]] = arith.subi %c100003, %[[I]]
// CHECK-NEXT: %[[SIZE:.*]] = arith.minsi %[[LEFT]], %c2048
// CHECK-NEXT: tensor.extract_slice %arg0[%[[I]], 0] [%[[SIZE]], 512]
// CHECK: %[[PART:.*]] = einsum.contract {{.*}} -> tensor<?xf32>
// CHECK-NEXT: tensor.insert_slice %[[PART]] into %[[TOTAL]][%[[I]]] [%[[SIZE]]]
!rows = tensor<100003x512xf32>
!m = tensor<512x512xf32>
!v = tensor<100003xf32>
func.func @prime(%x: !rows, %m: !m) -> !v {
  %y = einsum.contract "ij,jk,ik->i" (%x, %m, %x) : (!rows, !m, !rows) -> !v
  return %y : !v
}

// Each contraction has a loop of its own.
// CHECK-LABEL: @two
// CHECK-COUNT-2: } {einsum.slices}
func.func @two(%x: !rows, %m: !m, %n: !m) -> (!v, !v) {
  %y = einsum.contract "ij,jk,ik->i" (%x, %m, %x) : (!rows, !m, !rows) -> !v
  %z = einsum.contract "ij,jk,ik->i" (%x, %n, %x) : (!rows, !m, !rows) -> !v
  return %y, %z : !v, !v
}

// A step that no slice changes runs once. Its result takes 1 MiB throughout, so
// the slices are shorter than above.
// CHECK-LABEL: @hoisted
// CHECK-NEXT: einsum.contract "jk,kl->jl" (%arg1, %arg1)
// CHECK: scf.for {{.*}} step %c1536
func.func @hoisted(%x: !rows, %m: !m) -> !v {
  %y = einsum.contract "ij,jk,kl,il->i" (%x, %m, %m, %x) : (!rows, !m, !m, !rows) -> !v
  return %y : !v
}

// One row of this intermediate exceeds the limit, so two loops nest.
// CHECK-LABEL: @nested
// CHECK: scf.for {{.*}} iter_args(%[[OUTER:.*]] = %{{.*}})
// CHECK: %[[INNER:.*]] = scf.for {{.*}} = %[[OUTER]])
// CHECK: } {einsum.slices}
// CHECK-NEXT: scf.yield %[[INNER]]
!long = tensor<2000000x64xf32>
func.func @nested(%x: !long, %y: !long) -> !long {
  %r = einsum.contract "ik,jk,jl->il" (%x, %y, %y) {path = [[0, 1], [0, 1]]} : (!long, !long, !long) -> !long
  return %r : !long
}

// Halves are summed over the slices in f32, and rounded once.
// CHECK-LABEL: @halves
// CHECK: %[[SUM:.*]] = scf.for {{.*}} -> (tensor<f32>)
// CHECK: einsum.cast %[[SUM]] : tensor<f32> to tensor<f16>
!h = tensor<100000x512xf16>
func.func @halves(%x: !h, %m: tensor<512x512xf16>) -> tensor<f16> {
  %y = einsum.contract "ij,jk,ik->" (%x, %m, %x) {path = [[0, 1], [0, 1]]} : (!h, tensor<512x512xf16>, !h) -> tensor<f16>
  return %y : tensor<f16>
}

// An intermediate that is stored in bf16 allows slices twice as long as in f32.
// CHECK-LABEL: @narrow
// CHECK: scf.for {{.*}} step %c4224
// CHECK: einsum.contract {{.*}} -> tensor<?x512xbf16>
!b = tensor<100003x512xbf16>
!w = tensor<512x512xbf16>
func.func @narrow(%x: !b, %w: !w) -> !b {
  %y = einsum.contract "ij,jk,kl" (%x, %w, %w) {path = [[0, 1], [0, 1]]} : (!b, !w, !w) -> !b
  return %y : !b
}
