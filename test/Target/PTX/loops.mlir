// DEFINE: %{lower} = einsum-opt %s --einsum-speculate --einsum-select-schedule \
// DEFINE:   --einsum-plan-workspace --einsum-tile-for-gpu --convert-tile-to-nvvm \
// DEFINE:   --einsum-finish-kernels
// RUN: %{lower} -o %t
// RUN: FileCheck %s --check-prefix=HOST < %t
// RUN: einsum-translate --mlir-to-ptx %t | FileCheck %s

!buffer = !tile.buffer<f32>

// The loops stay on the host, and each trip's size and address are parameters.
// Equal kernels are shared between loops, whatever their depth.
// HOST-LABEL: func.func @f(
// HOST: scf.for
// HOST: %[[PART:.*]] = tile.offset %arg0
// HOST: gpu.launch_func @kernels::@first {{.*}}%[[PART]] :
// HOST: } {tile.slices}
// HOST: scf.for
// HOST: scf.for
// HOST: gpu.launch_func @kernels::@first {{.*}}tile.partial_only

// The prime extent leaves the operands aligned to 16 bytes in every trip.
// CHECK: .entry first(
// CHECK: ld.global{{.*}}.v{{[24]}}
// CHECK-NOT: .entry
func.func @f(%a: !buffer, %b: !buffer) {
  %c0 = arith.constant 0 : index
  %step = arith.constant 1280 : index
  %n = arith.constant 100003 : index
  scf.for %i = %c0 to %n step %step {
    %left = arith.subi %n, %i : index
    %size = arith.minsi %step, %left : index
    %part = tile.offset %a[%i] affine_map<()[i] -> (i * 512)> : !buffer
    tile.launch {
      tile.kernel "first"[%size] extents affine_map<()[s] -> (s, 512)> reductions []
          strides [affine_map<()[s] -> (512, 1)>, affine_map<()[s] -> (512, 1)>]
          epilogue_inputs(%part : !buffer) outputs(%b : !buffer) epilogue {
      ^bb0(%x: f32):
        tile.yield %x : f32
      }
    }
  } {tile.slices}
  scf.for %again = %c0 to %n step %step {
    scf.for %i = %c0 to %n step %step {
      %left = arith.subi %n, %i : index
      %size = arith.minsi %step, %left : index
      tile.launch attributes {tile.partial_only} {
        tile.kernel "second"[%size] extents affine_map<()[s] -> (s, 512)> reductions []
            strides [affine_map<()[s] -> (512, 1)>, affine_map<()[s] -> (512, 1)>]
            epilogue_inputs(%a : !buffer) outputs(%b : !buffer) epilogue {
        ^bb0(%x: f32):
          tile.yield %x : f32
        }
      }
    }
  }
  return
}
