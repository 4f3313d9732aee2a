#include "RunningValues.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace einsum;

RunningValues::RunningValues(linalg::LinalgOp op)
    : op(op), running(op.getRegionOutputArgs()),
      next(op.getBlock()->getTerminator()->getOperands()) {
  for (auto [result, value] : llvm::enumerate(running))
    sources[value] = llvm::SmallBitVector(running.size()).set(result);
  for (Operation &scalar : op.getBlock()->without_terminator()) {
    llvm::SmallBitVector reached;
    for (Value operand : scalar.getOperands())
      reached |= sources.lookup(operand);
    if (reached.any())
      for (Value value : scalar.getResults())
        sources[value] = reached;
  }
}

SmallVector<RunningValues::Group> RunningValues::findGroups() const {
  llvm::SetVector<unsigned> needed;
  for (OpResult result : op->getResults())
    if (!result.use_empty())
      needed.insert(result.getResultNumber());
  llvm::IntEqClasses classes(running.size());
  for (size_t place = 0; place < needed.size(); ++place) {
    llvm::SmallBitVector reached = sources.lookup(next[needed[place]]);
    for (unsigned source : reached.set_bits()) {
      classes.join(needed[place], source);
      needed.insert(source);
    }
  }
  llvm::MapVector<unsigned, Group> groups;
  for (unsigned result : llvm::seq<unsigned>(running.size()))
    if (needed.contains(result))
      groups[classes.findLeader(result)].push_back(result);
  return llvm::to_vector_of<Group>(llvm::make_second_range(groups));
}

Attribute einsum::getZeroConstant(Type type) {
  Builder b(type.getContext());
  auto complex = dyn_cast<ComplexType>(type);
  if (!complex)
    return b.getZeroAttr(type);
  Attribute zero = b.getZeroAttr(complex.getElementType());
  return b.getArrayAttr({zero, zero});
}
