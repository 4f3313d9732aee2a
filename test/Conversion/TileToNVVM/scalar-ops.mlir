// RUN: einsum-opt %s --split-input-file --verify-diagnostics --einsum-to-nvvm | FileCheck %s

// CHECK-LABEL: llvm.func @clamp_0
// CHECK: llvm.intr.maximum
// CHECK: llvm.intr.minimum
func.func @clamp(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>) -> tensor<4xf32> {
  %r = math.clampf %a to [%b, %c] : tensor<4xf32>
  return %r : tensor<4xf32>
}

// -----

func.func @power(%a: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{math.ipowi is not supported in kernels}}
  %r = math.ipowi %a, %a : tensor<4xi32>
  return %r : tensor<4xi32>
}

// -----

func.func @wide_exponent(%a: tensor<4xf32>, %n: tensor<4xi64>) -> tensor<4xf32> {
  // expected-error @+1 {{with an exponent of more than 32 bits}}
  %r = math.fpowi %a, %n : tensor<4xf32>, tensor<4xi64>
  return %r : tensor<4xf32>
}

// -----

// A difference of exponentials would lose a small imaginary part.
// CHECK-LABEL: llvm.func @sine_0
// CHECK-NOT: __nv_exp
// CHECK: llvm.call @__nv_sinh(
func.func @sine(%z: tensor<4xcomplex<f64>>) -> tensor<4xcomplex<f64>> {
  %empty = tensor.empty() : tensor<4xcomplex<f64>>
  %r = linalg.map { complex.sin } ins(%z : tensor<4xcomplex<f64>>) outs(%empty : tensor<4xcomplex<f64>>)
  return %r : tensor<4xcomplex<f64>>
}
