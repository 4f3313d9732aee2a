func.func @chain(%arg0: !tile.buffer<f16> {tile.align = 16 : i64, tile.parameter = {align = 2 : i64, argument = 0 : i64, name = "x", shape = affine_map<() -> (65536, 64)>, strides = affine_map<() -> (64, 1)>}}, %arg1: !tile.buffer<f16> {tile.align = 16 : i64, tile.parameter = {align = 2 : i64, argument = 1 : i64, name = "a", shape = affine_map<() -> (64, 16)>, strides = affine_map<() -> (16, 1)>}}, %arg2: !tile.buffer<f16> {tile.align = 16 : i64, tile.parameter = {align = 2 : i64, argument = 2 : i64, name = "b", shape = affine_map<() -> (16, 64)>, strides = affine_map<() -> (64, 1)>}}, %arg3: !tile.buffer<f16> {tile.align = 16 : i64, tile.parameter = {align = 2 : i64, name = "result", result = 0 : i64, shape = affine_map<() -> (65536, 64)>, strides = affine_map<() -> (64, 1)>}}) {
  %0 = tile.link : !tile.buffer<f16>
  tile.kernel "chain_0"[] extents affine_map<() -> (65536, 16, 64)> reductions [2] strides [affine_map<() -> (64, 0, 1)>, affine_map<() -> (0, 1, 16)>, affine_map<() -> (16, 1, 0)>] term_inputs(%arg0, %arg1 : !tile.buffer<f16>, !tile.buffer<f16>) outputs(%0 : !tile.buffer<f16>) schedule <"mma.m16n8k16.f16 axes=n16:1,m128:0,k16:2 m=b0,b1,b2,b3 n=a0,a1,a2 k=c0,c1,c2,c3 warps=b6,b5 staged=0,1 stages=4"> term {
  ^bb0(%arg4: f16, %arg5: f16):
    %1 = arith.extf %arg4 : f16 to f32
    %2 = arith.extf %arg5 : f16 to f32
    %3 = arith.mulf %1, %2 : f32
    tile.yield %3 : f32
  } epilogue {
  ^bb0(%arg4: f32):
    %1 = arith.truncf %arg4 : f32 to f16
    %2 = math.tanh %1 : f16
    tile.yield %2 : f16
  }
  tile.kernel "chain_0"[] extents affine_map<() -> (65536, 64, 16)> reductions [2] strides [affine_map<() -> (16, 0, 1)>, affine_map<() -> (0, 1, 64)>, affine_map<() -> (64, 1, 0)>] term_inputs(%0, %arg2 : !tile.buffer<f16>, !tile.buffer<f16>) outputs(%arg3 : !tile.buffer<f16>) schedule <"mma.m16n8k16.f16 axes=n72:1,m128:0,k16:2 m=b0,b1,b2,b3 n=a0,a1,a2 k=c0,c1,c2,c3 warps=b6,b5 staged=1,2 resident=2"> term {
  ^bb0(%arg4: f16, %arg5: f16):
    %1 = arith.extf %arg4 : f16 to f32
    %2 = arith.extf %arg5 : f16 to f32
    %3 = arith.mulf %1, %2 : f32
    tile.yield %3 : f32
  } epilogue {
  ^bb0(%arg4: f32):
    %1 = arith.truncf %arg4 : f32 to f16
    tile.yield %1 : f16
  }
  return
}
func.func @peak(%arg0: !tile.buffer<f32> {tile.align = 16 : i64, tile.parameter = {align = 4 : i64, argument = 0 : i64, name = "x", shape = affine_map<() -> (2, 4000000)>, strides = affine_map<() -> (4000000, 1)>}}, %arg1: !tile.buffer<f32> {tile.align = 16 : i64, tile.parameter = {align = 4 : i64, argument = 1 : i64, name = "c", shape = affine_map<() -> (2)>, strides = affine_map<() -> (1)>}}, %arg2: !tile.buffer<f32> {tile.align = 16 : i64, tile.parameter = {align = 4 : i64, name = "result", result = 0 : i64, shape = affine_map<() -> (2)>, strides = affine_map<() -> (1)>}}) {
  %0 = tile.scratch[] affine_map<() -> (3126)> : !tile.buffer<f32>
  tile.kernel "peak_0"[] extents affine_map<() -> (2, 4000000, 1563)> reductions [1] strides [affine_map<() -> (4000000, 1, 0)>, affine_map<() -> (1, 0, 2)>] term_inputs(%arg0 : !tile.buffer<f32>) outputs(%0 : !tile.buffer<f32>) combiner max schedule <"scalar axes=p2:0,k256:1,p1:2 lanes=b2,b3,b4,b5,b6 warps=b7 resident=16"> attributes {split_chunk = affine_map<() -> (2560)>, split_loop = 2 : i64, split_over = array<i64: 1>, tile.unsplit = #tile.schedule<"scalar axes=p2:0,k256:1 lanes=b2,b3,b4,b5,b6 warps=b7 split=1563 resident=16">} term {
  ^bb0(%arg3: f32):
    tile.yield %arg3 : f32
  } epilogue {
  ^bb0(%arg3: f32):
    tile.yield %arg3 : f32
  }
  tile.kernel "peak_0_sum"[] extents affine_map<() -> (2, 1, 1563)> reductions [2] strides [affine_map<() -> (1, 0, 2)>, affine_map<() -> (1, 0, 0)>, affine_map<() -> (1, 0, 0)>] term_inputs(%0 : !tile.buffer<f32>) epilogue_inputs(%arg1 : !tile.buffer<f32>) outputs(%arg2 : !tile.buffer<f32>) combiner max schedule <"scalar axes=p2:0,k1792:2 lanes=b0,b1,b2,b3,b4 warps=b5,b6 resident=6"> term {
  ^bb0(%arg3: f32):
    tile.yield %arg3 : f32
  } epilogue {
  ^bb0(%arg3: f32, %arg4: f32):
    %1 = arith.maximumf %arg4, %arg3 : f32
    tile.yield %1 : f32
  }
  return
}
func.func @product(%arg0: !tile.buffer<complex<f32>> {tile.align = 16 : i64, tile.parameter = {align = 8 : i64, argument = 0 : i64, name = "x", shape = affine_map<() -> (8, 5)>, strides = affine_map<() -> (5, 1)>}}, %arg1: !tile.buffer<complex<f32>> {tile.align = 16 : i64, tile.parameter = {align = 8 : i64, argument = 1 : i64, name = "c", shape = affine_map<() -> (8)>, strides = affine_map<() -> (1)>}}, %arg2: !tile.buffer<complex<f32>> {tile.align = 16 : i64, tile.parameter = {align = 8 : i64, name = "result", result = 0 : i64, shape = affine_map<() -> (8)>, strides = affine_map<() -> (1)>}}) {
  tile.kernel "product_0"[] extents affine_map<() -> (8, 5)> reductions [1] strides [affine_map<() -> (5, 1)>, affine_map<() -> (1, 0)>, affine_map<() -> (1, 0)>] term_inputs(%arg0 : !tile.buffer<complex<f32>>) epilogue_inputs(%arg1 : !tile.buffer<complex<f32>>) outputs(%arg2 : !tile.buffer<complex<f32>>) combiner mul schedule <"scalar axes=p4:0,k5:1 lanes=b0,b1,b2,a0,a1 warps= resident=16"> term {
  ^bb0(%arg3: complex<f32>):
    tile.yield %arg3 : complex<f32>
  } epilogue {
  ^bb0(%arg3: complex<f32>, %arg4: complex<f32>):
    %0 = complex.mul %arg4, %arg3 : complex<f32>
    tile.yield %0 : complex<f32>
  }
  return
}
func.func @least(%arg0: !tile.buffer<i8> {tile.align = 16 : i64, tile.parameter = {align = 1 : i64, argument = 0 : i64, name = "x", shape = affine_map<() -> (8, 5)>, strides = affine_map<() -> (5, 1)>}}, %arg1: !tile.buffer<i8> {tile.align = 16 : i64, tile.parameter = {align = 1 : i64, argument = 1 : i64, name = "c", shape = affine_map<() -> (8)>, strides = affine_map<() -> (1)>}}, %arg2: !tile.buffer<i8> {tile.align = 16 : i64, tile.parameter = {align = 1 : i64, name = "result", result = 0 : i64, shape = affine_map<() -> (8)>, strides = affine_map<() -> (1)>}}) {
  tile.kernel "least_0"[] extents affine_map<() -> (8, 5)> reductions [1] strides [affine_map<() -> (5, 1)>, affine_map<() -> (1, 0)>, affine_map<() -> (1, 0)>] term_inputs(%arg0 : !tile.buffer<i8>) epilogue_inputs(%arg1 : !tile.buffer<i8>) outputs(%arg2 : !tile.buffer<i8>) combiner minu schedule <"scalar axes=p8:0,k5:1 lanes=b0,b1,b2,a0,a1 warps= staged=1,2 resident=16"> term {
  ^bb0(%arg3: i8):
    tile.yield %arg3 : i8
  } epilogue {
  ^bb0(%arg3: i8, %arg4: i8):
    %0 = arith.minui %arg4, %arg3 : i8
    tile.yield %0 : i8
  }
  return
}
