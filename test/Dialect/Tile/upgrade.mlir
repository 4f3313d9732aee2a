// Release 0.2 wrote the sample with `einsum-compile --emit mlir --after einsum-split-k`.
// It has no launches, and names a combiner in the place of an identity and a merge.
// DEFINE: %{old} = %S/Inputs/kernels-0.2.mlir
// RUN: einsum-opt %{old} -o %t && FileCheck %s < %t
// RUN: einsum-opt %{old} --pass-pipeline='builtin.module(func.func(cse))' | FileCheck %s
// Today's form is left as it is.
// RUN: einsum-opt %t --einsum-upgrade | diff - %t
// RUN: einsum-opt %{old} --einsum-tile-for-gpu | FileCheck %s --check-prefix=TILED
// RUN: einsum-opt %s --verify-diagnostics

// The kernels of a chain share a launch. The default combiner was `add`.
// CHECK-LABEL: func.func @chain
// CHECK-NEXT: tile.launch {
// CHECK-NEXT: %[[LINK:.*]] = tile.link
// CHECK-NEXT: tile.kernel {{.*}} outputs(%[[LINK]] {{.*}} identity [0.000000e+00 : f32]
// CHECK: } merge {
// CHECK-NEXT: ^bb0(%[[LHS:.*]]: f32, %[[RHS:.*]]: f32):
// CHECK-NEXT: arith.addf %[[LHS]], %[[RHS]]
// CHECK-NOT: tile.launch
// CHECK: tile.kernel {{.*}} term_inputs(%[[LINK]],

// CHECK-LABEL: func.func @peak
// CHECK: tile.launch {
// CHECK-NEXT: tile.kernel "peak_0"{{.*}} identity [0xFF800000 : f32] {{.*}} split_loop
// CHECK: tile.launch {
// CHECK-NEXT: tile.kernel "peak_0_sum"{{.*}} identity [0xFF800000 : f32]
// CHECK: } merge {
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.maximumf

// CHECK-LABEL: func.func @product
// CHECK: identity {{\[\[}}1.000000e+00 : f32, 0.000000e+00 : f32]]
// CHECK: } merge {
// CHECK-NEXT: ^bb0
// CHECK-NEXT: complex.mul

// CHECK-LABEL: func.func @least
// CHECK: identity [-1 : i8]
// CHECK: } merge {
// CHECK-NEXT: ^bb0
// CHECK-NEXT: arith.minui

// TILED-COUNT-5: gpu.launch

func.func @no_such_combiner(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  // expected-error @+1 {{cannot combine 'f32' by and}}
  tile.kernel "k"[] extents affine_map<() -> (8)> reductions [0]
      strides [affine_map<() -> (1)>, affine_map<() -> (0)>]
      term_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>) combiner and term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    tile.yield %total : f32
  }
  return
}
