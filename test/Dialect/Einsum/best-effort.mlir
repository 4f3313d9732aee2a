// RUN: einsum-opt %s --einsum-order-pairwise="memory-limit=4400000 best-effort" | FileCheck %s
// RUN: einsum-opt %s --einsum-order-pairwise="memory-limit=0 best-effort" -o %t.mlir

!rows = tensor<100003x512xf32>
!m = tensor<512x512xf32>
!v = tensor<100003xf32>

// %p is stored while the loop runs, so the slices have 1 MiB less.
// CHECK-LABEL: @leaves_room
// CHECK: scf.for {{.*}} step %c1536
func.func @leaves_room(%x: !rows, %m: !m) -> !v {
  %p = einsum.contract "ij,jk" (%m, %m) : (!m, !m) -> !m
  %y = einsum.contract "ij,jk,ik->i" (%x, %p, %x) : (!rows, !m, !rows) -> !v
  return %y : !v
}

// Results, and what is computed element by element from arguments, take none.
// CHECK-LABEL: @nothing_is_stored
// CHECK: scf.for {{.*}} step %c2048
func.func @nothing_is_stored(%x: !rows, %m: !m) -> (!v, !m) {
  %p = einsum.contract "ij,jk" (%m, %m) : (!m, !m) -> !m
  %e = math.exp %p : !m
  %a = math.absf %x : !rows
  %y = einsum.contract "ij,jk,ik->i" (%a, %m, %x) : (!rows, !m, !rows) -> !v
  return %y, %e : !v, !m
}

// The run-time rows are best cut, which is left to the later pass.
// CHECK-LABEL: @run_time_rows
// CHECK-NOT: scf.for
!some = tensor<?x512xf32>
func.func @run_time_rows(%x: !some {einsum.hints = [#einsum.hint<typical = 100000>]}, %m: !m) -> tensor<?xf32> {
  %y = einsum.contract "ij,jk,ik->i" (%x, %m, %x) : (!some, !m, !some) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// The total of the slices would itself exceed the limit. The later pass can cut
// the contraction together with its reader.
// CHECK-LABEL: @large_total
// CHECK-NOT: scf.for
// CHECK: return
func.func @large_total(%x: !rows, %m: !m) -> !v {
  %p = einsum.contract "ij,jk,ik->ik" (%x, %m, %x) : (!rows, !m, !rows) -> !rows
  %e = math.exp %p : !rows
  %y = einsum.contract "ik->i" (%e) : (!rows) -> !v
  return %y : !v
}
