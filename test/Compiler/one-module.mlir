// Both routes give one module, in which what kernels share is declared once.

// RUN: einsum-opt %s --einsum-to-nvvm="target=sm_80" | einsum-translate --mlir-to-ptx -o %t.opt.ptx
// RUN: einsum-compile %s --target sm_80 --emit ptx -o %t.ptx
// RUN: FileCheck %s --implicit-check-not=.entry --implicit-check-not=.extern < %t.opt.ptx
// RUN: FileCheck %s --implicit-check-not=.entry --implicit-check-not=.extern < %t.ptx
// RUN: ptxas -arch sm_80 %t.opt.ptx -o %t.cubin
// RUN: ptxas -arch sm_80 %t.ptx -o %t.cubin
// REQUIRES: ptxas

// CHECK: .target sm_80
// CHECK: .extern .shared
// CHECK: .entry products_0(
// CHECK: .entry products_2(
// CHECK: .entry sine_0(
// CHECK: .entry cosine_0(

!square = tensor<512x512xf16>
func.func @products(%a: !square, %b: !square) -> (!square, !square, !square) {
  %ab = einsum.contract "ij,jk" (%a, %b) : (!square, !square) -> !square
  %ba = einsum.contract "ij,jk" (%b, %a) : (!square, !square) -> !square
  %t = einsum.contract "ji,jk" (%a, %b) : (!square, !square) -> !square
  return %ab, %ba, %t : !square, !square, !square
}

// libdevice reduces large angles in a function and with a table of its own.
func.func @sine(%x: tensor<8xf64>) -> tensor<8xf64> {
  %y = math.sin %x : tensor<8xf64>
  return %y : tensor<8xf64>
}

func.func @cosine(%x: tensor<8xf64>) -> tensor<8xf64> {
  %y = math.cos %x : tensor<8xf64>
  return %y : tensor<8xf64>
}
