// RUN: einsum-opt %s --split-input-file --verify-diagnostics

func.func @summed_output(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  // expected-error @+1 {{expects buffer 1 to have stride 0 in reduction 0}}
  tile.kernel "k"[] extents affine_map<() -> (8)> reductions [0]
      strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
      term_inputs(%a : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>) term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    tile.yield %total : f32
  }
  return
}

// -----

func.func @quotient(%a: !tile.buffer<f32>, %n: index) {
  // expected-error @+1 {{expects extents made of sums and products}}
  %0 = tile.view %a[%n] ranks [1] extents affine_map<()[n] -> (n floordiv 2)>
      strides affine_map<()[n] -> (1)> : !tile.buffer<f32> -> !tile.view<f32>
  return
}

// -----

// expected-error @+1 {{a 16 tile has no bit a4}}
#layout = #tile.layout<"16 registers= lanes=a0,a1,a2,a3,a4 warps=">

// -----

!rows = !tile.registers<f32, #tile.layout<"32x32 registers= lanes=a0,a1,a2,a3,a4 warps=">>
!columns = !tile.registers<f32, #tile.layout<"32x32 registers= lanes=b0,b1,b2,b3,b4 warps=">>
func.func @other_threads(%x: !rows) {
  // expected-error @+1 {{cannot broadcast}}
  %0 = tile.map(%x) {
  ^bb0(%element: f32):
    tile.yield %element : f32
  } : (!rows) -> !columns
  return
}

// -----

func.func @two_offsets(%a: !tile.buffer<f32>) {
  // expected-error @+1 {{expects 1 offsets, but has 2}}
  %0 = tile.offset %a[] affine_map<() -> (1, 2)> : !tile.buffer<f32>
  return
}

// -----

func.func @unread_link(%a: !tile.buffer<f32>) {
  // expected-error @+1 {{expects two kernels to use it, once each}}
  %0 = tile.link : !tile.buffer<f32>
  tile.kernel "k"[] extents affine_map<() -> (8, 4)> reductions [1]
      strides [affine_map<() -> (4, 1)>, affine_map<() -> (1, 0)>]
      term_inputs(%a : !tile.buffer<f32>) outputs(%0 : !tile.buffer<f32>) term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    tile.yield %total : f32
  }
  return
}

// -----

func.func @link_of_another_shape(%a: !tile.buffer<f32>, %r: !tile.buffer<f32>) {
  // expected-error @+1 {{with loops of the same extents and strides}}
  %0 = tile.link : !tile.buffer<f32>
  tile.kernel "k"[] extents affine_map<() -> (8, 4)> reductions [1]
      strides [affine_map<() -> (4, 1)>, affine_map<() -> (1, 0)>]
      term_inputs(%a : !tile.buffer<f32>) outputs(%0 : !tile.buffer<f32>) term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    tile.yield %total : f32
  }
  tile.kernel "k"[] extents affine_map<() -> (4)> reductions [0]
      strides [affine_map<() -> (2)>, affine_map<() -> (0)>]
      term_inputs(%0 : !tile.buffer<f32>) outputs(%r : !tile.buffer<f32>) term {
  ^bb0(%x: f32):
    tile.yield %x : f32
  } epilogue {
  ^bb0(%total: f32):
    tile.yield %total : f32
  }
  return
}

// -----

// expected-error @+1 {{no shared memory holds so many elements}}
#layout = #tile.shared_layout<"65535x65535x65535x65535x65535 order= vector=0 swizzle=">
