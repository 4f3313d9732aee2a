// RUN: einsum-opt %s | einsum-opt | FileCheck %s
// RUN: einsum-opt %s --mlir-print-op-generic | einsum-opt | FileCheck %s
// RUN: einsum-opt %s --emit-bytecode | einsum-opt | FileCheck %s

// CHECK-LABEL: @ring
// CHECK: einsum.contract "akic,kjcb->ijab" (%arg0, %arg1) : (tensor<151x23x23x151xf64>, tensor<23x23x151x151xf64>) -> tensor<23x23x151x151xf64>
func.func @ring(%a: tensor<151x23x23x151xf64>, %t: tensor<23x23x151x151xf64>) -> tensor<23x23x151x151xf64> {
  %r = einsum.contract "akic,kjcb->ijab" (%a, %t)
      : (tensor<151x23x23x151xf64>, tensor<23x23x151x151xf64>) -> tensor<23x23x151x151xf64>
  return %r : tensor<23x23x151x151xf64>
}

// CHECK-LABEL: @options
// CHECK: "Ä7,\097λ,λ..." (%arg0, %arg1, %arg1) {conjugate = [0], path = {{\[}}[1, 2], [0, 1]], precision = "3xtf32"}
func.func @options(%a: tensor<?x5xcomplex<f32>>, %b: tensor<5x5xui8>) -> tensor<5x?xcomplex<f32>> {
  %r = einsum.contract "Ä7,\t7λ,λ..." (%a, %b, %b) {conjugate = [0], precision = "3xtf32", path = [[1, 2], [0, 1]]}
      : (tensor<?x5xcomplex<f32>>, tensor<5x5xui8>, tensor<5x5xui8>) -> tensor<5x?xcomplex<f32>>
  return %r : tensor<5x?xcomplex<f32>>
}

// CHECK-LABEL: @boundary
// CHECK-SAME: einsum.hints = [#einsum.hint<typical = 64, min = 0, max = 512, multiple_of = 8>, #einsum.hint<>]
// CHECK-SAME: einsum.strides = strided<[?, -1]>
// CHECK: einsum.cast %arg0 : tensor<?x?xi8> to tensor<?x?xf32>
// CHECK: einsum.scale %arg2 * %0 : (f32, tensor<?x?xf32>) -> tensor<?x?xf32>
// CHECK: einsum.scale %arg2 * %1 + %arg2 * %arg1 : (f32, tensor<?x?xf32>, f32, tensor<?x?xf16>) -> tensor<?x?xf16>
func.func @boundary(
    %a: tensor<?x?xi8> {einsum.name = "a", einsum.align = 16, einsum.strides = strided<[?, -1]>,
                        einsum.hints = [#einsum.hint<typical = 64, min = 0, max = 512, multiple_of = 8>, #einsum.hint<>]},
    %c: tensor<?x?xf16>, %alpha: f32 {einsum.name = "alpha"}) -> (tensor<?x?xf16> {einsum.into = 1}) {
  %0 = einsum.cast %a : tensor<?x?xi8> to tensor<?x?xf32>
  %1 = einsum.scale %alpha * %0 : (f32, tensor<?x?xf32>) -> tensor<?x?xf32>
  %2 = einsum.scale %alpha * %1 + %alpha * %c : (f32, tensor<?x?xf32>, f32, tensor<?x?xf16>) -> tensor<?x?xf16>
  return %2 : tensor<?x?xf16>
}
