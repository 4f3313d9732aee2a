// These launches are valid, but only a chain can be scheduled.
// RUN: einsum-opt %s --split-input-file -o /dev/null
// RUN: einsum-opt %s --split-input-file --verify-diagnostics --einsum-select-schedule
// RUN: einsum-opt %s --split-input-file --verify-diagnostics --einsum-tile-for-gpu

!f32 = !tile.buffer<f32>
func.func @apart(%a: !f32, %b: !f32, %r: !f32) {
  tile.launch {
    // expected-error @+1 {{launch k has kernels that no link joins}}
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%b : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%r : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
  }
  return
}

// -----

!f32 = !tile.buffer<f32>
func.func @stored_too(%a: !f32, %b: !f32, %r: !f32) {
  tile.launch {
    %l = tile.link : !f32
    // expected-error @+1 {{has a kernel that writes a link and another output}}
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%l, %b : !f32, !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0, %x0 : f32, f32
    }
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%l : !f32) outputs(%r : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
  }
  return
}

// -----

!f32 = !tile.buffer<f32>
func.func @read_twice(%a: !f32, %r: !f32) {
  tile.launch {
    %l = tile.link : !f32
    // expected-error @+1 {{has a link that is read more than once}}
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%l : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%l, %l : !f32, !f32) outputs(%r : !f32) epilogue {
    ^bb0(%x0: f32, %x1: f32):
      tile.yield %x0 : f32
    }
  }
  return
}

// -----

!f32 = !tile.buffer<f32>
func.func @two_links(%a: !f32, %r: !f32) {
  tile.launch {
    %l = tile.link : !f32
    %m = tile.link : !f32
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%l : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%a : !f32) outputs(%m : !f32) epilogue {
    ^bb0(%x0: f32):
      tile.yield %x0 : f32
    }
    // expected-error @+1 {{has a kernel that reads several links}}
    tile.kernel "k"[] extents affine_map<() -> (8)> reductions []
        strides [affine_map<() -> (1)>, affine_map<() -> (1)>, affine_map<() -> (1)>]
        epilogue_inputs(%l, %m : !f32, !f32) outputs(%r : !f32) epilogue {
    ^bb0(%x0: f32, %x1: f32):
      tile.yield %x0 : f32
    }
  }
  return
}
