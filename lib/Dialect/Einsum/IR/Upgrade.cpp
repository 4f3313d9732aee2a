// Reads the slices of format version 1, which had marker ops in place of a
// loop.

#include "einsum/Dialect/Einsum/IR/ExtentAnalysis.h"
#include "einsum/Dialect/Einsum/IR/SliceLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace einsum;

/// Returns the ops that depend on the slice, in order, or reports one that
/// `sum`, which may be null, does not end.
static FailureOr<SetVector<Operation *>>
findLoopBody(ArrayRef<SliceOp> slices, SumSlicesOp sum, Block &entry) {
  DenseSet<Operation *> reached;
  for (SliceOp slice : slices) {
    SmallVector<Operation *> stack{slice};
    while (!stack.empty()) {
      Operation *op = entry.findAncestorOpInBlock(*stack.pop_back_val());
      if (!op || !sum || slice->getBlock() != &entry ||
          sum->isBeforeInBlock(op))
        return slice.emitError("a value that depends on the slice must end in "
                               "the function's one einsum.sum_slices");
      if (op != sum && reached.insert(op).second)
        llvm::append_range(stack, op->getUsers());
    }
  }
  SetVector<Operation *> body;
  for (Operation &op : entry)
    if (reached.contains(&op))
      body.insert(&op);
  return body;
}

/// Slice `number` takes part `(number / period) % parts` of each axis.
static Window createWindow(OpBuilder &b, Location loc, Value number,
                           Value whole, Value part, ArrayRef<int64_t> periods,
                           const ExtentAnalysis &analysis) {
  Window window(b, analysis.createSizes(b, loc, part));
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, loc, value);
  };
  for (auto [axis, period] : llvm::enumerate(periods)) {
    int64_t length = analysis.getExtent(part, axis).value;
    int64_t extent = analysis.getExtent(whole, axis).value;
    if (length == extent)
      continue;
    Value place = arith::DivUIOp::create(b, loc, number, constant(period));
    place = arith::RemUIOp::create(b, loc, place, constant(extent / length));
    window.offsets[axis] =
        arith::MulIOp::create(b, loc, place, constant(length)).getResult();
  }
  return window;
}

static LogicalResult upgrade(FunctionOpInterface function) {
  SmallVector<SliceOp> slices;
  SmallVector<SumSlicesOp> sums;
  function.walk([&](SliceOp op) { slices.push_back(op); });
  function.walk([&](SumSlicesOp op) { sums.push_back(op); });
  if (slices.empty() && sums.empty())
    return success();
  SumSlicesOp sum = sums.empty() ? nullptr : sums.back();
  if (sum && (sums.size() > 1 || sum->getBlock() != &function.front()))
    return sum.emitOpError(
        "must be the only one, and directly in its function");
  FailureOr<SetVector<Operation *>> body =
      findLoopBody(slices, sum, function.front());
  if (failed(body))
    return failure();
  FailureOr<ExtentAnalysis> analysis = ExtentAnalysis::run(function);
  if (failed(analysis))
    return failure();

  function.getContext()
      ->loadDialect<arith::ArithDialect, complex::ComplexDialect,
                    linalg::LinalgDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  OpBuilder b(sum);
  Location loc = sum.getLoc();
  SliceNestBuilder nest(b, loc, analysis->createSizes(b, loc, sum),
                        sum.getType().getElementType(),
                        Cut{sum.getCountAttr().getInt(), 1});
  Value number = nest.getOffset(0);
  Window target = createWindow(b, loc, number, sum, sum.getPart(),
                               sum.getPeriods(), *analysis);
  // The analysis knows the old values, so they stay in use until the end.
  SmallVector<std::pair<Operation *, Value>> replacements;
  for (Operation *op : *body) {
    auto slice = dyn_cast<SliceOp>(op);
    if (!slice) {
      op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
      continue;
    }
    Window window = createWindow(b, op->getLoc(), number, slice.getWhole(),
                                 slice, slice.getPeriods(), *analysis);
    Value part = nest.extract(slice.getWhole(), window);
    part.setLoc(op->getLoc());
    replacements.emplace_back(op, part);
  }
  Value total = nest.finish(sum.getPart(), target, /*overlaps=*/true);
  copyStorageAttributes(sum, total.getDefiningOp());
  replacements.emplace_back(sum, total);
  for (auto [op, value] : replacements) {
    op->getResult(0).replaceAllUsesWith(value);
    op->erase();
  }
  if (auto module = function->getParentOfType<ModuleOp>())
    module->setAttr(kVersionAttrName, b.getI64IntegerAttr(kModuleVersion));
  return success();
}

LogicalResult einsum::upgradeSlices(Operation *root) {
  WalkResult result =
      root->walk([](FunctionOpInterface function) -> WalkResult {
        return upgrade(function);
      });
  return failure(result.wasInterrupted());
}
