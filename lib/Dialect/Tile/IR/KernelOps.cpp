// Loop nests over buffers.

#include "Verifiers.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                     ValueRange symbols, AffineMap extents,
                     ArrayRef<int64_t> reductions, ArrayRef<AffineMap> strides,
                     ValueRange termInputs, ValueRange epilogueInputs,
                     ValueRange outputs) {
  build(builder, state, symbols, termInputs, epilogueInputs, outputs, name,
        extents, reductions, builder.getAffineMapArrayAttr(strides),
        Combiner::Add, Precision::IEEE, nullptr, nullptr, nullptr, nullptr);
}

Type KernelOp::getAccumulatorType() {
  YieldOp yield = yieldOf(getTerm());
  return yield && yield.getNumOperands() == 1 ? yield.getOperand(0).getType()
                                              : nullptr;
}

static bool canCombine(Combiner combiner, Type type) {
  switch (combiner) {
  case Combiner::Add:
  case Combiner::Mul:
    return true;
  case Combiner::Max:
  case Combiner::Min:
    return !isa<ComplexType>(type);
  case Combiner::MaxNumber:
  case Combiner::MinNumber:
    return isa<FloatType>(type);
  default:
    return isa<IntegerType>(type);
  }
}

static LogicalResult verifyLoops(KernelOp op) {
  unsigned loops = op.getNumLoops();
  if (failed(
          verifySizes(op, "extents", op.getExtents(), op.getSymbols(), loops)))
    return failure();
  auto isLoop = [&](int64_t loop) { return loop >= 0 && loop < loops; };
  if (!llvm::all_of(op.getReductions(), isLoop))
    return op.emitOpError()
           << "expects reductions among its " << loops << " loops";
  if (op.getStrides().size() != op.getBuffers().size())
    return op.emitOpError("expects one map of strides for each buffer");
  for (unsigned buffer = 0; buffer < op.getBuffers().size(); ++buffer) {
    AffineMap map = op.getStrideMap(buffer);
    if (failed(verifySizes(op, "strides", map, op.getSymbols(), loops)))
      return failure();
    for (int64_t loop : op.getReductions())
      if (buffer >= op.getTermInputs().size() && map.getResult(loop) != 0)
        return op.emitOpError() << "expects buffer " << buffer
                                << " to have stride 0 in reduction " << loop;
  }

  if (!op.getSplitLoop() && !op.getSplitOver() && !op.getSplitChunk())
    return success();
  if (!op.getSplitLoop() || !op.getSplitOver() || !op.getSplitChunk() ||
      !isLoop(op.getSplitLoopAttr().getInt()) ||
      !llvm::all_of(*op.getSplitOver(), isLoop) ||
      op.getSplitChunk()->getNumResults() != 1 ||
      op.getSplitChunk()->getNumInputs() != op.getSymbols().size())
    return op.emitOpError(
        "expects split_loop, split_over and split_chunk together and in range");
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (failed(verifyLoops(*this)))
    return failure();
  if (getOutputs().empty())
    return emitOpError("expects an output");

  SmallVector<Type> epilogueTypes = elementTypesOf(getEpilogueInputs());
  if (getTerm().empty()) {
    if (!getReductions().empty() || !getTermInputs().empty())
      return emitOpError("expects a term, for its reductions and term inputs");
  } else {
    Type total = getAccumulatorType();
    if (!total || !isElementType(total))
      return emitOpError("expects its term to yield one number");
    if (!canCombine(getCombiner(), total))
      return emitOpError() << "cannot combine " << total << " by "
                           << stringifyCombiner(getCombiner());
    if (failed(verifyScalarRegion(*this, "term", getTerm(),
                                  elementTypesOf(getTermInputs()), total)))
      return failure();
    epilogueTypes.insert(epilogueTypes.begin(), total);
  }
  return verifyScalarRegion(*this, "epilogue", getEpilogue(), epilogueTypes,
                            elementTypesOf(getOutputs()));
}
