// RUN: einsum-opt %s --split-input-file --convert-einsum-to-linalg --convert-linalg-to-nest --canonicalize --einsum-decide-fusion --verify-diagnostics | FileCheck %s

// The exponential has no kernel, so the product computes it as it loads. The
// absolute value is the product's epilogue.
// CHECK-LABEL: func.func @before_and_after(
// CHECK: nest.compute[]
// CHECK: math.exp
// CHECK: nest.compute kernel 0[] {{.*}} reductions 1
// CHECK: nest.compute kernel 0[]
// CHECK: math.absf
!m = tensor<8x8xf32>
func.func @before_and_after(%a: !m, %b: !m) -> !m {
  %e = math.exp %a : !m
  %p = einsum.contract "ij,jk" (%e, %b) : (!m, !m) -> !m
  %r = math.absf %p : !m
  return %r : !m
}

// -----

// Each exponential would be computed for 32 tiles of the product, which takes
// longer than a pass over memory. Each sine is computed for two.
// CHECK-LABEL: func.func @reuse(
// CHECK: nest.compute kernel 0[]
// CHECK: math.exp
// CHECK: nest.compute[]
// CHECK: math.sin
// CHECK: nest.compute kernel 1[] {{.*}} reductions 1
!a = tensor<256x4096xf32>
!b = tensor<4096x4096xf32>
func.func @reuse(%a: !a, %b: !b) -> !a {
  // expected-remark @+1 {{each element is used 4096 times, so computing it once is cheaper}}
  %x = math.exp %a : !a
  %y = math.sin %b : !b
  %c = einsum.contract "ij,jk" (%x, %y) : (!a, !b) -> !a
  return %c : !a
}

// -----

// The sums of the rows and of their squares make one pass, whatever the order of
// their loops. The sums of the columns need another.
// CHECK-LABEL: func.func @siblings(
// CHECK: nest.compute kernel 0[]
// CHECK: nest.compute kernel 0[]
// CHECK: nest.compute kernel 1[]
!x = tensor<8x8x4xf32>
!r = tensor<8xf32>
func.func @siblings(%x: !x) -> (!r, !r, !r) {
  %sums = einsum.contract "ijk->i" (%x) : (!x) -> !r
  %squares = einsum.contract "ijk,ijk->i" (%x, %x) : (!x, !x) -> !r
  %columns = einsum.contract "ijk->j" (%x) : (!x) -> !r
  return %sums, %squares, %columns : !r, !r, !r
}

// -----

// The second sum needs the first to have finished.
// CHECK-LABEL: func.func @dependent(
// CHECK: nest.compute kernel 0[]
// CHECK: nest.compute kernel 1[]
!x = tensor<8x8xf32>
!r = tensor<8xf32>
func.func @dependent(%x: !x) -> !r {
  %sums = einsum.contract "ij->i" (%x) : (!x) -> !r
  %weighted = einsum.contract "ij,j->i" (%x, %sums) : (!x, !r) -> !r
  return %weighted : !r
}

// -----

// Two blocks compute the two elements that each sum needs. The transposition is
// no second copy of the product.
// CHECK-LABEL: func.func @not_one_to_one(
// CHECK: nest.compute kernel 0[] {{.*}} reductions 1
// CHECK: nest.compute[]
// CHECK: nest.compute kernel 1[]
!m = tensor<8x8xf32>
func.func @not_one_to_one(%a: !m) -> !m {
  %p = einsum.contract "ij,jk" (%a, %a) : (!m, !m) -> !m
  %t = einsum.contract "ij->ji" (%p) : (!m) -> !m
  // expected-remark @+1 {{its elements do not match that result's one to one}}
  %c = arith.addf %p, %t : !m
  return %c : !m
}

// -----

// Each step doubles the loads, since it reads the one before at two places.
// CHECK-LABEL: func.func @too_many_loads(
// CHECK-COUNT-2: nest.compute kernel
// CHECK-NOT: nest.compute kernel
func.func @too_many_loads(%a: tensor<16xf32>) -> tensor<1xf32> {
  %a0 = tensor.extract_slice %a[0] [8] [1] : tensor<16xf32> to tensor<8xf32>
  %a1 = tensor.extract_slice %a[8] [8] [1] : tensor<16xf32> to tensor<8xf32>
  %b = arith.addf %a0, %a1 : tensor<8xf32>
  %b0 = tensor.extract_slice %b[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %b1 = tensor.extract_slice %b[4] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %c = arith.addf %b0, %b1 : tensor<4xf32>
  %c0 = tensor.extract_slice %c[0] [2] [1] : tensor<4xf32> to tensor<2xf32>
  %c1 = tensor.extract_slice %c[2] [2] [1] : tensor<4xf32> to tensor<2xf32>
  // expected-remark @+1 {{the kernel would grow too large}}
  %d = arith.addf %c0, %c1 : tensor<2xf32>
  %d0 = tensor.extract_slice %d[0] [1] [1] : tensor<2xf32> to tensor<1xf32>
  %d1 = tensor.extract_slice %d[1] [1] [1] : tensor<2xf32> to tensor<1xf32>
  %e = arith.addf %d0, %d1 : tensor<1xf32>
  return %e : tensor<1xf32>
}
