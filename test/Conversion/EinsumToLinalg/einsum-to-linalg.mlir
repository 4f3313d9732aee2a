// RUN: einsum-opt %s --convert-einsum-to-linalg --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @halves
// CHECK: %[[N:.*]] = tensor.dim %arg1
// CHECK: tensor.empty(%[[N]]) : tensor<8x?xf32>
// CHECK: linalg.fill
// CHECK: (d0, d2)>, {{.*}} (d2, d1)>, {{.*}} (d0, d1)>], iterator_types = ["parallel", "parallel", "reduction"]
// CHECK: arith.sitofp {{.*}} : i8 to f16
// CHECK-COUNT-2: arith.extf
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK: linalg.generic {{.*}} attrs = {einsum.materialize}
// CHECK: arith.truncf
func.func @halves(%a: tensor<8x4xi8>, %b: tensor<4x?xf16>) -> tensor<8x?xf16> {
  %r = einsum.contract "ij,jk" (%a, %b) {einsum.materialize} : (tensor<8x4xi8>, tensor<4x?xf16>) -> tensor<8x?xf16>
  return %r : tensor<8x?xf16>
}

// CHECK-LABEL: @diagonal_and_broadcast
// CHECK-NOT: linalg.fill
// CHECK: (d0) -> (d0, d0, 0)>, affine_map<(d0) -> (0)>, affine_map<(d0) -> (d0)>
// CHECK: arith.andi
// CHECK-NEXT: linalg.yield
func.func @diagonal_and_broadcast(%a: tensor<5x5x1xi1>, %b: tensor<1xi1>) -> tensor<5xi1> {
  %r = einsum.contract "iij,i->i" (%a, %b) : (tensor<5x5x1xi1>, tensor<1xi1>) -> tensor<5xi1>
  return %r : tensor<5xi1>
}

// CHECK-LABEL: @unsigned
// CHECK-SAME: (%arg0: tensor<4xi8> {einsum.element_type = ui8}, %arg1: tensor<4xi8>)
// CHECK-SAME: -> (tensor<i32>, tensor<4xi8> {einsum.element_type = ui8})
// CHECK: arith.extui
// CHECK-NEXT: arith.extsi
// CHECK-NEXT: arith.muli
func.func @unsigned(%a: tensor<4xui8>, %b: tensor<4xsi8>) -> (tensor<i32>, tensor<4xui8>) {
  %r = einsum.contract "i,i" (%a, %b) : (tensor<4xui8>, tensor<4xsi8>) -> tensor<i32>
  return %r, %a : tensor<i32>, tensor<4xui8>
}

// CHECK-LABEL: @complex
// CHECK: linalg.generic {{.*}} attrs = {einsum.precision = "tf32"}
// CHECK: complex.conj
// CHECK: complex.create
// CHECK-NEXT: complex.mul
// CHECK-NEXT: complex.add
func.func @complex(%z: tensor<4xcomplex<f32>>, %x: tensor<4xf32>) -> tensor<complex<f32>> {
  %r = einsum.contract "i,i" (%z, %x) {conjugate = [0], precision = "tf32"}
      : (tensor<4xcomplex<f32>>, tensor<4xf32>) -> tensor<complex<f32>>
  return %r : tensor<complex<f32>>
}

// CHECK-LABEL: @empty_sum
// CHECK: %[[ZEROS:.*]] = linalg.fill {{.*}} -> tensor<3xbf16>
// CHECK-NEXT: return %[[ZEROS]]
func.func @empty_sum(%a: tensor<3x0xbf16>, %b: tensor<1xbf16>) -> tensor<3xbf16> {
  %r = einsum.contract "ij,j" (%a, %b) : (tensor<3x0xbf16>, tensor<1xbf16>) -> tensor<3xbf16>
  return %r : tensor<3xbf16>
}

// CHECK-LABEL: @elementwise
// CHECK-NEXT: %[[HALF:.*]] = arith.constant 5.0{{.*}} : f32
// CHECK: linalg.generic {{.*}} ins(%arg0 : tensor<4xf32>)
// CHECK: arith.cmpf olt, %in, %[[HALF]] : f32
// CHECK: arith.select %{{.*}}, %{{.*}}, %arg1 : f32
// CHECK: math.exp %in fastmath<afn> : f32
func.func @elementwise(%a: tensor<4xf32>, %s: f32) -> tensor<4xf32> {
  %half = arith.constant dense<0.5> : tensor<4xf32>
  %splat = tensor.splat %s : tensor<4xf32>
  %small = arith.cmpf olt, %a, %half : tensor<4xf32>
  %chosen = arith.select %small, %a, %splat : tensor<4xi1>, tensor<4xf32>
  %r = math.exp %chosen fastmath<afn> : tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @splat_operand
// CHECK: %[[Z:.*]] = complex.constant [1.0{{.*}}, 2.0{{.*}}]
// CHECK: linalg.fill ins(%[[Z]]
func.func @splat_operand() -> tensor<complex<f64>> {
  %z = arith.constant dense<(1.0, 2.0)> : tensor<4xcomplex<f64>>
  %r = einsum.contract "i->" (%z) : (tensor<4xcomplex<f64>>) -> tensor<complex<f64>>
  return %r : tensor<complex<f64>>
}

// CHECK-LABEL: @named_ops
// CHECK: linalg.generic {{.*}} attrs = {einsum.precision = "tf32"}
// CHECK: arith.mulf
// CHECK: linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>
// CHECK: linalg.generic
// CHECK: math.tanh
!m = tensor<4x4xf32>
func.func @named_ops(%a: !m, %c: !m) -> !m {
  %0 = linalg.matmul {einsum.precision = "tf32"} ins(%a, %a : !m, !m) outs(%c : !m) -> !m
  %1 = linalg.transpose ins(%0 : !m) outs(%c : !m) permutation = [1, 0]
  %2 = linalg.map { math.tanh } ins(%1 : !m) outs(%c : !m)
  return %2 : !m
}

// Only the value that tf32 products alone read is rounded for them.
// CHECK-LABEL: @rounded_for_tf32
// CHECK: arith.truncf %{{.*}} : f32 to tf32
// CHECK-NEXT: arith.extf %{{.*}} : tf32 to f32
// CHECK-NOT: to tf32
// CHECK: return
func.func @rounded_for_tf32(%a: !m) -> (!m, !m) {
  %0 = einsum.contract "ij,jk" (%a, %a) : (!m, !m) -> !m
  %1 = einsum.contract "ij,jk" (%0, %a) {precision = "tf32"} : (!m, !m) -> !m
  %2 = einsum.contract "ij,jk" (%1, %a) {precision = "tf32"} : (!m, !m) -> !m
  return %1, %2 : !m, !m
}
