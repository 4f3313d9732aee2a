#include "Draft.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"
#include "einsum/Order/Order.h"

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
};

/// Splits one contraction.
class Splitter {
public:
  Splitter(ContractOp op, const ExtentAnalysis &analysis)
      : op(op), analysis(analysis), draft(Draft::read(op)),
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

  LogicalResult split(order::Options options, bool wantsOptimal) {
    // With an extent of 0 there is nothing to multiply, in any order.
    if (nodes.size() == 1 ||
        llvm::is_contained(llvm::make_second_range(extents), Extent{0})) {
      op.removePathAttr();
      return success();
    }
    if (options.memoryLimit)
      spareBytes = static_cast<double>(*options.memoryLimit);
    if (nodes.size() == 2)
      addStep(0, 1, draft.output);
    else if (failed(addSearchedSteps(std::move(options), wantsOptimal)))
      return failure();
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
    nodes.push_back({{{}, shared}, {node}});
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
    nodes.push_back({{{}, output}, {left, right}});
    return nodes.size() - 1;
  }

  /// Returns the network to search, and fills in the label of each index.
  order::Network getNetwork(std::vector<Label> &labels) const {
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
    for (unsigned node = 0; node < nodes.size(); ++node)
      network.inputs.push_back(number(getSharedLabels(node)));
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

  LogicalResult addSearchedSteps(order::Options options, bool wantsOptimal) {
    std::vector<Label> labels;
    order::Network network = getNetwork(labels);
    adaptToElementType(options);
    order::Path path;
    for (const auto &step : op.getPathSteps())
      path.emplace_back(step.begin(), step.end());
    order::Error error;
    std::optional<order::Order> found =
        path.empty() ? order::findOrder(network, options, error)
                     : order::followPath(network, path, options, error);
    if (!found)
      return emitError(op.getLoc(), error.message);
    if (options.memoryLimit)
      spareBytes -= found->workspaceBytes.toDouble();
    if (wantsOptimal && path.empty() && !found->optimal)
      emitRemark(op.getLoc())
          << "the order of " << nodes.size()
          << " operands is the best found, and is not proved optimal";

    // The node of each tensor of the order. A step of one operand has nothing
    // left to sum, so it stands for that operand.
    auto tensors = llvm::to_vector(llvm::seq<unsigned>(nodes.size()));
    for (const order::Step &step : found->steps) {
      Term output;
      for (order::Label number : step.labels)
        output.push_back(labels[number]);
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
    RankedTensorType type = &node == &nodes.back()
                                ? op.getType()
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

  LogicalResult emit() {
    OpBuilder builder(op);
    for (Node &node : llvm::drop_begin(nodes, draft.factors.size()))
      if (failed(emitStep(builder, node)))
        return failure();
    Value result = nodes.back().factor.value;
    copyStorageAttributes(op, result.getDefiningOp());
    op.replaceAllUsesWith(result);
    op.erase();
    return success();
  }

  ContractOp op;
  const ExtentAnalysis &analysis;
  Draft draft;
  DenseMap<Label, Extent> extents;
  Type resultType;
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
    options.allowSlicing = false;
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

  void runOnOperation() override {
    FailureOr<ExtentAnalysis> analysis =
        ExtentAnalysis::runAndRecord(getOperation());
    if (failed(analysis))
      return signalPassFailure();
    // Users go first, so that each op's operands are ones the analysis knows.
    SmallVector<ContractOp> contractions = getContractions(getOperation());
    for (ContractOp op : llvm::reverse(contractions))
      if (failed(Splitter(op, *analysis)
                     .split(getSearchOptions(), effort == "optimal")))
        return signalPassFailure();
    // A shared step lives longer than the search assumed.
    if (memoryLimit < 0)
      shareCommonSteps(getOperation());
  }
};
} // namespace
