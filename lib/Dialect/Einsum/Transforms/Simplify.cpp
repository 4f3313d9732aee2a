#include "Draft.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"

namespace einsum {
#define GEN_PASS_DEF_EINSUMSIMPLIFY
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// The search is exact up to here, so merging cannot lose the user's order.
static constexpr unsigned kMaxMergedOperands = 12;
/// Calls can multiply a module's size exponentially; these limits stop that.
static constexpr unsigned kMaxCallDepth = 64;
static constexpr size_t kMaxInlinedOps = 1000000;

namespace {
/// Replaces calls by the bodies of their callees.
class CallInliner {
public:
  explicit CallInliner(ModuleOp module) : symbols(module) {}

  LogicalResult inlineCallsIn(func::FuncOp function) {
    if (done.contains(function))
      return success();
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    active.push_back(function);
    for (func::CallOp call : calls)
      if (failed(inlineCall(call)))
        return failure();
    done.insert(active.pop_back_val());
    return success();
  }

private:
  LogicalResult inlineCall(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee || !callee.getBody().hasOneBlock() ||
        !isa<func::ReturnOp>(callee.front().getTerminator()))
      return call.emitError() << "cannot inline " << call.getCalleeAttr()
                              << ", which needs a body of one block";
    if (llvm::is_contained(active, callee))
      return call.emitError() << "cannot inline " << call.getCalleeAttr()
                              << ", which is recursive";
    if (active.size() > kMaxCallDepth)
      return call.emitError("calls nest deeper than the limit of ")
             << kMaxCallDepth;
    if (failed(inlineCallsIn(callee)))
      return failure();
    callee.walk([&](Operation *) { ++inlinedOps; });
    if (inlinedOps > kMaxInlinedOps)
      return call.emitError("inlining exceeds the limit of ")
             << kMaxInlinedOps << " operations";

    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, mapping);
    for (auto [result, value] : llvm::zip_equal(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(value));
    call.erase();
    return success();
  }

  SymbolTable symbols;
  SmallVector<func::FuncOp> active;
  DenseSet<func::FuncOp> done;
  size_t inlinedOps = 0;
};
} // namespace

/// Applies the folders of the einsum dialect's ops.
static void foldEinsumOps(func::FuncOp function) {
  function.walk([](Operation *op) {
    SmallVector<OpFoldResult, 1> folded;
    if (!isa<CastOp, ContractOp>(op) || failed(op->fold(folded)))
      return;
    op->getResult(0).replaceAllUsesWith(cast<Value>(folded.front()));
    op->erase();
  });
}

static LogicalResult simplify(func::FuncOp function,
                              std::optional<bool> reassociate) {
  if (failed(ExtentAnalysis::runAndRecord(function)))
    return failure();
  // Steps are shared before chains are merged, which would hide them.
  absorbProducers(function, /*maxOperands=*/0);
  foldEinsumOps(function);
  shareCommonSteps(function);
  absorbProducers(function, kMaxMergedOperands, reassociate);
  return success();
}

namespace {
struct SimplifyPass : einsum::impl::EinsumSimplifyBase<SimplifyPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    if (reassociate == "auto" || reassociate == "true" ||
        reassociate == "false")
      return success();
    return emitError(UnknownLoc::get(context))
           << getArgument()
           << ": reassociate must be true, false or auto, not '" << reassociate
           << "'";
  }

  std::optional<bool> getReassociate() const {
    if (reassociate == "auto")
      return std::nullopt;
    return reassociate == "true";
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(kVersionAttrName,
                    Builder(module).getI64IntegerAttr(kModuleVersion));
    CallInliner inliner(module);
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic() && failed(inliner.inlineCallsIn(function)))
        return signalPassFailure();
    for (auto function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      if (!function.isPublic())
        function.erase();
      else if (failed(simplify(function, getReassociate())))
        return signalPassFailure();
    }
  }
};
} // namespace
