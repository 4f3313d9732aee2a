// Subscripts, then `|`, then the shapes to bind them to.

#include "Harness.h"

#include "einsum/Subscripts/Subscripts.h"

#include "llvm/ADT/StringExtras.h"

using namespace einsum;

/// Reads `3x?,4`. What is no number is a run-time extent.
static std::vector<TensorShape> readShapes(llvm::StringRef text) {
  std::vector<TensorShape> shapes;
  for (llvm::StringRef operand : llvm::split(text, ',')) {
    TensorShape &shape = shapes.emplace_back();
    if (operand.empty())
      continue;
    for (llvm::StringRef extent : llvm::split(operand, 'x'))
      if (extent.getAsInteger(10, shape.emplace_back()))
        shape.back() = kDynamicExtent;
  }
  return shapes;
}

static void fuzz(std::string_view input) {
  auto [text, shapesText] = llvm::StringRef(input).split('|');
  auto subscripts = llvm::expectedToOptional(parseSubscripts(text));
  if (!subscripts)
    return;
  auto again = llvm::expectedToOptional(parseSubscripts(subscripts->str()));
  require(again && again->inputs == subscripts->inputs &&
          again->output == subscripts->output);

  std::vector<TensorShape> shapes = readShapes(shapesText);
  auto bound = llvm::expectedToOptional(bindShapes(*subscripts, shapes));
  if (!bound)
    return;
  // With its ellipses spelt out, it means the same.
  auto spelt = llvm::expectedToOptional(parseContraction(bound->str(), shapes));
  require(spelt && spelt->getResultShape() == bound->getResultShape());
}
