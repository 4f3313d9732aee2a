#include "StepLayouts.h"
#include "StoredValues.h"
#include "einsum/Dialect/Einsum/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace einsum {
#define GEN_PASS_DEF_EINSUMPERMUTEINDICES
#include "einsum/Dialect/Einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

/// How much a copy cares to keep the order of its source.
static constexpr double kCopyWeight = 0.1;
/// Readers past this many do not influence a layout, which keeps the pass
/// linear.
static constexpr unsigned kMaxReaders = 4;
/// If the values exceed the memory limit anyway, a later pass slices them. Rows
/// may then grow by this share, which only makes the slices a little smaller.
static constexpr double kGrowthBeforeSlicing = 1.0 / 16;

template <typename List>
static List permute(const List &list, ArrayRef<unsigned> fastestFirst) {
  List permuted;
  for (unsigned axis : llvm::reverse(fastestFirst))
    permuted.push_back(list[axis]);
  return permuted;
}

/// Returns the strides of `value` with its last `rowAxes` axes padded, or null
/// if they need no padding, cannot have any, or would make its workspace grow
/// by more than the share `growth`.
static Attribute getPaddedStrides(Value value, unsigned rowAxes, double growth,
                                  const ExtentAnalysis &analysis) {
  auto type = cast<RankedTensorType>(value.getType());
  // A shorter last slice keeps the strides of a full one.
  TensorShape shape;
  for (unsigned axis = 0; axis < type.getRank(); ++axis) {
    Extent extent = analysis.getExtent(value, axis);
    if (axis > 0 && type.isDynamicDim(axis) &&
        (extent.isStatic() || !analysis.getSymbols()[extent.symbol].value))
      return {};
    shape.push_back(analysis.getTypical(extent));
  }
  auto isUnit = [](int64_t extent) { return extent == 1; };
  if (rowAxes == 0 ||
      llvm::all_of(type.getShape().drop_back(rowAxes), isUnit) ||
      llvm::is_contained(shape, 0))
    return {};
  double elements = 1;
  for (int64_t extent : shape)
    elements *= static_cast<double>(extent);
  if (elements > static_cast<double>(kMaxElements) / 4)
    return {};

  Type element = type.getElementType();
  int64_t length =
      ShapedType::getNumElements(ArrayRef(shape).take_back(rowAxes));
  int64_t padded = getPaddedLength(length, getElementBytes(element));
  TensorShape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis : llvm::reverse(llvm::seq(shape.size()))) {
    strides[axis] = stride =
        axis + rowAxes + 1 == shape.size() ? padded : stride;
    stride *= shape[axis];
  }
  if (padded == length ||
      getWorkspaceBytes(static_cast<double>(stride), element) >
          (1 + growth) * getWorkspaceBytes(elements, element))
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

namespace {
struct PermuteIndicesPass
    : einsum::impl::EinsumPermuteIndicesBase<PermuteIndicesPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<ExtentAnalysis> analysis = ExtentAnalysis::runAndRecord(function);
    if (succeeded(analysis) && transpose) {
      // Copies take half of what seems free, since more may have to be stored.
      std::optional<double> spareBytes;
      if (memoryLimit >= 0)
        spareBytes =
            std::max(0.0,
                     getLimit() -
                         StoredValues(function, *analysis).getPeakBytes()) /
            2;
      insertTranspositions(function, *analysis, spareBytes);
      analysis = ExtentAnalysis::run(function);
    }
    if (failed(analysis))
      return signalPassFailure();

    // If no value grows by more than this share, neither does their peak.
    double growth = 1;
    if (memoryLimit >= 0) {
      double peak = StoredValues(function, *analysis).getPeakBytes();
      growth = peak > getLimit() ? kGrowthBeforeSlicing
                                 : (getLimit() - peak) / std::max(peak, 1.0);
    }

    // The results' layouts are given, so decide backwards from them.
    DenseSet<Value> undecided = findFreeLayouts(function);
    SmallVector<ContractOp> contractions = getContractions(function);
    for (ContractOp op : llvm::reverse(contractions))
      if (undecided.contains(getStoringOp(op)->getResult(0)))
        layOut(op, *analysis, undecided, growth);
  }

  double getLimit() const { return static_cast<double>(memoryLimit); }

  void layOut(ContractOp op, ExtentAnalysis &analysis,
              DenseSet<Value> &undecided, double growth) {
    Operation *storing = getStoringOp(op);
    Value value = storing->getResult(0);
    SmallVector<StepAccess> readers;
    for (OpOperand &use : value.getUses())
      if (readers.size() < kMaxReaders)
        readers.push_back(
            StepLayouts(cast<ContractOp>(use.getOwner()), analysis)
                .getAccess(use.getOperandNumber(), undecided));
    StepLayouts writer(op, analysis);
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
    if (Attribute strides =
            getPaddedStrides(value, order.rowAxes, growth, analysis))
      storing->setAttr(kStridesAttrName, strides);
  }
};
} // namespace
