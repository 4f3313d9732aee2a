#include "einsum/Compiler/Inference.h"

#include "einsum/Compiler/Compiler.h"
#include "einsum/Dialect/Einsum/IR/ElementTypes.h"
#include "einsum/Subscripts/Subscripts.h"

using namespace einsum;

/// The IR's type for each element type, in the order of the enumerators.
static llvm::ArrayRef<mlir::Type> getIRTypes() {
  static const std::vector<mlir::Type> types = [] {
    // Never destroyed, since threads may outlive static objects.
    auto *context =
        new mlir::MLIRContext(mlir::MLIRContext::Threading::DISABLED);
    std::vector<mlir::Type> all;
    for (const ElementInfo &info : elementTypes)
      all.push_back(getIRType(info.type, context));
    return all;
  }();
  return types;
}

static mlir::Type toIR(ElementType type) {
  return getIRTypes()[static_cast<size_t>(type)];
}

bool einsum::canConvertSafely(ElementType from, ElementType to) {
  return canConvertSafely(toIR(from), toIR(to));
}

ElementType einsum::promoteTypes(std::span<const ElementType> types) {
  return infoOf(promoteTypes(llvm::map_to_vector(types, toIR))).type;
}

static Status makeError(const llvm::Twine &message) {
  return compileError(message.str());
}

Result<InferredEinsum>
einsum::inferEinsum(std::string_view subscripts,
                    std::span<const InferredShape> shapes) {
  std::vector<TensorShape> known;
  for (const InferredShape &shape : shapes)
    known.push_back(llvm::map_to_vector<6>(
        shape, [](auto extent) { return extent.value_or(kDynamicExtent); }));
  llvm::Expected<Contraction> contraction = parseContraction(subscripts, known);
  if (!contraction)
    return makeError(llvm::toString(contraction.takeError()));

  InferredEinsum result;
  for (const Term &term : contraction->inputs)
    result.inputs.push_back(formatTerm(term));
  result.output = formatTerm(contraction->output);
  for (int64_t extent : contraction->getResultShape())
    result.resultShape.push_back(
        extent == kDynamicExtent ? std::nullopt : std::optional(extent));
  return result;
}

Result<std::string> einsum::getSublistLabel(int64_t n) {
  if (n < 0 || n >= kNumLabels)
    return makeError("the subscript " + llvm::Twine(n) +
                     " is not in the range from 0 to " +
                     llvm::Twine(kNumLabels - 1));
  return formatTerm(getNthLabel(n));
}
