// RUN: einsum-opt %s --split-input-file --einsum-fuse-nests --mlir-print-local-scope --verify-diagnostics | FileCheck %s

// A value that is used twice at the same indices is computed once, and once more
// for other indices.
// CHECK-LABEL: func.func @used_twice(
// CHECK: nest.compute{{.*}} indices [affine_map<(d0) -> (d0)>, affine_map<(d0) -> (-d0 + 7)>, affine_map<(d0) -> (d0)>]
// CHECK-COUNT-2: math.exp
// CHECK-NOT: math.exp
// CHECK-NOT: nest.compute
#i = affine_map<(i) -> (i)>
#reversed = affine_map<(i) -> (7 - i)>
func.func @used_twice(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  %s = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i, #i]
      epilogue_inputs(%e, %e : tensor<8xf32>, tensor<8xf32>) epilogue {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.mulf %p, %q : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  %r = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 0 indices [#i, #reversed, #i]
      epilogue_inputs(%s, %e : tensor<8xf32>, tensor<8xf32>) epilogue {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  nest.output %r to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

// Two reductions become one with a state of two values, and one load. Only the
// value that leaves the kernel is a result.
// CHECK-LABEL: func.func @two_reductions(
// CHECK: nest.compute{{.*}} term_inputs(%{{[0-9]+}} : tensor<8x8xf32>) identity [0.0{{.*}} : f32, 0xFF800000 : f32] term
// CHECK: } merge {
// CHECK: arith.addf
// CHECK-NEXT: arith.maximumf
// CHECK: } epilogue {
// CHECK: arith.divf
// CHECK: } -> tensor<8xf32>{{$}}
// CHECK-NOT: nest.compute
#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @two_reductions(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8, 8)> strides affine_map<() -> (8, 1)> : !tile.buffer<f32> to tensor<8x8xf32>
  %sum = nest.compute kernel 0 [] extents affine_map<() -> (8, 8)> reductions 1 indices [#ij, #row]
      term_inputs(%x : tensor<8x8xf32>) identity [0.0 : f32] term {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  %max = nest.compute kernel 0 [] extents affine_map<() -> (8, 8)> reductions 1 indices [#ij, #row]
      term_inputs(%x : tensor<8x8xf32>) identity [0xFF800000 : f32] term {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.maximumf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  %r = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i, #i]
      epilogue_inputs(%sum, %max : tensor<8xf32>, tensor<8xf32>) epilogue {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.divf %p, %q : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  nest.output %r to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

// A reduced loop that only reads backwards is turned round, and its positions
// with it.
// CHECK-LABEL: func.func @backwards(
// CHECK: nest.compute{{.*}} indices [affine_map<(d0) -> (d0)>, affine_map<(d0) -> ()>]
// CHECK-DAG: nest.index 0
// CHECK-DAG: arith.constant -1 : index
// CHECK-DAG: arith.constant 7 : index
#reversed = affine_map<(i) -> (7 - i)>
func.func @backwards(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %sum = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 1 indices [#reversed, affine_map<(i) -> ()>]
      term_inputs(%x : tensor<8xf32>) identity [0.0 : f32] term {
  ^bb0(%p: f32):
    %0 = nest.index 0
    %1 = arith.index_cast %0 : index to i32
    %2 = arith.sitofp %1 : i32 to f32
    %3 = arith.mulf %p, %2 : f32
    nest.yield %3 : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<f32>
  nest.output %sum to %out[] offset affine_map<() -> (0)> strides affine_map<() -> ()> : tensor<f32> to !tile.buffer<f32>
  return
}

// -----

#i = affine_map<(i) -> (i)>
#reversed = affine_map<(i) -> (7 - i)>
func.func @not_one_to_one(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %e = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  // expected-error @+1 {{cannot join kernel 0}}
  %r = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 0 indices [#reversed, #i]
      epilogue_inputs(%e : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  nest.output %r to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

#i = affine_map<(i) -> (i)>
#ij = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @out_of_order(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8, 8)> strides affine_map<() -> (8, 1)> : !tile.buffer<f32> to tensor<8x8xf32>
  %sum = nest.compute kernel 1 [] extents affine_map<() -> (8, 8)> reductions 1 indices [#ij, #row]
      term_inputs(%x : tensor<8x8xf32>) identity [0.0 : f32] term {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  // expected-error @+1 {{needs the result of kernel 1, which has not finished by then}}
  %r = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%sum : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<8xf32>
  nest.output %r to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

#i = affine_map<(i) -> (i)>
func.func @undecided(%in: !tile.buffer<f32>, %out: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  // expected-error @+1 {{has to be stored, so it needs a kernel}}
  %e = nest.compute [] extents affine_map<() -> (8)> reductions 0 indices [#i, #i]
      epilogue_inputs(%x : tensor<8xf32>) epilogue {
  ^bb0(%p: f32):
    %0 = math.exp %p : f32
    nest.yield %0 : f32
  } -> tensor<8xf32>
  nest.output %e to %out[] offset affine_map<() -> (0)> strides affine_map<() -> (1)> : tensor<8xf32> to !tile.buffer<f32>
  return
}

// -----

#i = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>
func.func @two_precisions(%in: !tile.buffer<f32>) {
  %x = nest.input %in[] shape affine_map<() -> (8)> strides affine_map<() -> (1)> : !tile.buffer<f32> to tensor<8xf32>
  %rough = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 1 indices [#i, #all]
      term_inputs(%x : tensor<8xf32>) identity [0.0 : f32] attributes {precision = "tf32"} term {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<f32>
  // expected-error @+1 {{cannot join kernel 0, which has another precision}}
  %fine = nest.compute kernel 0 [] extents affine_map<() -> (8)> reductions 1 indices [#i, #all]
      term_inputs(%x : tensor<8xf32>) identity [0.0 : f32] term {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } merge {
  ^bb0(%p: f32, %q: f32):
    %0 = arith.addf %p, %q : f32
    nest.yield %0 : f32
  } epilogue {
  ^bb0(%p: f32):
    nest.yield %p : f32
  } -> tensor<f32>
  return
}
