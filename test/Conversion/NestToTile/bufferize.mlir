// RUN: einsum-opt %s --split-input-file --einsum-bufferize --mlir-print-local-scope --verify-diagnostics | FileCheck %s

// Indices become an offset and strides. The second kernel reads the first one's
// result in the caller's buffer.
// CHECK-LABEL: func.func @results(
// CHECK-NOT: tile.scratch
// CHECK: %[[END:.*]] = tile.offset %arg0[] affine_map<() -> (14)>
// CHECK: tile.kernel "results_0"{{.*}} strides [affine_map<() -> (-2)>, affine_map<() -> (1)>] epilogue_inputs(%[[END]] : {{.*}} outputs(%arg1 :
// CHECK: tile.kernel "results_1"{{.*}} epilogue_inputs(%arg1 : {{.*}} outputs(%arg2 :
#i = affine_map<(i) -> (i)>
#reversed = affine_map<(i) -> (7 - i)>
func.func @results(%in: !tile.buffer<f32>, %first: !tile.buffer<f32>, %second: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (2)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#reversed, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  %s = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%e : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.sin %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  nest.output %e to %first[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  nest.output %s to %second[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

// Rows of 131 are padded to 132 in the workspace.
// CHECK-LABEL: func.func @padded(
// CHECK: tile.scratch[] affine_map<() -> (396)>
// CHECK: strides [affine_map<() -> (131, 1)>, affine_map<() -> (132, 1)>]
#ij = affine_map<(i, j) -> (i, j)>
func.func @padded(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (3, 131)> strides affine_map<() -> (131, 1)> : !tile.buffer<f32> to tensor<3x131xf32>
  %e = nest.compute [] extents affine_map<() -> (3, 131)> reductions 0 indices [#ij, #ij]
      epilogue_inputs(%x : tensor<3x131xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<3x131xf32>
  %s = nest.compute [] extents affine_map<() -> (3, 131)> reductions 0 indices [#ij, #ij]
      epilogue_inputs(%e : tensor<3x131xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.sin %p : f32
    nest.yield %0 : f32
  } -> tensor<3x131xf32>
  nest.output %s to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (131, 1)> : tensor<3x131xf32> to !tile.buffer<f32>
  return
}

// -----

// Each thread reads an element just before it overwrites that one.
// CHECK-LABEL: func.func @in_place(
// CHECK: tile.kernel {{.*}} epilogue_inputs(%arg0 : {{.*}} outputs(%arg0 :
// CHECK-NOT: tile.kernel
#i = affine_map<(i) -> (i)>
func.func @in_place(%both: !tile.buffer<f32>) {
  %x = nest.input %both[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  nest.output %e to %both[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

// Here it would overwrite what another thread has yet to read.
// CHECK-LABEL: func.func @reversed_in_place(
// CHECK: %[[DETOUR:.*]] = tile.scratch
// CHECK: tile.kernel {{.*}} outputs(%[[DETOUR]] :
// CHECK: tile.kernel {{.*}} epilogue_inputs(%[[DETOUR]] : {{.*}} outputs(%arg0 :
#i = affine_map<(i) -> (i)>
#reversed = affine_map<(i) -> (7 - i)>
func.func @reversed_in_place(%both: !tile.buffer<f32>) {
  %x = nest.input %both[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#reversed, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  // expected-remark @+1 {{not written in place}}
  nest.output %e to %both[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

// And here what a later kernel reads.
// CHECK-LABEL: func.func @read_later(
// CHECK: %[[DETOUR:.*]] = tile.scratch
// CHECK: tile.kernel {{.*}} outputs(%[[DETOUR]] :
// CHECK: tile.kernel {{.*}} epilogue_inputs(%arg0 : {{.*}} outputs(%arg1 :
// CHECK: tile.kernel {{.*}} epilogue_inputs(%[[DETOUR]] : {{.*}} outputs(%arg0 :
#i = affine_map<(i) -> (i)>
func.func @read_later(%both: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %both[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  %s = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.sin %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  // expected-remark @+1 {{not written in place}}
  nest.output %e to %both[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  nest.output %s to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

func.func @too_early(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{run --convert-linalg-to-nest first}}
  return %x : tensor<8xf32>
}
