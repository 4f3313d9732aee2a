// The ops of a tiled kernel's body.

#include "Verifiers.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

static const Layout &layoutOf(Value value) {
  return cast<RegistersType>(value.getType()).getLayout();
}

static LogicalResult verifySameElements(Operation *op, Value lhs, Value rhs) {
  if (elementTypeOf(lhs) != elementTypeOf(rhs))
    return op->emitOpError("expects one element type on both sides");
  return success();
}

LogicalResult ViewOp::verify() {
  size_t modes = 0;
  for (int32_t rank : getRanks()) {
    if (rank < 0)
      return emitOpError("expects ranks that are not negative");
    modes += rank;
  }
  return success(succeeded(verifySameElements(*this, getBuffer(), getView())) &&
                 succeeded(verifySizes(*this, "extents", getExtents(),
                                       getSymbols(), modes)) &&
                 succeeded(verifySizes(*this, "strides", getStrides(),
                                       getSymbols(), modes)));
}

View ViewOp::describe() {
  View view;
  view.elementBytes = byteWidth(elementTypeOf(getBuffer()));
  view.alignBytes = alignmentOf(getBuffer());
  SmallVector<Size> extents = toSizes(getExtents()),
                    strides = toSizes(getStrides());
  unsigned next = 0;
  for (int32_t rank : getRanks()) {
    Modes &modes = view.axes.emplace_back();
    for (; rank > 0; --rank, ++next)
      modes.push_back({extents[next], strides[next]});
  }
  return view;
}

LogicalResult AllocOp::verify() {
  if (failed(verifyRange(*this, "stages", getStages(), 1, maxStages)))
    return failure();
  for (int tile : getShape())
    if (failed(verifyRange(*this, "lengths", tile, 1, maxTile)))
      return failure();
  if (getLayout() && ArrayRef(getLayout()->getValue().shape) != getShape())
    return emitOpError("expects a layout of its own shape");
  return success();
}

static LogicalResult verifyGlobalSide(Operation *op, Value view,
                                      ValueRange tiles, const Layout &layout) {
  auto source = view.getDefiningOp<ViewOp>();
  if (!source)
    return op->emitOpError("expects a view straight from tile.view");
  if (tiles.size() != source.getRanks().size() ||
      tiles.size() != layout.shape.size())
    return op->emitOpError("expects its view, tile numbers and layout to have "
                           "the same number of axes");
  return success();
}

static LogicalResult verifySharedSide(Operation *op, Value shared,
                                      const Layout &layout) {
  auto alloc = shared.getDefiningOp<AllocOp>();
  if (!alloc)
    return op->emitOpError("expects shared memory straight from tile.alloc");
  if (SharedLayoutAttr stated = alloc.getLayoutAttr();
      stated && !stated.getValue().strides.empty() &&
      layout.shape.size() == stated.getValue().shape.size()) {
    SharedLayout flat = stated.getValue().seenAs(layout.shape, 1);
    if (flat.check().empty() && flat.elements() == stated.getValue().elements())
      return success();
  }
  if (alloc.getShape() != ArrayRef(layout.shape))
    return op->emitOpError()
           << "expects a layout of shape " << printShape(alloc.getShape());
  return success();
}

LogicalResult LoadOp::verify() {
  if (failed(verifySameElements(*this, getView(), getResult())))
    return failure();
  return verifyGlobalSide(*this, getView(), getTiles(), layoutOf(getResult()));
}

LogicalResult StoreOp::verify() {
  if (failed(verifySameElements(*this, getView(), getValue())))
    return failure();
  return verifyGlobalSide(*this, getView(), getTiles(), layoutOf(getValue()));
}

LogicalResult CopyOp::verify() {
  const Layout &layout = getLayout().getValue();
  if (failed(verifySameElements(*this, getView(), getShared())) ||
      failed(verifyGlobalSide(*this, getView(), getTiles(), layout)))
    return failure();
  return verifySharedSide(*this, getShared(), layout);
}

LogicalResult WriteOp::verify() {
  if (failed(verifySameElements(*this, getShared(), getValue())))
    return failure();
  return verifySharedSide(*this, getShared(), layoutOf(getValue()));
}

LogicalResult ReadOp::verify() {
  if (failed(verifySameElements(*this, getShared(), getResult())))
    return failure();
  return verifySharedSide(*this, getShared(), layoutOf(getResult()));
}

LogicalResult MaskOp::verify() {
  size_t axes = layoutOf(getResult()).shape.size();
  if (!elementTypeOf(getResult()).isInteger(1) || getTiles().size() != axes)
    return emitOpError("expects an i1 result and a tile number for each axis");
  return verifySizes(*this, "extents", getExtents(), getSymbols(), axes);
}

LogicalResult PositionsOp::verify() {
  // C1.
  if (failed(verifyRange(*this, "an axis", getAxis(), 0,
                         std::ssize(layoutOf(getResult()).shape) - 1)))
    return failure();
  // C2.
  if (elementTypeOf(getResult()) != getTile().getType())
    return emitOpError("expects elements of its tile number's type");
  return success();
}

/// Checks that each thread of `whole` already holds its elements of `parts`.
static LogicalResult verifyBroadcasts(Operation *op, ValueRange parts,
                                      const Layout &whole) {
  for (Value value : parts) {
    const Layout &part = layoutOf(value);
    if (part.shape.size() != whole.shape.size() ||
        part.warps.size() != whole.warps.size() ||
        llvm::any_of(llvm::zip_equal(part.shape, whole.shape),
                     [](auto tiles) {
                       auto [own, full] = tiles;
                       return own != 1 && own != full;
                     }) ||
        llvm::any_of(part.registers,
                     [&](Bit bit) {
                       return !llvm::is_contained(whole.registers, bit);
                     }) ||
        llvm::any_of(llvm::zip_equal(part.threads(), whole.threads()),
                     [](auto bits) {
                       auto [own, full] = bits;
                       return own && own != full;
                     }))
      return op->emitOpError() << "cannot broadcast '" << part.str() << "' to '"
                               << whole.str() << "' within a thread";
  }
  return success();
}

static LogicalResult verifyResultsShareLayout(Operation *op) {
  if (op->getNumResults() == 0 ||
      !llvm::all_equal(llvm::map_range(op->getResults(), [](Value result) {
        return cast<RegistersType>(result.getType()).getLayoutAttr();
      })))
    return op->emitOpError("expects results of one layout");
  return success();
}

LogicalResult MapOp::verifyRegions() {
  if (failed(verifyResultsShareLayout(*this)) ||
      failed(verifyBroadcasts(*this, getInputs(), layoutOf(getResult(0)))))
    return failure();
  return verifyScalarRegion(*this, "body", getBody(),
                            elementTypesOf(getInputs()),
                            elementTypesOf(getResults()));
}

/// C1, C2 and C3, in that order.
LogicalResult ReduceOp::verifyRegions() {
  if (failed(verifyResultsShareLayout(*this)) ||
      failed(verifyBroadcasts(*this, getOperands(), getLayout().getValue())))
    return failure();
  return verifyScalarRegion(*this, "body", getBody(),
                            elementTypesOf(getOperands()),
                            elementTypesOf(getTotals()));
}

LogicalResult RelabelOp::verify() {
  if (layoutOf(getInput()).registerNumbers() !=
      layoutOf(getResult()).registerNumbers())
    return emitOpError("expects the same registers on both sides");
  return verifySameElements(*this, getInput(), getResult());
}

static LogicalResult verifyFragments(Operation *op,
                                     const Instruction &instruction,
                                     const Layout &lhs, const Layout &rhs,
                                     const Layout &total) {
  for (auto [layout, elements] :
       {std::pair{&lhs, instruction.m * instruction.k},
        {&rhs, instruction.n * instruction.k},
        {&total, instruction.m * instruction.n}})
    if (layout->registerCount() * warpSize < elements)
      return op->emitOpError("expects each tile to hold a whole fragment");
  return success();
}

LogicalResult MmaOp::verify() {
  const Instruction *instruction = findInstruction(getInstruction());
  if (!instruction || instruction->warpgroup)
    return emitOpError() << "knows no instruction '" << getInstruction() << "'";
  return verifyFragments(*this, *instruction, layoutOf(getLhs()),
                         layoutOf(getRhs()), layoutOf(getTotal()));
}

/// The limits of TMA's boxes, of the counts of an `mbarrier`, and of the
/// budgets that `setmaxnreg` gives.
constexpr int maxBoxRank = 5, maxBoxLength = 256;
constexpr int maxBarrierCount = (1 << 20) - 1;
constexpr int minRegisterBudget = 24, maxRegisterBudget = 256, registerUnit = 8;

LogicalResult SpecializeOp::verify() {
  if (failed(verifyRange(*this, "threads", getThreads(), warpgroupSize,
                         maxThreadsPerBlock - warpgroupSize)))
    return failure();
  if (getThreads() % warpgroupSize != 0)
    return emitOpError("expects whole warpgroups");
  for (int count : getRegisters())
    if (count < minRegisterBudget || count > maxRegisterBudget ||
        count % registerUnit != 0)
      return emitOpError() << "expects registers in multiples of "
                           << registerUnit << ", from " << minRegisterBudget
                           << " to " << maxRegisterBudget;
  return success();
}

LogicalResult RingOp::verify() {
  return success(
      succeeded(verifyRange(*this, "stages", getStages(), 1, maxStages)) &&
      succeeded(verifyRange(*this, "fills", getFills(), 1, maxBarrierCount)) &&
      succeeded(verifyRange(*this, "uses", getUses(), 1, maxBarrierCount)));
}

LogicalResult PublishOp::verify() {
  return verifyRange(*this, "bytes", getBytes().value_or(1), 1,
                     maxBarrierCount);
}

LogicalResult FetchOp::verify() {
  auto source = getView().getDefiningOp<ViewOp>();
  auto alloc = getShared().getDefiningOp<AllocOp>();
  if (!source || !alloc)
    return emitOpError("expects a view straight from tile.view, and shared "
                       "memory straight from tile.alloc");
  if (getTiles().size() != source.getRanks().size() ||
      getTiles().size() != alloc.getShape().size())
    return emitOpError("expects its view, tile numbers and shared memory to "
                       "have the same number of axes");
  return verifySameElements(*this, getView(), getShared());
}

LogicalResult TensorMapOp::verify() {
  size_t rank = getBox().size();
  if (failed(verifyRange(*this, "a rank", std::ssize(getBox()), 1, maxBoxRank)))
    return failure();
  for (int length : getBox())
    if (failed(verifyRange(*this, "box lengths", length, 1, maxBoxLength)))
      return failure();
  if (!llvm::is_contained({32U, 64U, 128U}, getLineBytes()))
    return emitOpError("expects lines of 32, 64 or 128 bytes");
  return success(succeeded(verifySizes(*this, "extents", getExtents(),
                                       getSymbols(), rank)) &&
                 succeeded(verifySizes(*this, "strides", getStrides(),
                                       getSymbols(), rank)));
}

FactorBits WgmmaOp::describe(bool isLhs) {
  const Layout &lhs = getLhsLayout().getValue(),
               &rhs = getRhsLayout().getValue();
  return describeFactor(isLhs ? lhs : rhs, isLhs ? rhs : lhs,
                        getType().getLayout(), isLhs,
                        byteWidth(elementTypeOf(getRhs())));
}

LogicalResult WgmmaOp::verify() {
  const Instruction *instruction = findInstruction(getInstruction());
  if (!instruction || !instruction->warpgroup ||
      byteWidth(instruction->type) != byteWidth(elementTypeOf(getRhs())))
    return emitOpError() << "knows no instruction '" << getInstruction()
                         << "' for " << elementTypeOf(getRhs());
  const Layout &lhs = getLhsLayout().getValue(),
               &rhs = getRhsLayout().getValue();
  if (failed(verifyFragments(*this, *instruction, lhs, rhs,
                             layoutOf(getTotal()))) ||
      failed(verifySameElements(*this, getLhs(), getRhs())) ||
      failed(verifySharedSide(*this, getRhs(), rhs)))
    return failure();
  if (lhs.warps.size() < warpgroupBits)
    return emitOpError("expects whole warpgroups");
  if (isa<SharedType>(getLhs().getType()))
    return verifySharedSide(*this, getLhs(), lhs);
  if (layoutOf(getLhs()) != lhs || getOverlap())
    return emitOpError(
        "expects registers in their stated layout, and no overlap");
  return success();
}
