#include "Draft.h"
#include "Slicing.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace einsum {
#define GEN_PASS_DEF_EINSUMORDERPAIRWISE
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// A step with fewer multiply-adds takes about as long as its launch.
static constexpr double kLaunchVolume = 1 << 18;
/// Plain multiply-adds keep up with memory below this many per element moved,
/// and finish within a few launches' time below this many in all.
static constexpr double kTensorCoreIntensity = 4;
static constexpr double kTensorCoreVolume = 1 << 22;
/// Rough rates of tensor cores, as multiples of f32 multiply-adds.
static constexpr double kHalfSpeedup = 15;
static constexpr double kTF32Speedup = 7;
/// Where the workspace starts each intermediate.
static constexpr uint32_t kWorkspaceAlignment = 256;

namespace {
/// A tensor of the contraction tree: an operand, or the result of a step.
struct Node {
  Factor factor;
  /// The nodes that the step reads. An operand has none.
  SmallVector<unsigned, 2> inputs;
  /// Whether the result is stored as a half, for the step that reads it.
  bool isNarrow = false;
  bool dependsOnSlice = false;
};

/// Splits one contraction.
class Splitter {
public:
  Splitter(ContractOp op, const ExtentAnalysis &analysis,
           const OrderObserver &observer)
      : op(op), analysis(analysis), observer(observer), draft(Draft::read(op)),
        extents(draft.getExtents(analysis)),
        resultType(op.getType().getElementType()) {
    for (const Factor &factor : draft.factors) {
      nodes.push_back({factor});
      for (Label label : getDistinct(factor.term))
        ++uses[label];
    }
    for (Label label : draft.output)
      ++uses[label];
  }

  /// The workspace of a quick order, or with no memory limit its cost.
  double estimateNeed(order::Options options) const {
    std::vector<Label> labels;
    adaptToElementType(options);
    bool hasLimit = std::exchange(options.memoryLimit, {}).has_value();
    options.seconds.reset();
    options.steps = 0;
    order::Error error;
    std::optional<order::Order> found = order::findOrder(
        getNetwork(labels, /*sharedOnly=*/true), options, error);
    return found ? (hasLimit ? found->workspaceBytes : found->cost).toDouble()
                 : 0;
  }

  LogicalResult split(order::Options options, int64_t minSlices,
                      bool wantsOptimal) {
    // With an extent of 0 there is nothing to multiply, in any order.
    if (nodes.size() == 1 ||
        llvm::is_contained(llvm::make_second_range(extents), Extent{0})) {
      auto all = llvm::seq<int64_t>(std::ssize(nodes));
      report({std::vector<int64_t>(all.begin(), all.end())});
      op.removePathAttr();
      return success();
    }
    if (options.memoryLimit)
      spareBytes = static_cast<double>(*options.memoryLimit);
    if (nodes.size() == 2 && (minSlices <= 1 || !options.allowSlicing)) {
      report({{0, 1}});
      addStep(0, 1, draft.output);
    } else if (failed(addSearchedSteps(std::move(options), minSlices,
                                       wantsOptimal))) {
      return failure();
    }
    nodes.back().factor.term = draft.output;
    return emit();
  }

private:
  static Term getDistinct(ArrayRef<Label> term) {
    Term distinct;
    for (Label label : term)
      if (!llvm::is_contained(distinct, label))
        distinct.push_back(label);
    return distinct;
  }

  double getVolume(ArrayRef<Label> term) const {
    double volume = 1;
    for (Label label : getDistinct(term))
      volume *= static_cast<double>(analysis.getTypical(extents.at(label)));
    return volume;
  }

  double getVolume(unsigned left, unsigned right) const {
    Term labels = nodes[left].factor.term;
    llvm::append_range(labels, nodes[right].factor.term);
    return getVolume(labels);
  }

  /// The labels of a node that the output or another operand has too.
  Term getSharedLabels(unsigned node) const {
    Term shared = getDistinct(nodes[node].factor.term);
    llvm::erase_if(shared, [&](Label label) {
      return label == draft.unitLabel || uses.at(label) == 1;
    });
    return shared;
  }

  /// Returns `node`, or a step that sums the labels that it alone has.
  unsigned sumPrivateLabels(unsigned node, double stepVolume) {
    bool pays = llvm::any_of(nodes[node].factor.term, [&](Label label) {
      Extent extent = extents.at(label);
      return uses.at(label) == 1 && extent.value != 1 &&
             (!extent.isStatic() || stepVolume >= kLaunchVolume);
    });
    Term shared = getSharedLabels(node);
    double bytes =
        (getVolume(shared) *
         static_cast<double>(getElementBytes(getAccumulatorType(resultType)))) +
        kWorkspaceAlignment;
    if (!pays || bytes > spareBytes)
      return node;
    spareBytes -= bytes;
    nodes.push_back({.factor = {{}, shared},
                     .inputs = {node},
                     .dependsOnSlice = nodes[node].dependsOnSlice});
    return nodes.size() - 1;
  }

  unsigned addStep(unsigned left, unsigned right, const Term &output) {
    double volume = getVolume(left, right);
    left = sumPrivateLabels(left, volume);
    right = sumPrivateLabels(right, volume);
    volume = getVolume(left, right);
    double moved = getVolume(nodes[left].factor.term) +
                   getVolume(nodes[right].factor.term) + getVolume(output);
    nodes[left].isNarrow = nodes[right].isNarrow =
        volume >= kTensorCoreVolume && volume >= kTensorCoreIntensity * moved;
    nodes.push_back({.factor = {{}, output},
                     .inputs = {left, right},
                     .dependsOnSlice = nodes[left].dependsOnSlice ||
                                       nodes[right].dependsOnSlice});
    return nodes.size() - 1;
  }

  /// Returns the network, and fills in the label of each index. The search
  /// needs the shared labels only.
  order::Network getNetwork(std::vector<Label> &labels, bool sharedOnly) const {
    order::Network network;
    DenseMap<Label, order::Label> numbers;
    auto number = [&](const Term &term) {
      std::vector<order::Label> numbered;
      for (Label label : term) {
        auto [entry, isNew] = numbers.try_emplace(label, labels.size());
        if (isNew) {
          labels.push_back(label);
          network.sizes.push_back(analysis.getTypical(extents.at(label)));
        }
        numbered.push_back(entry->second);
      }
      return numbered;
    };
    for (unsigned node = 0; node < draft.factors.size(); ++node)
      network.inputs.push_back(
          number(sharedOnly ? getSharedLabels(node) : nodes[node].factor.term));
    network.output = number(draft.output);
    return network;
  }

  void adaptToElementType(order::Options &options) const {
    // Under a limit, count halves as the f32 that they may be stored in.
    options.itemSize = getElementBytes(
        options.memoryLimit ? getAccumulatorType(resultType) : resultType);
    if (isHalf(resultType))
      options.machine.flopsPerSecond *= kHalfSpeedup;
    if (draft.precision == Precision::TF32)
      options.machine.flopsPerSecond *= kTF32Speedup;
    if (isa<ComplexType>(resultType))
      options.machine.flopsPerSecond /= 4;
  }

  /// The places in `labels` of those that some type shows as `?`.
  std::vector<order::Label> findRunTimeLabels(ArrayRef<Label> labels) const {
    DenseSet<Label> runTime;
    auto add = [&](Value tensor, ArrayRef<Label> term) {
      for (auto [axis, label] : llvm::enumerate(term))
        if (cast<ShapedType>(tensor.getType()).isDynamicDim(axis))
          runTime.insert(label);
    };
    for (const Factor &factor : draft.factors)
      add(factor.value, factor.term);
    add(op->getResult(0), draft.output);
    std::vector<order::Label> places;
    for (auto [place, label] : llvm::enumerate(labels))
      if (runTime.contains(label))
        places.push_back(place);
    return places;
  }

  /// Slices are summed in a result's own buffer, unless that would round their
  /// sum or lose an argument.
  SlicingOptions getSlicingOptions(int64_t minSlices) const {
    auto getBytes = [&](Type type) {
      bool isResult =
          type == resultType && llvm::any_of(op->getUses(), [](OpOperand &use) {
            auto exit = dyn_cast<func::ReturnOp>(use.getOwner());
            return exit &&
                   !Port::result(exit.getParentOp(), use.getOperandNumber())
                        .getInto();
          });
      return isResult ? 0
                      : getVolume(draft.output) *
                            static_cast<double>(getElementBytes(type));
    };
    return {getBytes(getAccumulatorType(resultType)), getBytes(resultType),
            static_cast<double>(minSlices)};
  }

  /// From here on, extents are those of one slice.
  void applyCuts(ArrayRef<Label> labels, const SlicedOrder &order) {
    for (auto [label, count] : llvm::zip_equal(labels, order.parts)) {
      if (count == 1)
        continue;
      auto parts = static_cast<int64_t>(count);
      cuts[label] = slices;
      extents[label].value /= parts;
      slices *= parts;
    }
    for (Node &node : nodes)
      node.dependsOnSlice = llvm::any_of(
          node.factor.term, [&](Label label) { return cuts.contains(label); });
    totalType = order.cutsSum ? getAccumulatorType(resultType) : resultType;
  }

  void report(const order::Path &path) const {
    if (!observer.found)
      return;
    std::vector<Label> labels;
    order::Network network = getNetwork(labels, /*sharedOnly=*/false);
    order::Options options;
    options.steps = 0;
    order::Error error;
    std::optional<order::Order> order =
        order::followPath(network, path, options, error);
    if (!order)
      return;
    order->slices = slices;
    order->cost *= slices;
    order::Names names;
    for (auto [place, label] : llvm::enumerate(labels)) {
      names.labels.push_back(formatTerm(label));
      if (cuts.contains(label))
        order->sliced.push_back(place);
    }
    auto function = op->getParentOfType<func::FuncOp>();
    for (auto [number, factor] : llvm::enumerate(draft.factors)) {
      auto argument = dyn_cast<BlockArgument>(factor.value);
      StringRef name =
          argument && argument.getOwner() == &function.front()
              ? Port::argument(function, argument.getArgNumber()).getName()
              : "";
      names.inputs.push_back(name.empty() ? std::to_string(number)
                                          : name.str());
    }
    observer.found(function.getName(), network, *order, names);
  }

  LogicalResult addSearchedSteps(order::Options options, int64_t minSlices,
                                 bool wantsOptimal) {
    std::vector<Label> labels;
    order::Network network = getNetwork(labels, /*sharedOnly=*/true);
    adaptToElementType(options);
    options.unsliceable = findRunTimeLabels(labels);
    order::Path path;
    for (const auto &step : op.getPathSteps())
      path.emplace_back(step.begin(), step.end());
    order::Error error;
    std::optional<SlicedOrder> found = findSlicedOrder(
        network, path, options, getSlicingOptions(minSlices), error);
    if (!found)
      return emitError(op.getLoc(), error.message);
    if (found->bytes > spareBytes && !observer.checksLimit)
      return emitError(op.getLoc())
             << "the leanest order found needs a memory limit of "
             << llvm::formatv("{0:F0}", found->bytes).str() << " bytes";
    spareBytes -= found->bytes;
    applyCuts(labels, *found);
    report(found->path);
    if (wantsOptimal && path.empty() && !found->optimal)
      emitRemark(op.getLoc())
          << "the order of " << nodes.size()
          << " operands is the best found, and is not proved optimal";

    // The node of each tensor of the order. A step of one operand has nothing
    // left to sum, so it stands for that operand.
    auto tensors = llvm::to_vector(llvm::seq<unsigned>(nodes.size()));
    for (const order::Step &step : found->steps) {
      // A sum that each slice takes one term of needs no axis.
      Term output;
      for (order::Label number : step.labels)
        if (Label label = labels[number];
            !cuts.contains(label) || extents.at(label).value != 1 ||
            llvm::is_contained(draft.output, label))
          output.push_back(label);
      unsigned left = tensors[step.operands.front()];
      tensors.push_back(step.operands.size() == 1
                            ? left
                            : addStep(left, tensors[step.operands[1]], output));
    }
    return success();
  }

  /// Creates the step that computes `node`, and sets its value.
  LogicalResult emitStep(OpBuilder &builder, Node &node) {
    Draft step{{}, node.factor.term, draft.precision};
    SmallVector<Type, 2> types;
    for (unsigned input : node.inputs) {
      step.factors.push_back(nodes[input].factor);
      types.push_back(getElementTypeOrSelf(nodes[input].factor.value));
    }
    TensorShape shape;
    for (Label label : step.output)
      shape.push_back(extents.at(label).value);
    if (llvm::Error error = checkShape(shape, "an intermediate of this order"))
      return emitError(op.getLoc(), llvm::toString(std::move(error)));

    Type element = node.isNarrow ? resultType : getAccumulatorType(resultType);
    if (llvm::none_of(types, llvm::IsaPred<ComplexType>))
      element = getRealType(element);
    RankedTensorType type =
        &node == &nodes.back()
            ? getPartType(op.getType().clone(totalType), draft.output)
            : RankedTensorType::get(shape, element);
    element = type.getElementType();
    // A step that reads an f32 intermediate cannot itself make a half.
    bool needsCast = llvm::any_of(
        types, [&](Type input) { return !canConvertSafely(input, element); });
    Value value =
        step.create(builder, op.getLoc(),
                    needsCast ? type.clone(getAccumulatorType(element)) : type);
    node.factor.value =
        needsCast ? CastOp::create(builder, op.getLoc(), type, value) : value;
    return success();
  }

  RankedTensorType getPartType(Type whole, ArrayRef<Label> term) const {
    auto type = cast<RankedTensorType>(whole);
    TensorShape shape(type.getShape());
    for (auto [extent, label] : llvm::zip_equal(shape, term))
      if (cuts.contains(label))
        extent = extents.at(label).value;
    return type.clone(shape);
  }

  SmallVector<int64_t> getPeriods(ArrayRef<Label> term) const {
    return llvm::map_to_vector(term,
                               [&](Label label) { return cuts.lookup(label); });
  }

  /// Creates the steps that no slice changes, or else the others.
  LogicalResult emitSteps(OpBuilder &builder, bool inLoop) {
    for (Node &node : nodes) {
      Factor &factor = node.factor;
      if (node.dependsOnSlice != inLoop)
        continue;
      if (node.inputs.empty() && inLoop)
        factor.value =
            SliceOp::create(builder, op.getLoc(),
                            getPartType(factor.value.getType(), factor.term),
                            factor.value, getPeriods(factor.term));
      if (!node.inputs.empty() && failed(emitStep(builder, node)))
        return failure();
    }
    return success();
  }

  LogicalResult emit() {
    OpBuilder builder(op);
    if (failed(emitSteps(builder, /*inLoop=*/false)) ||
        failed(emitSteps(builder, /*inLoop=*/true)))
      return failure();
    Value result = nodes.back().factor.value;
    if (slices > 1)
      result = SumSlicesOp::create(builder, op.getLoc(),
                                   op.getType().clone(totalType), result,
                                   slices, getPeriods(draft.output));
    if (totalType != resultType)
      result = CastOp::create(builder, op.getLoc(), op.getType(), result);
    copyStorageAttributes(op, result.getDefiningOp());
    op.replaceAllUsesWith(result);
    op.erase();
    return success();
  }

  ContractOp op;
  const ExtentAnalysis &analysis;
  const OrderObserver &observer;
  Draft draft;
  DenseMap<Label, Extent> extents;
  Type resultType;
  /// What the last step yields, and the slices are summed in.
  Type totalType = resultType;
  /// The period of each label that is cut, as on `einsum.slice`.
  DenseMap<Label, int64_t> cuts;
  int64_t slices = 1;
  /// How many of the operands and the output have each label.
  DenseMap<Label, unsigned> uses;
  /// The operands, then the steps in order of execution.
  std::vector<Node> nodes;
  /// What the memory limit leaves for sums that the search does not see.
  double spareBytes = std::numeric_limits<double>::infinity();
};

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
                        : Splitter(op, analysis, observer)
                              .estimateNeed(getSearchOptions());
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
      if (failed(
              Splitter(op, *analysis, observer)
                  .split(std::move(options), minSlices, effort == "optimal")))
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
