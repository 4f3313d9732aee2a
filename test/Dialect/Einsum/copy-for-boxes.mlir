// RUN: einsum-opt %s --einsum-permute-indices | FileCheck %s
// RUN: einsum-opt %s --einsum-set-target=target=sm_80 --einsum-permute-indices \
// RUN:   | FileCheck %s --check-prefix=AMPERE

// AMPERE-NOT: materialize

// A tile would cross runs of 72, so both operands are copied to matrices. In
// tf32 those have the sum fastest.
// CHECK-LABEL: @short_runs
// CHECK: einsum.contract "{{..}}ef,{{..}}ef->dcba"
!short = tensor<72x72x72x72xf32>
func.func @short_runs(%a: !short, %b: !short) -> !short {
  %0 = einsum.contract "ecfa,edfb->dcba" (%a, %b) {precision = "tf32"}
      : (!short, !short) -> !short
  return %0 : !short
}

// Boxes cover runs of 64 where they lie.
// CHECK-LABEL: @whole_boxes
// CHECK-NEXT: einsum.contract "ecfa,edfb->dcba"
!whole = tensor<64x64x64x64xbf16>
func.func @whole_boxes(%a: !whole, %b: !whole) -> tensor<64x64x64x64xf32> {
  %0 = einsum.contract "ecfa,edfb->dcba" (%a, %b) : (!whole, !whole) -> tensor<64x64x64x64xf32>
  return %0 : tensor<64x64x64x64xf32>
}

// The copies would take longer than they save.
// CHECK-LABEL: @small
// CHECK-NEXT: einsum.contract "ecfa,edfb->dcba"
!small = tensor<24x24x24x24xbf16>
func.func @small(%a: !small, %b: !small) -> tensor<24x24x24x24xf32> {
  %0 = einsum.contract "ecfa,edfb->dcba" (%a, %b) : (!small, !small) -> tensor<24x24x24x24xf32>
  return %0 : tensor<24x24x24x24xf32>
}
