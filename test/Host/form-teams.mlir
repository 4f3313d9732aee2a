// DEFINE: %{form} = einsum-opt %s --einsum-form-kernels=fuse=false
// RUN: %{form} --einsum-form-teams | FileCheck %s
// RUN: %{form} --einsum-form-teams=side-by-side=false \
// RUN:   | FileCheck %s --check-prefix=SERIAL --implicit-check-not=tile.beside
// RUN: %{form} --einsum-form-teams --einsum-select-schedule --einsum-plan-workspace \
// RUN:   --einsum-tile-for-gpu --convert-tile-to-nvvm | FileCheck %s --check-prefix=JOINED

!small = tensor<100xf32>
!large = tensor<10000000xf32>

// The two series advance together. The large step keeps its launch.
// CHECK-LABEL: @two_series(
// CHECK: tile.launch attributes {tile.in_team}
// CHECK-NEXT: "two_series_0"
// CHECK: tile.launch attributes {tile.beside, tile.in_team, tile.joins}
// CHECK-NEXT: "two_series_5"
// CHECK: tile.launch attributes {tile.in_team, tile.joins}
// CHECK-NEXT: "two_series_1"
// CHECK: tile.launch attributes {tile.beside, tile.in_team, tile.joins}
// CHECK-NEXT: "two_series_6"
// CHECK: tile.launch {
// CHECK-NEXT: "two_series_10"

// SERIAL-LABEL: @two_series(
// SERIAL-COUNT-5: math.exp
// SERIAL-COUNT-5: math.sin

// Ten steps have four barriers between them. They are four functions, because
// those that touch an argument or a result cannot assume aligned vectors.
// JOINED-LABEL: @two_series(
// JOINED: tile.only_step
// JOINED: gpu.launch_func @kernels::@two_series_0 clusters in
// JOINED-NOT: gpu.launch_func
// JOINED: gpu.launch_func @kernels::@two_series_10 blocks in
// JOINED: llvm.func @[[EXP:einsum_step_[0-9a-f]+]](
// JOINED: llvm.func @[[SIN:einsum_step_[0-9a-f]+]](
// JOINED-COUNT-2: llvm.func @einsum_step
// JOINED-NOT: llvm.func @einsum_step
// JOINED: llvm.func @two_series_0(
// JOINED: llvm.call @[[EXP]]
// JOINED-NOT: nvvm.cluster.wait
// JOINED: llvm.call @[[SIN]]
// JOINED-COUNT-4: nvvm.cluster.wait
// JOINED-NOT: nvvm.cluster.wait
func.func @two_series(%a: !small, %b: !small, %c: !large) -> (!small, !small, !large) {
  %a1 = math.exp %a : !small
  %a2 = math.exp %a1 : !small
  %a3 = math.exp %a2 : !small
  %a4 = math.exp %a3 : !small
  %a5 = math.exp %a4 : !small
  %b1 = math.sin %b : !small
  %b2 = math.sin %b1 : !small
  %b3 = math.sin %b2 : !small
  %b4 = math.sin %b3 : !small
  %b5 = math.sin %b4 : !small
  %c1 = math.tanh %c : !large
  return %a5, %b5, %c1 : !small, !small, !large
}

// CHECK-LABEL: @too_few(
// CHECK-NOT: tile.in_team
func.func @too_few(%a: !small) -> !small {
  %a1 = math.exp %a : !small
  %a2 = math.exp %a1 : !small
  %a3 = math.exp %a2 : !small
  return %a3 : !small
}
