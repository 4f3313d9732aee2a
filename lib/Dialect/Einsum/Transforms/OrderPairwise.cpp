#include "ChooseSteps.h"
#include "StoredValues.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/SmallBitVector.h"

namespace einsum {
#define GEN_PASS_DEF_EINSUMORDERPAIRWISE
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// Tells `observer` the steps of `tree`, with the extents of one slice.
static void report(const StepTree &tree, const OrderObserver &observer) {
  if (!observer.found)
    return;
  LabelledNetwork network = tree.getWholeNetwork();
  order::Error error;
  std::optional<order::Order> order =
      order::followPath(network, tree.getPath(), {.steps = 0}, error);
  if (!order)
    return;
  for (Cut cut : tree.cuts.values())
    order->slices *= cut.getTrips();
  order->cost *= order->slices;
  order::Names names;
  for (auto [number, label] : llvm::enumerate(network.labels)) {
    names.labels.push_back(formatTerm(label));
    if (tree.cuts.contains(label))
      order->sliced.push_back(number);
  }
  auto function = tree.op->getParentOfType<func::FuncOp>();
  for (auto [number, factor] : llvm::enumerate(tree.draft.factors)) {
    auto argument = dyn_cast<BlockArgument>(factor.value);
    StringRef name =
        argument && argument.getOwner() == &function.front()
            ? Port::argument(function, argument.getArgNumber()).getName()
            : "";
    names.inputs.push_back(name.empty() ? std::to_string(number) : name.str());
  }
  observer.found(function.getName(), network, *order, names);
}

/// The contractions to cut for `min-slices`, so that GPUs can share them: the
/// costliest, and then the costliest that only other results depend on.
static DenseSet<Operation *> chooseShared(func::FuncOp function,
                                          const ExtentAnalysis &analysis) {
  struct Candidate {
    Operation *op;
    double cost;
  };
  SmallVector<Candidate> candidates;
  DenseMap<Operation *, llvm::SmallBitVector> resultsOf;
  for (Operation &op : llvm::reverse(function.front())) {
    // A function that has loops has been cut already.
    if (getCut(&op))
      return {};
    llvm::SmallBitVector results(function.getNumResults());
    for (OpOperand &use : op.getUses()) {
      if (isa<func::ReturnOp>(use.getOwner()))
        results.set(use.getOperandNumber());
      else
        results |= resultsOf.lookup(use.getOwner());
    }
    resultsOf[&op] = results;
    if (auto contraction = dyn_cast<ContractOp>(op))
      if (StepTree tree(contraction, analysis); tree.needsSteps())
        candidates.push_back({&op, estimateCost(tree)});
  }
  llvm::stable_sort(candidates,
                    [](Candidate a, Candidate b) { return a.cost > b.cost; });
  DenseSet<Operation *> chosen;
  llvm::SmallBitVector covered(function.getNumResults());
  for (Candidate candidate : candidates) {
    if (covered.anyCommon(resultsOf.at(candidate.op)))
      continue;
    covered |= resultsOf.at(candidate.op);
    chosen.insert(candidate.op);
  }
  return chosen;
}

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
    if (!(seconds >= 0 && flopsPerSecond >= 0 && bytesPerSecond >= 0))
      return refuse() << "seconds and the rates must not be negative";
    return success();
  }

  order::Options getSearchOptions() const {
    order::Options options;
    options.objective = objective == "time" ? order::Objective::Time
                                            : order::Objective::Arithmetic;
    // One tile of a reader must cover all that it makes of a tile of its input.
    constexpr double usualTile = 64;
    options.chainWidth = chains ? usualTile : 0;
    options.progress = observer.progress;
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

  LogicalResult split(ContractOp op, const ExtentAnalysis &analysis,
                      const std::optional<StoredValues> &stored,
                      bool isShared) {
    SearchRequest request{.options = getSearchOptions(),
                          .flopsPerSecond = flopsPerSecond,
                          .bytesPerSecond = bytesPerSecond,
                          .minSlices = isShared ? minSlices.getValue() : 1,
                          .wantsOptimal = effort == "optimal",
                          .isBestEffort = bestEffort};
    // A nest of loops has one total, so no other starts inside it.
    request.options.allowSlicing = op->getParentOp() == getOperation();
    if (stored) {
      request.heldBytes = stored->getBytesHeldDuring(op);
      request.resultBytes = stored->getResultBytes(op);
    }
    StepTree tree(op, analysis);
    if (tree.needsSteps() && failed(chooseSteps(tree, request)))
      return failure();
    report(tree, observer);
    op.removePathAttr();
    return tree.needsSteps() ? emitSteps(tree) : success();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<ExtentAnalysis> analysis = ExtentAnalysis::runAndRecord(function);
    if (failed(analysis))
      return signalPassFailure();
    SmallVector<ContractOp> contractions = getContractions(function);
    DenseSet<Operation *> shared;
    if (minSlices > 1 && !contractions.empty())
      shared = chooseShared(function, *analysis);
    std::optional<StoredValues> stored;
    if (bestEffort && memoryLimit >= 0)
      stored.emplace(function, *analysis);
    // Users go first, so that each op's operands are ones the analysis knows.
    for (ContractOp op : llvm::reverse(contractions))
      if (failed(split(op, *analysis, stored, shared.contains(op))))
        return signalPassFailure();
    // A shared step lives longer than the search assumed.
    if (memoryLimit < 0)
      shareCommonSteps(function);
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
