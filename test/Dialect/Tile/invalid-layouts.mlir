// RUN: einsum-opt %s --split-input-file --verify-diagnostics
// The numbers are those of the constraints in TileBodyOps.td.

// layout C1
// expected-error @+2 {{malformed layout}}
// expected-error @+1 {{failed to parse}}
#layout = #tile.layout<"32 lanes=a0,a1,a2,a3,a4">

// -----

// layout C2
// expected-error @+1 {{a warp has 5 lane bits}}
#layout = #tile.layout<"32 registers= lanes=a0,a1 warps=">

// -----

// layout C2
// expected-error @+1 {{a block has at most 5 warp bits}}
#layout = #tile.layout<"32 registers= lanes=a0,a1,a2,a3,a4 warps=_,_,_,_,_,_">

// -----

// layout C2
// expected-error @+1 {{a thread has at most 16 register bits}}
#layout = #tile.layout<"65536x2 registers=a0,a1,a2,a3,a4,a5,a6,a7,a8,a9,a10,a11,a12,a13,a14,a15,b0 lanes=_,_,_,_,_ warps=">

// -----

// layout C3
// expected-error @+1 {{a register bit must select something}}
#layout = #tile.layout<"32 registers=_ lanes=a0,a1,a2,a3,a4 warps=">

// -----

// layout C4
// expected-error @+1 {{a 16 tile has no bit a4}}
#layout = #tile.layout<"16 registers= lanes=a0,a1,a2,a3,a4 warps=">

// -----

// layout C4
// expected-error @+1 {{bit a0 is used twice}}
#layout = #tile.layout<"32 registers=a0 lanes=a0,a1,a2,a3,a4 warps=">

// -----

// shared_layout C1
// expected-error @+2 {{malformed layout}}
// expected-error @+1 {{failed to parse}}
#layout = #tile.shared_layout<"4 order=a0,a1">

// -----

// shared_layout C2
// expected-error @+1 {{no shared memory holds so many elements}}
#layout = #tile.shared_layout<"65535x65535x65535x65535x65535 order= vector=0 swizzle=">

// -----

// shared_layout C3
// expected-error @+1 {{the order must list the bits a0,a1}}
#layout = #tile.shared_layout<"12 order=a0 vector=0 swizzle=">

// -----

// shared_layout C3
// expected-error @+1 {{the vector is longer than the order}}
#layout = #tile.shared_layout<"4 order=a0,a1 vector=3 swizzle=">

// -----

// shared_layout C4
// expected-error @+1 {{the swizzle of a0 must change only faster bits}}
#layout = #tile.shared_layout<"4 order=a0,a1 vector=0 swizzle=a0:2">

// -----

// shared_layout C4
// expected-error @+1 {{the swizzle of a1 must change only faster bits, outside the vector}}
#layout = #tile.shared_layout<"4 order=a0,a1 vector=1 swizzle=a1:1">

// -----

// shared_layout C5
// expected-error @+1 {{there must be a stride for each axis}}
#layout = #tile.shared_layout<"5x5 order= vector=0 swizzle= strides=1">

// -----

// shared_layout C5
// expected-error @+1 {{the strides must leave no gap and no overlap}}
#layout = #tile.shared_layout<"5x5 order= vector=0 swizzle= strides=1x6">

// -----

// shared_layout C6
// expected-error @+1 {{with strides, the order is the vector, and there is no swizzle}}
#layout = #tile.shared_layout<"4x5 order=a0,a1 vector=1 swizzle= strides=1x4">
