#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Host/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace einsum {
#define GEN_PASS_DEF_FINISHKERNELSPASS
#include "einsum/Host/Passes.h.inc"
} // namespace einsum

using namespace mlir;

static DictionaryAttr getAttributesButName(LLVM::LLVMFuncOp kernel) {
  NamedAttrList attributes(kernel->getAttrDictionary());
  attributes.erase(kernel.getSymNameAttrName());
  return attributes.getDictionary(kernel.getContext());
}

static size_t hashCode(LLVM::LLVMFuncOp kernel) {
  llvm::hash_code hash = 0;
  kernel.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
  return hash;
}

static bool haveEqualCode(LLVM::LLVMFuncOp a, LLVM::LLVMFuncOp b) {
  return getAttributesButName(a) == getAttributesButName(b) &&
         OperationEquivalence::isRegionEquivalentTo(
             &a.getBody(), &b.getBody(), OperationEquivalence::IgnoreLocations);
}

/// Erases each kernel that equals an earlier one, and maps its symbol to that
/// one's.
static void eraseRepeats(gpu::GPUModuleOp module,
                         DenseMap<Attribute, SymbolRefAttr> &replacements) {
  auto getSymbol = [&](LLVM::LLVMFuncOp kernel) {
    return SymbolRefAttr::get(module.getNameAttr(),
                              FlatSymbolRefAttr::get(kernel));
  };
  std::unordered_map<size_t, SmallVector<LLVM::LLVMFuncOp, 1>> distinct;
  for (LLVM::LLVMFuncOp kernel :
       llvm::make_early_inc_range(module.getOps<LLVM::LLVMFuncOp>())) {
    if (!kernel->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
      continue;
    SmallVector<LLVM::LLVMFuncOp, 1> &alike = distinct[hashCode(kernel)];
    auto *equal = llvm::find_if(alike, [&](LLVM::LLVMFuncOp other) {
      return haveEqualCode(kernel, other);
    });
    if (equal == alike.end()) {
      alike.push_back(kernel);
      continue;
    }
    replacements[getSymbol(kernel)] = getSymbol(*equal);
    kernel.erase();
  }
}

namespace {
struct FinishKernels : einsum::impl::FinishKernelsPassBase<FinishKernels> {
  using FinishKernelsPassBase::FinishKernelsPassBase;

  void runOnOperation() override {
    ModuleOp top = getOperation();
    FailureOr<einsum::Machine> machine = einsum::findMachine(top, target);
    if (failed(machine))
      return signalPassFailure();
    OpBuilder b(&getContext());
    if (top.getOps<gpu::GPUModuleOp>().empty())
      SymbolTable(top).insert(
          gpu::GPUModuleOp::create(b, top.getLoc(), "kernels"));
    DenseMap<Attribute, SymbolRefAttr> replacements;
    for (gpu::GPUModuleOp module : top.getOps<gpu::GPUModuleOp>()) {
      module.setTargetsAttr(b.getArrayAttr(NVVM::NVVMTargetAttr::get(
          &getContext(), /*optLevel=*/2, "nvptx64-nvidia-cuda",
          machine->target->name)));
      eraseRepeats(module, replacements);
    }
    for (func::FuncOp function : top.getOps<func::FuncOp>())
      function.walk([&](gpu::LaunchFuncOp launch) {
        if (SymbolRefAttr equal = replacements.lookup(launch.getKernel()))
          launch.setKernelAttr(equal);
      });
  }
};
} // namespace
