// RUN: einsum-opt %s --einsum-order-pairwise="memory-limit=1000 best-effort" --verify-diagnostics

// The first step's result has 2^80 elements.
!t = tensor<1048576x1048576xf32>
func.func @f(%a: !t) -> tensor<f32> {
  // expected-error-re @+1 {{'f' cannot meet the memory limit of 1000 bytes with 2^62 slices: the tensor<{{.*}}xf32> that is computed here needs {{[0-9]+}} bytes in each slice}}
  %r = einsum.contract "ab,cd,ac,bd->" (%a, %a, %a, %a) {path = [[0, 1], [0, 2], [0, 1]]} : (!t, !t, !t, !t) -> tensor<f32>
  return %r : tensor<f32>
}
