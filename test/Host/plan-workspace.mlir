// RUN: einsum-opt %s --einsum-form-kernels=fuse=false --einsum-plan-workspace --mlir-print-local-scope | FileCheck %s

// 400 bytes round up to 512, and the third buffer takes the place of the first.
// CHECK-LABEL: func.func @static(
// CHECK: %[[X:.*]] = arith.constant 0 : index
// CHECK-NEXT: tile.scratch{{.*}} at %[[X]]
// CHECK: %[[Y:.*]] = arith.constant 512 : index
// CHECK-NEXT: tile.scratch{{.*}} at %[[Y]]
// CHECK: %[[Z:.*]] = arith.constant 0 : index
// CHECK-NEXT: tile.scratch{{.*}} at %[[Z]]
func.func @static(%a: tensor<100xf32>) -> tensor<100xf32> {
  %x = math.exp %a : tensor<100xf32>
  %y = math.exp %x : tensor<100xf32>
  %z = math.exp %y : tensor<100xf32>
  %r = math.exp %z : tensor<100xf32>
  return %r : tensor<100xf32>
}

// The middle buffer is live with both others, so it starts above the higher.
// CHECK-LABEL: func.func @run_time(
// CHECK: %[[ZERO:.*]] = arith.constant 0 : index
// CHECK: %[[X:.*]] = affine.max affine_map<()[s0] -> (((s0 * 8) ceildiv 256) * 256, 0)>
// CHECK: %[[Z:.*]] = affine.max
// CHECK: %[[TOP:.*]] = arith.maxsi %[[X]], %[[Z]]
// CHECK: tile.scratch{{.*}} at %[[ZERO]] : !tile.buffer<f64>
// CHECK: tile.scratch{{.*}} at %[[TOP]] : !tile.buffer<f32>
// CHECK: tile.scratch{{.*}} at %[[ZERO]] : !tile.buffer<f64>
func.func @run_time(%a: tensor<?xf64>) -> tensor<?xf64> {
  %x = math.exp %a : tensor<?xf64>
  %y = arith.truncf %x : tensor<?xf64> to tensor<?xf32>
  %z = arith.extf %y : tensor<?xf32> to tensor<?xf64>
  %r = math.exp %z : tensor<?xf64>
  return %r : tensor<?xf64>
}

// The exponentials are needed by every trip, so the second value of the loop
// cannot take their place. A value of the loop has room for a full trip.
// CHECK-LABEL: func.func @loop(
// CHECK: tile.scratch[] affine_map<() -> (1000)> at %c0
// CHECK: scf.for
// CHECK: %[[FIRST:.*]] = arith.constant 4096 : index
// CHECK-NEXT: tile.scratch[] affine_map<() -> (128)> at %[[FIRST]]
// CHECK: %[[SECOND:.*]] = arith.constant 4608 : index
// CHECK-NEXT: tile.scratch[] affine_map<() -> (128)> at %[[SECOND]]
func.func @loop(%a: tensor<1000xf32>) -> tensor<1000xf32> {
  %c0 = arith.constant 0 : index
  %c128 = arith.constant 128 : index
  %c1000 = arith.constant 1000 : index
  %zeros = arith.constant dense<0.0> : tensor<1000xf32>
  %e = math.exp %a : tensor<1000xf32>
  %r = scf.for %i = %c0 to %c1000 step %c128 iter_args(%total = %zeros) -> tensor<1000xf32> {
    %left = arith.subi %c1000, %i : index
    %size = arith.minsi %left, %c128 : index
    %part = tensor.extract_slice %e[%i] [%size] [1] : tensor<1000xf32> to tensor<?xf32>
    %x = math.sin %part : tensor<?xf32>
    %y = math.sin %x : tensor<?xf32>
    %z = math.sin %y : tensor<?xf32>
    %next = tensor.insert_slice %z into %total[%i] [%size] [1] : tensor<?xf32> into tensor<1000xf32>
    scf.yield %next : tensor<1000xf32>
  } {einsum.slices}
  return %r : tensor<1000xf32>
}
