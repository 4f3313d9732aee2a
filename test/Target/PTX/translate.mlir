// RUN: split-file %s %t
// RUN: einsum-translate --mlir-to-ptx %t/plain.mlir | FileCheck %s --check-prefix=PLAIN
// RUN: sed s/sm_80/sm_75/ %t/copy.mlir > %t/old.mlir
// RUN: einsum-translate --mlir-to-ptx %t/copy.mlir | FileCheck %s --check-prefix=COPY
// RUN: not einsum-translate --mlir-to-ptx %t/old.mlir 2>&1 | FileCheck %s --check-prefix=OLD
// RUN: not einsum-translate --mlir-to-ptx %t/undefined.mlir 2>&1 | FileCheck %s --check-prefix=UNDEFINED
// RUN: not einsum-translate --mlir-to-ptx %t/no-chip.mlir 2>&1 | FileCheck %s --check-prefix=NO-CHIP
// RUN: not einsum-translate --mlir-to-ptx %t/source.mlir 2>&1 | FileCheck %s --check-prefix=SOURCE
// RUN: not env EINSUM_LIBDEVICE=%t/plain.mlir einsum-translate --mlir-to-ptx %t/exp.mlir 2>&1 | FileCheck %s --check-prefix=BAD-LIBDEVICE
// RUN: %if ptxas %{ einsum-translate --mlir-to-ptx %t/exp.mlir -o %t/exp.ptx %}
// RUN: %if ptxas %{ FileCheck %s --check-prefix=EXP --implicit-check-not=call < %t/exp.ptx %}
// RUN: %if ptxas %{ ptxas -arch sm_90a %t/exp.ptx -o %t/exp.cubin %}

// An explicit rounding mode keeps ptxas from fusing the two as well.
// PLAIN: .version 6.3
// PLAIN-NEXT: .target sm_75
// PLAIN: .entry plain(
// PLAIN: mul.rn.f32
// PLAIN: add.rn.f32
// PLAIN: fma.rn.f32

// Shared addresses take 32-bit registers.
// COPY: .version 7.5
// COPY: cp.async.cg.shared.global [%r{{[0-9]+}}], [%rd{{[0-9]+}}], 16;

// OLD: error: kernel 'copy' uses 'cp.async.cg.shared.global.16', which sm_75 lacks: it needs sm_80 or later
// UNDEFINED: error: a kernel calls 'missing', which nothing defines
// NO-CHIP: error: the gpu.module must name its chip
// SOURCE: error: expected the output of --einsum-to-nvvm
// BAD-LIBDEVICE: error: cannot use '{{.*}}plain.mlir' as libdevice
// EXP: .version 8.0
// EXP: ex2.approx

//--- plain.mlir
gpu.module @kernels [#nvvm.target<chip = "sm_75">] {
  llvm.func @plain(%out: !llvm.ptr<1>, %a: f32, %b: f32) attributes {nvvm.kernel} {
    %product = llvm.fmul %a, %b : f32
    %sum = llvm.fadd %product, %a : f32
    %fused = llvm.intr.fma(%sum, %a, %b) : (f32, f32, f32) -> f32
    llvm.store %fused, %out : f32, !llvm.ptr<1>
    llvm.return
  }
}

//--- copy.mlir
gpu.module @kernels [#nvvm.target<chip = "sm_80">] {
  llvm.mlir.global external @shared() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
  llvm.func @copy(%in: !llvm.ptr<1>, %offset: i32) attributes {nvvm.kernel} {
    %base = llvm.mlir.addressof @shared : !llvm.ptr<3>
    %to = llvm.getelementptr %base[%offset] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
    nvvm.cp.async.shared.global %to, %in, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>
    llvm.return
  }
}

//--- exp.mlir
gpu.module @kernels [#nvvm.target<chip = "sm_90a">] {
  llvm.func @__nv_expf(f32) -> f32
  llvm.func @exponential(%out: !llvm.ptr<1>, %a: f32) attributes {nvvm.kernel} {
    %e = llvm.call @__nv_expf(%a) : (f32) -> f32
    llvm.store %e, %out : f32, !llvm.ptr<1>
    llvm.return
  }
}

//--- undefined.mlir
gpu.module @kernels [#nvvm.target<chip = "sm_80">] {
  llvm.func @missing()
  llvm.func @caller() attributes {nvvm.kernel} {
    llvm.call @missing() : () -> ()
    llvm.return
  }
}

//--- no-chip.mlir
gpu.module @kernels {
}

//--- source.mlir
func.func @f() {
  return
}
