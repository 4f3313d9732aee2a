// In torch-mlir's argmax, the position is that of the best term before the
// first NaN. A thread cannot know where another thread's NaN lies, so a first
// op finds that NaN, and a second searches only the terms before it.

#include "Search.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace einsum;

namespace {
class Splitter {
public:
  Splitter(const RunningValues &body, const Search &search)
      : body(body), search(search), op(body.getOp()), b(op.getLoc(), op),
        key(search.members.front()), init(op.getDpsInitOperand(key.result)) {}

  void run() {
    linalg::GenericOp before = searchBefore(findFirstNaN());
    // The key needs no position, so the original op still gives it.
    for (const Search::Member &payload : llvm::drop_begin(search.members))
      op->getResult(payload.result)
          .replaceAllUsesWith(before.getResult(payload.result));
  }

private:
  /// An op with the loops of `op`. Leaves the builder in its empty body.
  linalg::GenericOp createGeneric(ValueRange inputs, ValueRange outputs,
                                  ArrayRef<AffineMap> maps) {
    b.setInsertionPoint(op);
    auto generic = linalg::GenericOp::create(
        b, outputs.getTypes(), inputs, outputs, maps,
        op.getIteratorTypesArray(), [](OpBuilder &, Location, ValueRange) {});
    b.setInsertionPointToStart(generic.getBody());
    return generic;
  }

  Value buildPosition() {
    SmallVector<unsigned> loops;
    op.getReductionDims(loops);
    return arith::IndexCastOp::create(
        b, b.getI64Type(), linalg::IndexOp::create(b, loops.front()));
  }

  /// Copies the ops that depend on no running value.
  IRMapping copyTerms(ValueRange elements) {
    IRMapping copies;
    copies.map(op.getRegionInputArgs(), elements);
    for (Operation &scalar : op.getBlock()->without_terminator())
      if (llvm::all_of(scalar.getOperands(),
                       [&](Value operand) { return body.isTerm(operand); }))
        b.clone(scalar, copies);
    return copies;
  }

  /// The position of the first NaN of each row, or else the greatest integer.
  Value findFirstNaN() {
    Value none = arith::ConstantIntOp::create(b, INT64_MAX, 64);
    Value empty = tensor::EmptyOp::create(
        b, tensor::getMixedSizes(b, b.getLoc(), init->get()), b.getI64Type());
    Value start = linalg::FillOp::create(b, none, empty).getResult(0);
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.truncate(op.getNumDpsInputs());
    maps.push_back(op.getMatchingIndexingMap(init));
    auto generic = createGeneric(op.getDpsInputs(), start, maps);

    ValueRange elements = generic.getBody()->getArguments();
    Value term = copyTerms(elements).lookupOrDefault(key.offered);
    Value isNaN =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, term, term);
    Value position = arith::SelectOp::create(b, isNaN, buildPosition(), none);
    Value first = arith::MinSIOp::create(b, elements.back(), position);
    linalg::YieldOp::create(b, first);
    return generic.getResult(0);
  }

  /// A copy of `op` whose terms are NaN from `limit` on, and which skips NaNs.
  linalg::GenericOp searchBefore(Value limit) {
    SmallVector<Value> inputs = op.getDpsInputs();
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.insert(maps.begin() + inputs.size(), op.getMatchingIndexingMap(init));
    inputs.push_back(limit);
    auto generic = createGeneric(inputs, op.getDpsInits(), maps);

    ValueRange elements = generic.getBody()->getArguments();
    IRMapping copies = copyTerms(elements);
    copies.map(op.getRegionOutputArgs(), elements.drop_front(inputs.size()));
    Value counts =
        arith::CmpIOp::create(b, arith::CmpIPredicate::slt, buildPosition(),
                              elements[inputs.size() - 1]);
    Value nan = arith::ConstantOp::create(
        b, b.getFloatAttr(key.offered.getType(), NAN));
    Value term = arith::SelectOp::create(
        b, counts, copies.lookupOrDefault(key.offered), nan);
    // What the body computes from the key's term must see the NaN too.
    copies.map(key.offered, term);
    for (Operation &scalar : op.getBlock()->without_terminator())
      if (!llvm::is_contained(scalar.getResults(), key.offered))
        b.clone(scalar, copies);
    Operation *yield = b.clone(*op.getBlock()->getTerminator(), copies);

    b.setInsertionPoint(yield);
    Value best = copies.lookup(body.getRunning(key.result));
    Value beats =
        arith::CmpFOp::create(b,
                              search.seeksGreatest ? arith::CmpFPredicate::OGT
                                                   : arith::CmpFPredicate::OLT,
                              term, best);
    yield->setOperand(key.result,
                      arith::SelectOp::create(b, beats, term, best));
    return generic;
  }

  const RunningValues &body;
  const Search &search;
  linalg::LinalgOp op;
  ImplicitLocOpBuilder b;
  const Search::Member &key;
  OpOperand *init;
};
} // namespace

void einsum::splitSearchesAtNaN(Operation *root) {
  root->walk([](linalg::LinalgOp op) {
    if (op->getNumResults() < 2 || op.getNumReductionLoops() != 1)
      return;
    RunningValues body(op);
    for (const RunningValues::Group &group : body.findGroups()) {
      std::optional<Search> search = matchSearch(body, group);
      if (!search || search->nans != Search::NaNs::Freeze)
        continue;
      emitRemark(
          op.getLoc(),
          "this search takes two passes, since its position stops moving "
          "at the first NaN; with fastmath<nnan> it would take one");
      Splitter(body, *search).run();
    }
    if (op->use_empty())
      op.erase();
  });
}
