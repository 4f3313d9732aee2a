// RUN: einsum-opt %s --split-input-file --verify-diagnostics --convert-einsum-to-linalg --einsum-form-kernels --einsum-share-slices | FileCheck %s

// CHECK-LABEL: func.func @sum(
// CHECK-SAME: tile.additive_if_zero = array<i64>, tile.slice_count = 2
func.func @sum(%a: tensor<8xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %total = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %zeros) -> tensor<4xf32> {
    %part = tensor.extract_slice %a[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = arith.addf %sum, %part : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  } {einsum.slices}
  return %total : tensor<4xf32>
}

// -----

// Ranges of the slices add up only where beta, the third argument, is zero.
// CHECK-LABEL: func.func @scaled(
// CHECK-SAME: tile.additive_if_zero = array<i64: 2>
func.func @scaled(%a: tensor<8xf32>, %alpha: f32, %beta: f32, %c: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %total = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %zeros) -> tensor<4xf32> {
    %part = tensor.extract_slice %a[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = arith.addf %sum, %part : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  } {einsum.slices}
  %r = einsum.scale %alpha * %total + %beta * %c : (f32, tensor<4xf32>, f32, tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// CHECK-LABEL: func.func @squared(
// CHECK-SAME: attributes {tile.slice_count = 2 : i64}
// expected-remark @+1 {{calls cannot share the slices: not every result is linear in their sum}}
func.func @squared(%a: tensor<8xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %total = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %zeros) -> tensor<4xf32> {
    %part = tensor.extract_slice %a[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = arith.addf %sum, %part : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  } {einsum.slices}
  %r = arith.mulf %total, %total : tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

// Every range would add the start again.
// CHECK-LABEL: func.func @from_one(
// CHECK-SAME: attributes {tile.slice_count = 2 : i64}
// expected-remark @+1 {{calls cannot share the slices: not every result is linear in their sum}}
func.func @from_one(%a: tensor<8xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %total = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %ones) -> tensor<4xf32> {
    %part = tensor.extract_slice %a[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = arith.addf %sum, %part : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  } {einsum.slices}
  return %total : tensor<4xf32>
}

// -----

// CHECK-LABEL: func.func @no_sum(
// CHECK-SAME: attributes {tile.slice_count = 2 : i64}
// expected-remark @+1 {{calls cannot share the slices: not every result is linear in their sum}}
func.func @no_sum(%a: tensor<8xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %total = scf.for %i = %c0 to %c8 step %c4 iter_args(%sum = %zeros) -> tensor<4xf32> {
    %part = tensor.extract_slice %a[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = arith.maximumf %sum, %part : tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  } {einsum.slices}
  return %total : tensor<4xf32>
}
