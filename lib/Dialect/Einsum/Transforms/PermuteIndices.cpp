#include "Draft.h"
#include "IndexOrder.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>
#include <numeric>

namespace einsum {
#define GEN_PASS_DEF_EINSUMPERMUTEINDICES
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// From this many multiply-adds per element moved, a step wants matrix tiles.
static constexpr double kMatrixIntensity = 2;
/// A peer of this relative size whose batch index is fastest makes the step
/// stream along the batch.
static constexpr double kDominantSize = 0.25;
/// A transposition moves its tensor twice more and takes a launch. It pays from
/// this intensity, on a tensor of this size.
static constexpr double kTransposeIntensity = 8;
/// A few wide elements fill a sector, so a tile can span the batch and still
/// reuse what it loads. They need this intensity for each of their bytes.
static constexpr double kWideTransposeIntensity = 8;
static constexpr double kTransposeBytes = 1 << 20;
/// Tensor cores outrun narrow elements that cannot be copied in whole words, in
/// whole vectors, or along one summed index for both operands. A copy that
/// mends this pays from these numbers of multiply-adds for each of its
/// elements.
static constexpr double kUsesToAlignWords = 256;
static constexpr double kUsesToAlignVectors = 1024;
static constexpr double kUsesToMatchSums = 3072;
/// How much a copy cares to keep the order of its source.
static constexpr double kCopyWeight = 0.1;
/// Readers past this many do not influence a layout, and element-wise ops past
/// this many hide one. Both keep the pass linear.
static constexpr unsigned kMaxReaders = 4;
static constexpr unsigned kMaxElementwiseChain = 16;

using Strides = std::optional<ArrayRef<int64_t>>;

/// Whether the result of `op` has the axes of its operands, in their order.
static bool keepsAxes(Operation *op) {
  return op && op->getNumResults() == 1 &&
         (isa<CastOp, ScaleOp, SliceOp, SumSlicesOp>(op) ||
          op->hasTrait<OpTrait::Elementwise>());
}

/// The strides of the memory that a step reads for `value`.
static Strides getLoadStrides(Value value) {
  for (unsigned i = 0; i < kMaxElementwiseChain; ++i) {
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      Block *block = argument.getOwner();
      auto function = dyn_cast<func::FuncOp>(block->getParentOp());
      if (!function || !block->isEntryBlock())
        break;
      return Port::argument(function, argument.getArgNumber()).getStrides();
    }
    Operation *producer = value.getDefiningOp();
    if (hasStorageAttributes(producer) || !keepsAxes(producer))
      return getResultStrides(producer);
    auto source = llvm::find_if(producer->getOperands(), [](Value operand) {
      return isa<RankedTensorType>(operand.getType());
    });
    if (source == producer->operand_end())
      break;
    value = *source;
  }
  return std::nullopt;
}

/// The strides of the memory that `value` ends up in.
static Strides getStoreStrides(Value value) {
  for (unsigned i = 0; i < kMaxElementwiseChain; ++i) {
    if (hasStorageAttributes(value.getDefiningOp()) || !value.hasOneUse())
      return getResultStrides(value.getDefiningOp());
    OpOperand &use = *value.use_begin();
    if (auto exit = dyn_cast<func::ReturnOp>(use.getOwner()))
      return Port::result(exit.getParentOp(), use.getOperandNumber())
          .getStrides();
    if (!keepsAxes(use.getOwner()))
      break;
    value = use.getOwner()->getResult(0);
  }
  return std::nullopt;
}

/// Returns the op that stores the result of `op`: a narrowing cast, or itself.
static Operation *getStoringOp(ContractOp op) {
  if (op->hasOneUse() && isa<CastOp>(*op->user_begin()) &&
      !hasStorageAttributes(op))
    return *op->user_begin();
  return op;
}

/// Whether nothing but pairwise steps sees the layout of the result of `op`.
static bool hasFreeLayout(ContractOp op) {
  Operation *storing = getStoringOp(op);
  return op.getNumOperands() <= 2 && !getResultStrides(storing) &&
         !storing->use_empty() &&
         llvm::all_of(storing->getUsers(), [](Operation *user) {
           return isa<ContractOp>(user) && user->getNumOperands() <= 2;
         });
}

template <typename List>
static List permute(const List &list, ArrayRef<unsigned> fastestFirst) {
  List permuted;
  for (unsigned axis : llvm::reverse(fastestFirst))
    permuted.push_back(list[axis]);
  return permuted;
}

namespace {
/// A contraction of one or two operands, and the layouts of its tensors.
class Step {
public:
  Step(ContractOp op, const ExtentAnalysis &analysis)
      : op(op), draft(Draft::read(op)) {
    for (auto [label, extent] : draft.getExtents(analysis))
      extents[label] = analysis.getTypical(extent);
  }

  /// Tensors are numbered as the operands, then the result.
  unsigned getResultNumber() const { return draft.factors.size(); }

  const Term &getTerm(unsigned tensor) const {
    return tensor == getResultNumber() ? draft.output
                                       : draft.factors[tensor].term;
  }

  TensorShape getTypicalShape(unsigned tensor) const {
    TensorShape shape;
    for (Label label : getTerm(tensor))
      shape.push_back(extents.at(label));
    return shape;
  }

  double getElements(unsigned tensor) const {
    double elements = 1;
    for (auto [label, extent] : extents)
      if (llvm::is_contained(getTerm(tensor), label))
        elements *= static_cast<double>(extent);
    return elements;
  }

  double getVolume() const {
    double volume = 1;
    for (auto [label, extent] : extents)
      volume *= static_cast<double>(extent);
    return volume;
  }

  /// The multiply-adds per element moved.
  double getIntensity() const {
    double moved = 0;
    for (unsigned tensor = 0; tensor <= getResultNumber(); ++tensor)
      moved += getElements(tensor);
    return getVolume() / std::max(moved, 1.0);
  }

  /// The labels that step through a tensor's memory, the fastest first.
  Term getMemoryOrder(unsigned tensor) {
    const Term &term = getTerm(tensor);
    Strides strides = tensor == getResultNumber()
                          ? getStoreStrides(op)
                          : getLoadStrides(op.getOperand(tensor));
    // A run-time stride is taken to be larger than any static one.
    auto getStride = [&](unsigned axis) -> int64_t {
      if (!strides || ShapedType::isDynamic((*strides)[axis]))
        return std::numeric_limits<int64_t>::max();
      return std::abs((*strides)[axis]);
    };
    auto axes = llvm::to_vector(llvm::seq<unsigned>(term.size()));
    llvm::sort(axes, [&](unsigned a, unsigned b) {
      return std::pair(getStride(b), a) < std::pair(getStride(a), b);
    });
    Term order;
    for (unsigned axis : axes)
      if (getStride(axis) != 0 && extents.at(term[axis]) != 1 &&
          !llvm::is_contained(order, term[axis]))
        order.push_back(term[axis]);
    std::ranges::reverse(order);
    return order;
  }

  bool hasDiagonal(unsigned tensor) const {
    return llvm::any_of(getTerm(tensor), [&](Label label) {
      return extents.at(label) != 1 && llvm::count(getTerm(tensor), label) > 1;
    });
  }

  bool hasBatchFastest(unsigned tensor) {
    Term order = getMemoryOrder(tensor);
    return !order.empty() &&
           llvm::all_of(llvm::seq(getResultNumber() + 1), [&](unsigned other) {
             return llvm::is_contained(getTerm(other), order.front());
           });
  }

  /// What divides the distances between an operand's rows, in elements. It is 0
  /// if there is one row, or if only run time can tell.
  int64_t getRowAlignment(unsigned operand) {
    Value value = op.getOperand(operand);
    ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
    Strides strides = getLoadStrides(value);
    if (ShapedType::isDynamicShape(shape) ||
        (strides && ShapedType::isDynamicShape(*strides)))
      return 0;
    int64_t divisor = 0, dense = 1;
    bool hasRows = false;
    for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
      int64_t stride = strides ? (*strides)[axis] : dense;
      dense *= shape[axis];
      if (shape[axis] > 1 && (stride != 1 || std::exchange(hasRows, true)))
        divisor = std::gcd(divisor, stride);
    }
    return hasRows ? divisor : 1;
  }

  /// Whether tensor cores would wait for `operand` longer than a copy takes.
  bool starvesTensorCores(unsigned operand) {
    Type element = getElementTypeOrSelf(op.getOperand(operand));
    int64_t bytes = getElementBytes(element);
    if (bytes != (isa<FloatType>(element) ? 2 : 1) || element.isInteger(1))
      return false;
    double uses = getVolume() / std::max(getElements(operand), 1.0);
    int64_t alignment = getRowAlignment(operand) * bytes;
    if (uses >= kUsesToAlignWords && alignment % 4 != 0)
      return true;
    if (uses >= kUsesToAlignVectors && alignment % 16 != 0)
      return true;
    Term own = getMemoryOrder(operand), other = getMemoryOrder(1 - operand);
    auto startsWithSum = [&](const Term &order) {
      return !order.empty() && !llvm::is_contained(draft.output, order.front());
    };
    return uses >= kUsesToMatchSums && startsWithSum(own) &&
           startsWithSum(other) && own.front() != other.front() &&
           std::pair(getElements(operand), operand) <
               std::pair(getElements(1 - operand), 1 - operand);
  }

  /// Describes how this step touches one of its tensors.
  StepAccess getAccess(unsigned tensor, const DenseSet<Value> &undecided) {
    const Term &term = getTerm(tensor);
    StepAccess access{.isMatrixProduct = getIntensity() >= kMatrixIntensity};
    for (unsigned other = 0; other <= getResultNumber(); ++other) {
      if (other == tensor)
        continue;
      Peer &peer = access.peers.emplace_back();
      for (auto [axis, label] : llvm::enumerate(term))
        if (llvm::is_contained(getTerm(other), label))
          peer.sharedAxes |= uint64_t{1} << axis;
      peer.relativeSize =
          getElements(other) / std::max(getElements(tensor), 1.0);
      if (other != getResultNumber() &&
          undecided.contains(op.getOperand(other)))
        continue;
      if (peer.relativeSize >= kDominantSize && hasBatchFastest(other))
        access.isMatrixProduct = false;
      Term order = getMemoryOrder(other);
      for (Label label : order)
        if (const Label *found = llvm::find(term, label); found != term.end())
          peer.order.push_back(found - term.begin());
      peer.isFastest =
          !order.empty() && llvm::is_contained(term, order.front());
    }
    return access;
  }

private:
  ContractOp op;
  Draft draft;
  /// The typical extents. Their order is fixed, and so is rounding.
  std::map<Label, int64_t> extents;
};
} // namespace

//===----------------------------------------------------------------------===//
// Explicit transpositions
//===----------------------------------------------------------------------===//

/// Returns a copy of `value`, whose layout is then chosen like any other.
static ContractOp createCopy(OpBuilder &builder, Location location,
                             Value value) {
  Term term;
  for (unsigned axis : llvm::seq(cast<ShapedType>(value.getType()).getRank()))
    term.push_back(getNthLabel(axis));
  return Draft{{{value, term}}, term}.create(builder, location,
                                             value.getType());
}

/// Returns the operands and results that are worth transposing.
static SmallVector<std::pair<ContractOp, unsigned>>
findTranspositions(func::FuncOp function, const ExtentAnalysis &analysis,
                   const DenseSet<Value> &free) {
  SmallVector<std::pair<ContractOp, unsigned>> tensors;
  for (ContractOp op : getContractions(function)) {
    if (op.getNumOperands() != 2)
      continue;
    Step step(op, analysis);
    if (step.getIntensity() < kTransposeIntensity)
      continue;
    Value values[] = {op.getOperand(0), op.getOperand(1),
                      getStoringOp(op)->getResult(0)};
    for (auto [tensor, value] : llvm::enumerate(values)) {
      auto type = cast<RankedTensorType>(value.getType());
      double bytes =
          step.getElements(tensor) *
          static_cast<double>(getElementBytes(type.getElementType()));
      if (int64_t width = getElementBytes(type.getElementType());
          width >= 4 && step.getIntensity() < kWideTransposeIntensity *
                                                  static_cast<double>(width))
        continue;
      // A copy of a diagonal would move the whole tensor.
      if (!free.contains(value) && bytes >= kTransposeBytes &&
          !step.hasDiagonal(tensor) &&
          (step.hasBatchFastest(tensor) || (tensor < step.getResultNumber() &&
                                            step.starvesTensorCores(tensor))))
        tensors.emplace_back(op, tensor);
    }
  }
  return tensors;
}

/// `copies` holds those made so far of operands, which later steps reuse.
static void
insertCopy(ContractOp op, unsigned tensor,
           DenseMap<std::pair<Block *, Value>, ContractOp> &copies) {
  OpBuilder builder(op);
  if (tensor < op.getNumOperands()) {
    ContractOp &copy = copies[{op->getBlock(), op.getOperand(tensor)}];
    if (!copy)
      copy = createCopy(builder, op.getLoc(), op.getOperand(tensor));
    copy->setAttr(kMaterializeAttrName, builder.getUnitAttr());
    op.setOperand(tensor, copy);
    return;
  }
  Operation *storing = getStoringOp(op);
  builder.setInsertionPointAfter(storing);
  ContractOp copy = createCopy(builder, op.getLoc(), storing->getResult(0));
  storing->getResult(0).replaceAllUsesExcept(copy, copy);
  copyStorageAttributes(storing, copy);
  storing->removeAttr(kStridesAttrName);
  storing->setAttr(kMaterializeAttrName, builder.getUnitAttr());
}

//===----------------------------------------------------------------------===//
// Layouts of intermediates
//===----------------------------------------------------------------------===//

/// Returns the strides of `type` with its last `rowAxes` axes padded, or null
/// if they need no padding or cannot have any.
static Attribute getPaddedStrides(RankedTensorType type, unsigned rowAxes) {
  ArrayRef<int64_t> shape = type.getShape();
  auto isUnit = [](int64_t extent) { return extent == 1; };
  if (rowAxes == 0 || llvm::all_of(shape.drop_back(rowAxes), isUnit) ||
      llvm::is_contained(shape, 0) ||
      ShapedType::isDynamicShape(shape.drop_front()))
    return {};
  int64_t length = ShapedType::getNumElements(shape.take_back(rowAxes));
  int64_t padded =
      getPaddedLength(length, getElementBytes(type.getElementType()));
  TensorShape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    strides[axis] = stride =
        axis + rowAxes + 1 == shape.size() ? padded : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  if (padded == length || stride > kMaxElements / 2)
    return {};
  return StridedLayoutAttr::get(type.getContext(), 0, strides);
}

/// Reorders the axes of the result of `op`, and the terms that name them.
static void permuteResult(ContractOp op, ArrayRef<unsigned> order) {
  Operation *storing = getStoringOp(op);
  // Drafts are read while the types still match the subscripts.
  llvm::MapVector<Operation *, Draft> drafts;
  Draft &writer = drafts[op] = Draft::read(op);
  writer.output = permute(writer.output, order);
  for (OpOperand &use : storing->getUses()) {
    auto [entry, isNew] = drafts.try_emplace(use.getOwner());
    if (isNew)
      entry->second = Draft::read(cast<ContractOp>(use.getOwner()));
    Term &term = entry->second.factors[use.getOperandNumber()].term;
    term = permute(term, order);
  }
  for (auto &[step, draft] : drafts)
    draft.update(cast<ContractOp>(step));
  TensorShape shape = permute(TensorShape(op.getType().getShape()), order);
  for (Value value : {Value(op), Value(storing->getResult(0))})
    value.setType(RankedTensorType::get(shape, getElementTypeOrSelf(value)));
}

static DenseSet<Value> findFreeLayouts(func::FuncOp function) {
  DenseSet<Value> free;
  for (ContractOp op : getContractions(function))
    if (hasFreeLayout(op))
      free.insert(getStoringOp(op)->getResult(0));
  return free;
}

namespace {
struct PermuteIndicesPass
    : einsum::impl::EinsumPermuteIndicesBase<PermuteIndicesPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<ExtentAnalysis> analysis = ExtentAnalysis::runAndRecord(function);
    if (succeeded(analysis) && transpose) {
      DenseMap<std::pair<Block *, Value>, ContractOp> copies;
      for (auto [op, tensor] :
           findTranspositions(function, *analysis, findFreeLayouts(function)))
        insertCopy(op, tensor, copies);
      analysis = ExtentAnalysis::run(function);
    }
    if (failed(analysis))
      return signalPassFailure();

    // The results' layouts are given, so decide backwards from them.
    DenseSet<Value> undecided = findFreeLayouts(function);
    SmallVector<ContractOp> contractions = getContractions(function);
    for (ContractOp op : llvm::reverse(contractions))
      if (undecided.contains(getStoringOp(op)->getResult(0)))
        layOut(op, *analysis, undecided);
  }

  void layOut(ContractOp op, ExtentAnalysis &analysis,
              DenseSet<Value> &undecided) {
    Operation *storing = getStoringOp(op);
    Value value = storing->getResult(0);
    SmallVector<StepAccess> readers;
    for (OpOperand &use : value.getUses())
      if (readers.size() < kMaxReaders)
        readers.push_back(Step(cast<ContractOp>(use.getOwner()), analysis)
                              .getAccess(use.getOperandNumber(), undecided));
    Step writer(op, analysis);
    StepAccess writing = writer.getAccess(writer.getResultNumber(), undecided);
    // A copy is there for its readers' sake.
    if (op.getNumOperands() == 1 && op->hasAttr(kMaterializeAttrName))
      writing.peers.front().relativeSize *= kCopyWeight;
    IndexOrder order = chooseIndexOrder(
        writer.getTypicalShape(writer.getResultNumber()),
        getElementBytes(getElementTypeOrSelf(value)), writing, readers);
    undecided.erase(value);

    permuteResult(op, order.axes);
    analysis.permuteAxes(value, llvm::to_vector(llvm::reverse(order.axes)));
    if (!pad)
      return;
    if (Attribute strides = getPaddedStrides(
            cast<RankedTensorType>(value.getType()), order.rowAxes))
      storing->setAttr(kStridesAttrName, strides);
  }
};
} // namespace
