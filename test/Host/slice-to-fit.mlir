// RUN: einsum-opt %s --split-input-file --convert-einsum-to-linalg --einsum-form-kernels --einsum-slice-to-fit=memory-limit=1000000 --mlir-print-local-scope --verify-diagnostics | FileCheck %s

// Each trip computes a band of rows, and uses it up. The extent is prime, so the
// last trip is shorter. The first launch serves calls on a range of the slices.
// CHECK-LABEL: func.func @ragged(
// CHECK: tile.launch attributes {tile.partial_only}
// CHECK: scf.for %[[I:.*]] = %c0 to %c1009 step %c208
// CHECK: %[[ROWS:.*]] = arith.minsi
// CHECK: %[[BAND:.*]] = tile.scratch[] affine_map<() -> (212992)>
// CHECK: tile.offset %arg0[%[[I]]] affine_map<()[s0] -> (s0 * 64)>
// CHECK: tile.kernel "ragged_1"[%[[ROWS]]] extents affine_map<()[s0] -> (s0, 1024, 64)> {{.*}} outputs(%[[BAND]] :
// CHECK: tile.kernel "ragged_2"[%[[ROWS]]] {{.*}} term_inputs(%[[BAND]] :
// CHECK: } {tile.slices}
!s = tensor<1009x1024xf32>
func.func @ragged(%q: tensor<1009x64xf32>, %k: tensor<1024x64xf32>) -> tensor<1009xf32> {
  // expected-remark @+1 {{computed in 5 slices}}
  %s = einsum.contract "id,jd->ij" (%q, %k) : (tensor<1009x64xf32>, tensor<1024x64xf32>) -> !s
  %lowest = arith.constant dense<0xFF800000> : tensor<1009xf32>
  %r = linalg.reduce { arith.maximumf } ins(%s : !s) outs(%lowest : tensor<1009xf32>) dimensions = [1]
  return %r : tensor<1009xf32>
}

// -----

// Only reduced loops are left to cut. The running maximum lives in the result,
// and ranges of such a loop do not add up.
// CHECK-LABEL: func.func @reduced(
// CHECK: tile.kernel {{.*}} outputs(%arg1 :
// CHECK-NEXT: arith.constant 0xFF800000
// CHECK: scf.for
// CHECK: tile.kernel {{.*}} reductions [0, 1] {{.*}} epilogue_inputs(%arg1 : {{.*}} outputs(%arg1 :
// CHECK: } epilogue {
// CHECK: arith.maximumf
// CHECK-NOT: tile.slices
!s = tensor<1024x1024xf32>
func.func @reduced(%q: tensor<1024x64xf32>) -> tensor<f32> {
  // expected-remark @+1 {{computed in}}
  %s = einsum.contract "id,jd->ij" (%q, %q) : (tensor<1024x64xf32>, tensor<1024x64xf32>) -> !s
  %lowest = arith.constant dense<0xFF800000> : tensor<f32>
  %r = linalg.reduce { arith.maximumf } ins(%s : !s) outs(%lowest : tensor<f32>) dimensions = [0, 1]
  return %r : tensor<f32>
}

// -----

// The two readers run along different axes, so each gets a loop of its own.
// CHECK-LABEL: func.func @two_loops(
// CHECK: scf.for
// CHECK: } {tile.slices}
// CHECK: scf.for
// CHECK: } {tile.slices}
!s = tensor<1024x1024xf32>
!r = tensor<1024xf32>
func.func @two_loops(%q: tensor<1024x64xf32>) -> (!r, !r) {
  // expected-remark @+1 {{computed in}}
  %s = einsum.contract "id,jd->ij" (%q, %q) : (tensor<1024x64xf32>, tensor<1024x64xf32>) -> !s
  %rows = einsum.contract "ij->i" (%s) : (!s) -> !r
  %columns = einsum.contract "ij->j" (%s) : (!s) -> !r
  return %rows, %columns : !r, !r
}

// -----

// One row or column alone would pass the limit, so loops nest.
// CHECK-LABEL: func.func @nested(
// CHECK: scf.for
// CHECK-NOT: tile.slices
// CHECK: scf.for
// CHECK: } {tile.slices}
!s = tensor<300000x300000xf32>
func.func @nested(%q: tensor<300000x64xf32>) -> tensor<300000xf32> {
  // expected-remark @+1 {{computed in}}
  %s = einsum.contract "id,jd->ij" (%q, %q) : (tensor<300000x64xf32>, tensor<300000x64xf32>) -> !s
  %r = einsum.contract "ij->i" (%s) : (!s) -> tensor<300000xf32>
  return %r : tensor<300000xf32>
}

// -----

// The typical call fits whole, but larger ones do not. Each call picks its step.
// CHECK-LABEL: func.func @run_time(
// CHECK-SAME: tile.memory_limit = 1000000
// CHECK: %[[CHUNK:.*]] = tile.chunk up to %[[N:arg[0-9]]] typical 256
// CHECK: scf.for %{{.*}} to %[[N]] step %[[CHUNK]]
// CHECK: tile.scratch[%[[N]], %[[CHUNK]]] affine_map<()[s0, s1] -> (s1 * 512)>
!s = tensor<?x512xf32>
func.func @run_time(%q: tensor<?x64xf32>, %k: tensor<512x64xf32>) -> tensor<?xf32> {
  // expected-remark @+1 {{computed in as many slices as each call needs}}
  %s = einsum.contract "id,jd->ij" (%q, %k) : (tensor<?x64xf32>, tensor<512x64xf32>) -> !s
  %r = einsum.contract "ij->i" (%s) : (!s) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// A promise keeps every call within the limit.
// CHECK-LABEL: func.func @bounded(
// CHECK-NOT: scf.for
!s = tensor<?x512xf32>
func.func @bounded(%q: tensor<?x64xf32> {einsum.hints = [#einsum.hint<max = 400>]}, %k: tensor<512x64xf32>) -> tensor<?xf32> {
  %s = einsum.contract "id,jd->ij" (%q, %k) : (tensor<?x64xf32>, tensor<512x64xf32>) -> !s
  %r = einsum.contract "ij->i" (%s) : (!s) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// Every row of the result needs all of the old argument.
!m = tensor<1024x1024xf32>
func.func @impossible(%a: !m) -> (!m {einsum.into = 0}) {
  // expected-remark @+2 {{not written in place}}
  // expected-error @+1 {{cannot meet the memory limit of 1000000 bytes: the tensor<1024x1024xf32> that is computed here needs 4194304 bytes; the smallest limit that it can meet is 4194304}}
  %p = einsum.contract "ij,jk" (%a, %a) : (!m, !m) -> !m
  return %p : !m
}

// -----

// Loops that the source has keep their sizes, though these two share a step.
// CHECK-LABEL: func.func @own_loops(
// CHECK: scf.for
// CHECK-NEXT: scf.for
// CHECK: %[[ROWS:.*]] = arith.minsi
// CHECK: tile.kernel {{.*}}%[[ROWS]]
!x = tensor<10x8xf32>
!s = tensor<1024x1024xf32>
func.func @own_loops(%x: !x, %q: tensor<1024x64xf32>) -> (!x, tensor<1024xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c10 = arith.constant 10 : index
  %zeros = arith.constant dense<0.0> : !x
  %r = scf.for %i = %c0 to %c10 step %c4 iter_args(%t = %zeros) -> !x {
    %inner = scf.for %j = %c0 to %c8 step %c4 iter_args(%u = %t) -> !x {
      %left = arith.subi %c10, %i : index
      %n = arith.minsi %left, %c4 : index
      %part = tensor.extract_slice %x[%i, %j] [%n, 4] [1, 1] : !x to tensor<?x4xf32>
      %w = tensor.insert_slice %part into %u[%i, %j] [%n, 4] [1, 1] : tensor<?x4xf32> into !x
      scf.yield %w : !x
    } {einsum.slices}
    scf.yield %inner : !x
  } {einsum.slices}
  // expected-remark @+1 {{computed in 5 slices}}
  %s = einsum.contract "id,jd->ij" (%q, %q) : (tensor<1024x64xf32>, tensor<1024x64xf32>) -> !s
  %lowest = arith.constant dense<0xFF800000> : tensor<1024xf32>
  %m = linalg.reduce { arith.maximumf } ins(%s : !s) outs(%lowest : tensor<1024xf32>) dimensions = [1]
  return %r, %m : !x, tensor<1024xf32>
}
