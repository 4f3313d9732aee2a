#include "einsum/Schedule/Problem.h"

#include "llvm/ADT/STLExtras.h"

using namespace einsum;

double Problem::typicalExtent(int loop) const {
  return std::max(1.0, loops[loop].extent.typical(facts));
}

double Problem::typicalElements(const Operand &operand) const {
  double elements = 1;
  for (int loop = 0; loop < static_cast<int>(loops.size()); ++loop)
    if (operand.spans(loop))
      elements *= typicalExtent(loop);
  return elements;
}

Size Problem::extentOf(const Axis &axis) const {
  Size product = 1;
  for (int loop : axis.loops)
    product = product * loops[loop].extent;
  return product;
}

bool Problem::sideSpans(Use side, int loop) const {
  return llvm::any_of(operands, [&](const Operand &operand) {
    return operand.use == side && operand.spans(loop);
  });
}

Role Problem::roleOf(int loop) const {
  if (loops[loop].summed)
    return Role::K;
  bool lhs = sideSpans(Use::Lhs, loop), rhs = sideSpans(Use::Rhs, loop);
  if (lhs == rhs)
    return Role::Parallel;
  return lhs ? Role::M : Role::N;
}

View Problem::viewOf(const Operand &operand, llvm::ArrayRef<Axis> axes) const {
  View view{{}, operand.elementBytes, operand.alignBytes};
  for (const Axis &axis : axes) {
    llvm::SmallVector<Mode, 8> modes;
    for (int loop : axis.loops)
      modes.push_back({loops[loop].extent, operand.strides[loop]});
    view.axes.push_back(mergeModes(modes));
  }
  return view;
}
