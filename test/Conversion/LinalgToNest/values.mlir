// RUN: einsum-opt %s --einsum-form-kernels | FileCheck %s

// Upstream's clean-ups would cancel each of these pairs, which changes values.

#each = affine_map<(i) -> (i)>
!z = tensor<8xcomplex<f64>>

// CHECK-LABEL: func.func @complex(
// CHECK: complex.exp
// CHECK-NEXT: complex.log
// CHECK-NEXT: complex.add
// CHECK-NEXT: complex.sub
func.func @complex(%a: !z, %b: !z) -> !z {
  %r = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]} ins(%a : !z) outs(%b : !z) {
  ^bb0(%x: complex<f64>, %y: complex<f64>):
    %0 = complex.exp %x : complex<f64>
    %1 = complex.log %0 : complex<f64>
    %2 = complex.add %1, %y : complex<f64>
    %3 = complex.sub %2, %y : complex<f64>
    linalg.yield %3 : complex<f64>
  } -> !z
  return %r : !z
}

// CHECK-LABEL: func.func @narrow_index(
// CHECK-COUNT-2: arith.trunci %{{.*}} : i64 to i{{8|16}}
func.func @narrow_index(%a: tensor<300xi64>) -> tensor<300xi64> {
  %r = linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]} outs(%a : tensor<300xi64>) {
  ^bb0(%old: i64):
    %i = linalg.index 0 : index
    %0 = arith.index_cast %i : index to i8
    %1 = arith.index_cast %0 : i8 to index
    %2 = arith.index_castui %1 : index to i16
    %3 = arith.index_castui %2 : i16 to index
    %4 = arith.index_cast %3 : index to i64
    linalg.yield %4 : i64
  } -> tensor<300xi64>
  return %r : tensor<300xi64>
}
