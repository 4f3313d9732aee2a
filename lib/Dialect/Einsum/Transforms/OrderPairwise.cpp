#include "Draft.h"
#include "Splitter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace einsum {
#define GEN_PASS_DEF_EINSUMORDERPAIRWISE
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

namespace {
struct OrderPairwisePass
    : einsum::impl::EinsumOrderPairwiseBase<OrderPairwisePass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    auto refuse = [&] {
      return emitError(UnknownLoc::get(context)) << getArgument() << ": ";
    };
    if (objective != "time" && objective != "arithmetic")
      return refuse() << "objective must be time or arithmetic, not '"
                      << objective << "'";
    if (effort != "auto" && effort != "greedy" && effort != "optimal")
      return refuse() << "effort must be auto, greedy or optimal, not '"
                      << effort << "'";
    if (!(seconds >= 0 && flopsPerSecond > 0 && bytesPerSecond > 0))
      return refuse() << "seconds and the rates must be positive";
    return success();
  }

  order::Options getSearchOptions() const {
    order::Options options;
    options.objective = objective == "time" ? order::Objective::Time
                                            : order::Objective::Arithmetic;
    options.machine.flopsPerSecond = flopsPerSecond;
    options.machine.bytesPerSecond = bytesPerSecond;
    // One tile of a reader must cover all that it makes of a tile of its input.
    constexpr double usualTile = 64;
    options.machine.chainWidth = chains ? usualTile : 0;
    options.progress = observer.progress;
    options.alignment = kWorkspaceAlignment;
    options.seed = seed;
    options.threads = threads;
    if (memoryLimit >= 0)
      options.memoryLimit = memoryLimit;
    if (seconds > 0)
      options.seconds = seconds;
    else if (effort == "greedy")
      options.steps = 0;
    return options;
  }

  /// A plan has one loop over slices. It goes to the hungriest contraction.
  ContractOp chooseSliceable(ArrayRef<ContractOp> contractions,
                             const ExtentAnalysis &analysis) {
    func::FuncOp function = getOperation();
    if ((memoryLimit < 0 && minSlices <= 1) ||
        !function.getOps<SliceOp>().empty() ||
        !function.getOps<SumSlicesOp>().empty())
      return {};
    auto candidates = llvm::filter_to_vector(contractions, [&](ContractOp op) {
      return op.getNumOperands() > (minSlices > 1 ? 1 : 2) &&
             op->getParentOp() == function;
    });
    std::pair<double, ContractOp> hungriest(-1, nullptr);
    for (ContractOp op : candidates) {
      double need = candidates.size() == 1
                        ? 0
                        : estimateNeed(op, analysis, getSearchOptions());
      if (need > hungriest.first)
        hungriest = {need, op};
    }
    return hungriest.second;
  }

  void runOnOperation() override {
    FailureOr<ExtentAnalysis> analysis =
        ExtentAnalysis::runAndRecord(getOperation());
    if (failed(analysis))
      return signalPassFailure();
    SmallVector<ContractOp> contractions = getContractions(getOperation());
    ContractOp sliceable = chooseSliceable(contractions, *analysis);
    // Users go first, so that each op's operands are ones the analysis knows.
    for (ContractOp op : llvm::reverse(contractions)) {
      order::Options options = getSearchOptions();
      options.allowSlicing = op == sliceable;
      if (failed(splitContraction(op, *analysis, observer, std::move(options),
                                  minSlices, effort == "optimal")))
        return signalPassFailure();
    }
    // A shared step lives longer than the search assumed.
    if (memoryLimit < 0)
      shareCommonSteps(getOperation());
  }

  OrderObserver observer;
};
} // namespace

std::unique_ptr<Pass>
einsum::createEinsumOrderPairwise(EinsumOrderPairwiseOptions options,
                                  OrderObserver observer) {
  auto pass = std::make_unique<OrderPairwisePass>(std::move(options));
  pass->observer = std::move(observer);
  return pass;
}
