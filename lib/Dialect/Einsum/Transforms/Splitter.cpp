#include "Splitter.h"

#include "Draft.h"
#include "Magnitudes.h"
#include "Slicing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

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

namespace {
/// A tensor of the contraction tree: an operand, or the result of a step.
struct Node {
  Factor factor;
  /// The nodes that the step reads. An operand has none.
  SmallVector<unsigned, 2> inputs;
  /// Whether the step is large enough to need tensor cores, and whether the
  /// step that reads its result is.
  bool isProduct = false, feedsProduct = false;
  /// Whether further scalars multiply the result, which is then in double
  /// precision so that only the whole product has to be in range.
  bool isWide = false;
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
    setScalarsAside();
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
        getNetwork(labels, /*forSearch=*/true), options, error);
    return found ? (hasLimit ? found->workspaceBytes : found->cost).toDouble()
                 : 0;
  }

  LogicalResult split(order::Options options, int64_t minSlices,
                      bool wantsOptimal) {
    // With an extent of 0 there is nothing to multiply, in any order.
    if (nodes.size() == 1 ||
        llvm::is_contained(llvm::make_second_range(extents), Extent{0})) {
      report();
      op.removePathAttr();
      return success();
    }
    if (options.memoryLimit)
      spareBytes = static_cast<double>(*options.memoryLimit);
    if (nodes.size() == 2 && (minSlices <= 1 || !options.allowSlicing)) {
      addStep(0, 1, draft.output);
    } else if (failed(addSearchedSteps(std::move(options), minSlices,
                                       wantsOptimal))) {
      return failure();
    }
    nodes.back().factor.term = draft.output;
    report();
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

  /// Whether the order is the compiler's to choose, and can change the range.
  bool guardsRange() const {
    return isa<FloatType>(getRealType(resultType)) &&
           draft.factors.size() > 2 && !ContractOp(op).getPathAttr();
  }

  /// Fills in `searched` and `scalarsOf`.
  void setScalarsAside() {
    SmallVector<bool> isScalar;
    bool isGuarded = guardsRange();
    for (unsigned node = 0; node < nodes.size(); ++node)
      isScalar.push_back(isGuarded &&
                         llvm::all_of(getSharedLabels(node), [&](Label label) {
                           return extents.at(label) == Extent{1};
                         }));
    for (auto [node, scaled] : llvm::enumerate(pairScalars(isScalar)))
      (node == scaled ? searched : scalarsOf[scaled]).push_back(node);
  }

  /// `term`, and the labels of extent 1 that `scalars` bring to it.
  Term addLabelsOf(ArrayRef<unsigned> scalars, Term term) const {
    for (unsigned scalar : scalars)
      llvm::append_range(term, getSharedLabels(scalar));
    return getDistinct(term);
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

  bool needsTensorCores(unsigned left, unsigned right,
                        const Term &output) const {
    double volume = getVolume(left, right);
    double moved = getVolume(nodes[left].factor.term) +
                   getVolume(nodes[right].factor.term) + getVolume(output);
    return volume >= kTensorCoreVolume &&
           volume >= kTensorCoreIntensity * moved;
  }

  unsigned addStep(unsigned left, unsigned right, const Term &output) {
    double volume = getVolume(left, right);
    left = sumPrivateLabels(left, volume);
    right = sumPrivateLabels(right, volume);
    bool isProduct = needsTensorCores(left, right, output);
    nodes[left].feedsProduct = nodes[right].feedsProduct = isProduct;
    nodes.push_back({.factor = {{}, output},
                     .inputs = {left, right},
                     .isProduct = isProduct,
                     .dependsOnSlice = nodes[left].dependsOnSlice ||
                                       nodes[right].dependsOnSlice});
    return nodes.size() - 1;
  }

  /// Multiplies `node` by each scalar of `operand` in turn.
  unsigned scale(unsigned node, unsigned operand) {
    SmallVector<unsigned> scalars = scalarsOf.lookup(operand);
    for (unsigned scalar : scalars) {
      node = addStep(node, scalar, addLabelsOf(scalar, getSharedLabels(node)));
      nodes[node].isWide = scalar != scalars.back();
    }
    return node;
  }

  /// Adds a step with its operands' scalars. A large step takes those of one
  /// operand after its sum, where they cost nothing. Operands of f16 can all
  /// wait, since their product is well within the range of f32.
  unsigned addScaledStep(unsigned left, unsigned right, Term output) {
    auto getSize = [&](unsigned node) {
      return getVolume(nodes[node].factor.term);
    };
    auto getRank = [&](unsigned node) {
      return std::pair(scalarsOf.contains(node), getSize(node));
    };
    SmallVector<unsigned, 2> late;
    if (needsTensorCores(left, right, output) ||
        std::max(getSize(left), getSize(right)) >= kLaunchVolume)
      late = {getRank(left) > getRank(right) ? left : right};
    if (resultType.isF16())
      late = {left, right};
    for (unsigned *node : {&left, &right})
      if (!llvm::is_contained(late, *node))
        *node = scale(*node, *node);
    llvm::erase_if(output, [&](Label label) {
      return !llvm::is_contained(nodes[left].factor.term, label) &&
             !llvm::is_contained(nodes[right].factor.term, label);
    });
    unsigned step = addStep(left, right, output);
    for (unsigned operand : late)
      step = scale(step, operand);
    return step;
  }

  /// Returns the network, and fills in the label of each index. The search
  /// needs neither the scalars nor the labels that one operand alone has.
  order::Network getNetwork(std::vector<Label> &labels, bool forSearch) const {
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
    if (forSearch)
      for (unsigned node : searched)
        network.inputs.push_back(
            number(addLabelsOf(scalarsOf.lookup(node), getSharedLabels(node))));
    else
      for (const Factor &factor : draft.factors)
        network.inputs.push_back(number(factor.term));
    network.output = number(draft.output);
    return network;
  }

  /// The type of an intermediate that tensor cores read. f16 has too little
  /// range for one, so they take it as tf32, which has the same digits and
  /// holds every f16 operand exactly.
  Type getFactorType() const {
    return resultType.isF16() ? getAccumulatorType(resultType) : resultType;
  }

  void adaptToElementType(order::Options &options) const {
    // Under a limit, count bf16 as the f32 that it may be stored in.
    options.itemSize = getElementBytes(
        options.memoryLimit ? getAccumulatorType(resultType) : getFactorType());
    if (resultType.isBF16())
      options.machine.flopsPerSecond *= kHalfSpeedup;
    if (resultType.isF16() || draft.precision == Precision::TF32)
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

  /// The steps so far, or else one step of all operands.
  order::Path getPath() const {
    auto live = llvm::to_vector(llvm::seq<unsigned>(draft.factors.size()));
    if (nodes.size() == live.size())
      return {{live.begin(), live.end()}};
    order::Path path;
    for (unsigned step = live.size(); step < nodes.size(); ++step) {
      ArrayRef<unsigned> inputs = nodes[step].inputs;
      if (inputs.size() == 1) {
        llvm::replace(live, inputs.front(), step);
        continue;
      }
      path.push_back({llvm::find(live, inputs[0]) - live.begin(),
                      llvm::find(live, inputs[1]) - live.begin()});
      llvm::erase_if(live, [&](unsigned node) {
        return llvm::is_contained(inputs, node);
      });
      live.push_back(step);
    }
    return path;
  }

  void report() const {
    if (!observer.found)
      return;
    std::vector<Label> labels;
    order::Network network = getNetwork(labels, /*forSearch=*/false);
    order::Options options;
    options.steps = 0;
    order::Error error;
    std::optional<order::Order> order =
        order::followPath(network, getPath(), options, error);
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
    order::Network network = getNetwork(labels, /*forSearch=*/true);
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
    if (std::optional<order::Path> written =
            guardsRange() ? findWrittenPath(network, found->path, options)
                          : std::nullopt) {
      std::optional<SlicedOrder> other = findSlicedOrder(
          network, *written, options, getSlicingOptions(minSlices), error);
      if (other && other->bytes <= std::max(spareBytes, found->bytes))
        found = std::move(other);
    }
    if (found->bytes > spareBytes && !observer.checksLimit)
      return emitError(op.getLoc())
             << "the leanest order found needs a memory limit of "
             << llvm::formatv("{0:F0}", found->bytes).str() << " bytes";
    spareBytes -= found->bytes;
    applyCuts(labels, *found);
    if (wantsOptimal && path.empty() && !found->optimal)
      emitRemark(op.getLoc())
          << "the order of " << nodes.size()
          << " operands is the best found, and is not proved optimal";

    // The node of each tensor of the order. A step of one operand has nothing
    // left to sum, so it stands for that operand.
    SmallVector<unsigned> tensors = searched;
    for (const order::Step &step : found->steps) {
      // A sum that each slice takes one term of needs no axis.
      Term output;
      for (order::Label number : step.labels)
        if (Label label = labels[number];
            !cuts.contains(label) || extents.at(label).value != 1 ||
            llvm::is_contained(draft.output, label))
          output.push_back(label);
      unsigned left = tensors[step.operands.front()];
      tensors.push_back(
          step.operands.size() == 1
              ? left
              : addScaledStep(left, tensors[step.operands[1]], output));
    }
    if (searched.size() == 1)
      scale(searched.front(), searched.front());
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

    Type element =
        node.feedsProduct ? getFactorType() : getAccumulatorType(resultType);
    if (node.isWide)
      element = ComplexType::get(builder.getF64Type());
    if (llvm::none_of(types, llvm::IsaPred<ComplexType>))
      element = getRealType(element);
    RankedTensorType type =
        &node == &nodes.back()
            ? getPartType(op.getType().clone(totalType), draft.output)
            : RankedTensorType::get(shape, element);
    element = type.getElementType();
    if (resultType.isF16() && node.isProduct &&
        llvm::any_of(types, llvm::IsaPred<Float32Type>))
      step.precision = Precision::TF32;
    // A step cannot itself make a narrower type than it reads.
    bool needsCast = llvm::any_of(
        types, [&](Type input) { return !canConvertSafely(input, element); });
    types.push_back(getAccumulatorType(element));
    Value value =
        step.create(builder, op.getLoc(),
                    needsCast ? type.clone(promoteTypes(types)) : type);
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
  /// The operands that the search orders, and the scalars that go with each.
  SmallVector<unsigned> searched;
  DenseMap<unsigned, SmallVector<unsigned>> scalarsOf;
  /// What the memory limit leaves for sums that the search does not see.
  double spareBytes = std::numeric_limits<double>::infinity();
};
} // namespace

double einsum::estimateNeed(ContractOp op, const ExtentAnalysis &analysis,
                            order::Options options) {
  return Splitter(op, analysis, OrderObserver())
      .estimateNeed(std::move(options));
}

LogicalResult einsum::splitContraction(ContractOp op,
                                       const ExtentAnalysis &analysis,
                                       const OrderObserver &observer,
                                       order::Options options,
                                       int64_t minSlices, bool wantsOptimal) {
  return Splitter(op, analysis, observer)
      .split(std::move(options), minSlices, wantsOptimal);
}
