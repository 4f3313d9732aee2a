// RUN: einsum-opt %s --split-input-file --verify-diagnostics

func.func @two_offsets(%a: !tile.buffer<f32>) {
  // expected-error @+1 {{expects 1 offsets, but has 2}}
  %0 = tile.offset %a[] affine_map<() -> (1, 2)> : !tile.buffer<f32>
  return
}

// -----

func.func @no_resident_block(%n: index) {
  // expected-error @+1 {{expects tile.resident to be an i32 from 1 to 16}}
  gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %n, %gz = %n)
      threads(%i, %j, %k) in (%bx = %n, %by = %n, %bz = %n) {
    gpu.terminator
  } {tile.resident = 0 : i32}
  return
}

// -----

func.func @too_many_stages(%n: index) {
  // expected-error @+1 {{expects tile.stages to be an i32 from 1 to 16}}
  scf.for %i = %n to %n step %n {
  } {tile.stages = 2147483647 : i32}
  return
}

// -----

func.func @unsigned_stages(%n: index) {
  // expected-error @+1 {{expects tile.stages to be an i32}}
  scf.for %i = %n to %n step %n {
  } {tile.stages = 2 : ui32}
  return
}

// -----

#layout = #tile.layout<"32 registers= lanes=a0,a1,a2,a3,a4 warps=">
func.func @paired_axis(%a: !tile.buffer<f32>, %n: i32) {
  %0 = tile.view %a[] ranks [1] extents affine_map<() -> (64)>
      strides affine_map<() -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
  %1 = tile.alloc [32] of !tile.shared<f32>
  // expected-error @+1 {{expects tile.paired_axis to be an i32 from 0 to 0}}
  scf.for %i = %n to %n step %n : i32 {
    tile.copy %0[%i : i32] to %1 by(#layout) : !tile.view<f32> -> !tile.shared<f32>
  } {tile.paired_axis = 1 : i32}
  return
}

// -----

// expected-error @+1 {{expects tile.additive_if_zero to list scalar arguments}}
func.func private @no_scalar(!tile.buffer<f32>) attributes {tile.additive_if_zero = array<i64: 0>}

// -----

// expected-error @+1 {{expects tile.align to be an i64 of at least 1}}
func.func private @unaligned(!tile.buffer<f32> {tile.align = 0})

// -----

// expected-error @+1 {{expects tile.typical to be an i64 of at least 0}}
func.func private @negative(index {tile.typical = -1})

// -----

// expected-error @+1 {{expects tile.shared_budget to be an i32 from 0 to 2147483647}}
func.func private @negative_budget() attributes {tile.shared_budget = -1 : i32}

// -----

// expected-error @+1 {{a buffer cannot hold 'i7'}}
func.func private @odd_width(!tile.buffer<i7>)

// -----

// expected-error @+1 {{expects tile.kernel_name to be a string}}
func.func private @numbered() attributes {tile.kernel_name = 1}

// -----

// expected-error @+1 {{expects tile.unsplit to be a schedule}}
func.func private @text() attributes {tile.unsplit = "scalar"}

// -----

func.func @fast(%r: !tile.buffer<f32>) {
  tile.kernel "k"[] extents affine_map<() -> (8)> reductions [] strides [affine_map<() -> (1)>]
      // expected-error @+1 {{unknown precision 'fast'}}
      outputs(%r : !tile.buffer<f32>) precision fast
  return
}
