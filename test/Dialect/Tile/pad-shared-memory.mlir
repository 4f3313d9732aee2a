// RUN: einsum-opt %s --einsum-pad-shared-memory | einsum-opt | FileCheck %s

!rows = !tile.registers<f32, #tile.layout<"32x32 registers= lanes=b0,b1,b2,b3,b4 warps=a0,a1,a2,a3,a4">>
!columns = !tile.registers<f32, #tile.layout<"32x32 registers= lanes=a0,a1,a2,a3,a4 warps=b0,b1,b2,b3,b4">>

// Written by rows and read by columns, every row needs a bank of its own.
// CHECK-DAG: #[[CROSSED:.*]] = #tile.shared_layout<"32x32 order=b0,b1,b2,b3,b4,a0,a1,a2,a3,a4 vector=0 swizzle=a0:1,a1:2,a2:4,a3:8,a4:16">
// CHECK-DAG: #[[ALIKE:.*]] = #tile.shared_layout<"32x32 order=b0,{{.*}} swizzle=">
// CHECK: tile.alloc {{.*}} layout #[[CROSSED]]{{$}}
// CHECK: tile.alloc {{.*}} layout #[[ALIKE]]{{$}}
func.func @tiles(%x: !rows) {
  %crossed = tile.alloc [32, 32] of !tile.shared<f32>
  %alike = tile.alloc [32, 32] of !tile.shared<f32>
  tile.write %x, %crossed : !rows, !tile.shared<f32>
  tile.write %x, %alike : !rows, !tile.shared<f32>
  %0 = tile.read %crossed : !tile.shared<f32> -> !columns
  %1 = tile.read %alike : !tile.shared<f32> -> !rows
  return
}
