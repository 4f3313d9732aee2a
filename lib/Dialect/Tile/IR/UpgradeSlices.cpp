// Turns the `tile.slice` ops of releases 0.1 and 0.2 into a loop.

#include "Verifiers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

/// The ops of `body` that run for each slice, in order: all that depends on a
/// slice, the launches between those, and the buffers that only they use.
static SmallVector<Operation *> findLoopBody(Block &body) {
  DenseSet<Operation *> inside;
  auto usersOf = [&](Operation &op) {
    return llvm::map_range(op.getUsers(), [&](Operation *user) {
      return body.findAncestorOpInBlock(*user);
    });
  };
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (isa<SliceOp, OffsetOp>(op) && op.use_empty())
      op.erase();
  SmallVector<Operation *> launches;
  for (Operation &op : body) {
    if (isa<SliceOp>(op))
      inside.insert(&op);
    if (inside.contains(&op))
      inside.insert_range(usersOf(op));
    if (op.getNumResults() == 0 && (inside.contains(&op) || !launches.empty()))
      launches.push_back(&op);
  }
  while (!launches.empty() && !inside.contains(launches.back()))
    launches.pop_back();
  inside.insert_range(launches);
  for (Operation &op : llvm::reverse(body))
    if (isa<ScratchOp, OffsetOp>(op) && !op.use_empty() &&
        llvm::all_of(usersOf(op),
                     [&](Operation *user) { return inside.contains(user); }))
      inside.insert(&op);
  return llvm::filter_to_vector(
      llvm::make_pointer_range(body),
      [&](Operation *op) { return inside.contains(op); });
}

static void replaceByOffset(SliceOp slice, scf::ForOp loop, int64_t count) {
  ImplicitLocOpBuilder before(slice.getLoc(), loop), b(slice.getLoc(), slice);
  SmallVector<Value> symbols(slice.getSymbols());
  Size elements = 0;
  for (auto [period, parts, step] : llvm::zip_equal(
           slice.getPeriods(), slice.getParts(), toSizes(slice.getSteps()))) {
    Value part = loop.getInductionVar();
    if (period > 1)
      part = arith::DivUIOp::create(
          b, part, arith::ConstantIndexOp::create(before, period));
    if ((count - 1) / period >= parts)
      part = arith::RemUIOp::create(
          b, part, arith::ConstantIndexOp::create(before, parts));
    elements = elements + Size::symbol(symbols.size()) * step;
    symbols.push_back(part);
  }
  slice.replaceAllUsesWith(
      OffsetOp::create(b, slice.getType(), slice.getWhole(), symbols,
                       toMap(elements, symbols.size(), b.getContext()))
          .getResult());
  slice.erase();
}

static LogicalResult buildLoop(Block &body, int64_t count) {
  SmallVector<Operation *> inside = findLoopBody(body);
  if (inside.empty())
    return success();
  if (inside.back() == &body.back())
    return inside.back()->emitOpError("cannot use a tile.slice");
  ImplicitLocOpBuilder b(inside.front()->getLoc(), inside.back());
  b.getContext()->loadDialect<arith::ArithDialect, scf::SCFDialect>();
  Value start = arith::ConstantIndexOp::create(b, 0);
  Value stop = arith::ConstantIndexOp::create(b, count);
  auto loop =
      scf::ForOp::create(b, start, stop, arith::ConstantIndexOp::create(b, 1));
  loop->setAttr(slicesAttrName, b.getUnitAttr());
  for (Operation *op : inside) {
    op->moveBefore(loop.getBody()->getTerminator());
    if (auto slice = dyn_cast<SliceOp>(op))
      replaceByOffset(slice, loop, count);
  }
  return success();
}

LogicalResult tile::upgradeSlices(Operation *root) {
  SmallVector<FunctionOpInterface> functions;
  WalkResult checked = root->walk([&](Operation *op) -> WalkResult {
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      functions.push_back(function);
    if (!isa<SliceOp>(op))
      return success();
    if (!isa<FunctionOpInterface>(op->getParentOp()) ||
        !op->getBlock()->isEntryBlock())
      return op->emitOpError("expects to be directly in a function");
    return verify(op);
  });
  if (checked.wasInterrupted())
    return failure();

  for (FunctionOpInterface function : functions) {
    Attribute stated = function->removeDiscardableAttr(slicesAttrName);
    if (stated)
      function->setAttr(sliceCountAttrName, stated);
    if (function->getNumRegions() != 1 || function.isExternal() ||
        function.front().getOps<SliceOp>().empty())
      continue;
    auto count = dyn_cast_if_present<IntegerAttr>(stated);
    bool isValid =
        count && count.getType().isSignlessInteger(64) && count.getInt() > 0;
    if (failed(buildLoop(function.front(), isValid ? count.getInt() : 1)))
      return failure();
  }
  return success();
}
