#include "Arguments.h"

#include "einsum/Reference/Contraction.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace einsum::run {
namespace {

using llvm::StringRef;
using Symbols = std::vector<std::optional<int64_t>>;

/// Gives each "VALUE" or "NAME=VALUE" of `flag` to one of `items`.
template <typename Item>
Status assignEach(const char *flag, const std::vector<std::string> &settings,
                  const std::vector<Item> &items,
                  llvm::function_ref<bool(size_t, StringRef)> assign) {
  std::vector<std::string> names;
  for (const Item &item : items)
    names.push_back(item.name);
  for (size_t place = 0; place < settings.size(); ++place) {
    StringRef text = settings[place];
    size_t index = place;
    if (text.contains('=')) {
      index = llvm::find(names, text.split('=').first.trim()) - names.begin();
      text = text.split('=').second;
    }
    std::string prefix = flag + (" gives '" + settings[place]) + "', ";
    if (index >= items.size())
      return refuse(prefix + "but the function takes " +
                    (names.empty() ? "none" : llvm::join(names, ", ")));
    if (!assign(index, text.trim()))
      return refuse(prefix + "which is not a value for " + names[index]);
  }
  return {};
}

/// "2", "-0.5", "3j" or "1.5-2j".
std::optional<Number> parseScalar(StringRef text, ElementType type) {
  Number number;
  if (isIntegral(type)) {
    if (text.getAsInteger(10, number.integer) ||
        wrapTo(number.integer, type) != number.integer)
      return std::nullopt;
    return number;
  }
  std::string copy = text.str();
  const char *rest = copy.c_str();
  for (int part = 0; part < 2; ++part) {
    char *end = nullptr;
    double value = std::strtod(rest, &end);
    if (end == rest)
      return std::nullopt;
    bool imaginary = (*end == 'j' || *end == 'i') && plan::isComplex(type);
    if (part == 1 && !imaginary)
      return std::nullopt;
    imaginary ? number.value.imag(value) : number.value.real(value);
    rest = end + imaginary;
    if (*rest == '\0')
      return number;
  }
  return std::nullopt;
}

void learn(const std::vector<plan::Expr> &sizes, const Shape &values,
           Symbols &symbols) {
  for (size_t axis = 0; axis < std::min(sizes.size(), values.size()); ++axis)
    if (auto symbol = sizes[axis].asSymbol(); symbol && !symbols[*symbol])
      symbols[*symbol] = values[axis];
}

std::vector<size_t> findInputs(const plan::Signature &signature) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < signature.tensors.size(); ++i)
    if (signature.tensors[i].role != plan::Role::Output)
      inputs.push_back(i);
  return inputs;
}

Result<Symbols> bindSymbols(const plan::Signature &signature,
                            const Case &testCase, const ArgumentFlags &flags) {
  Symbols symbols(signature.symbols.size());
  EINSUM_TRY(assignEach("--extents", flags.extents, signature.symbols,
                        [&](size_t index, StringRef text) {
                          return !text.getAsInteger(10,
                                                    symbols[index].emplace());
                        }));
  for (auto [index, array] : llvm::zip(findInputs(signature), flags.operands))
    learn(signature.tensors[index].shape, array.view().shape, symbols);
  for (auto [tensor, view] : llvm::zip(signature.tensors, testCase.views)) {
    learn(tensor.shape, view.shape, symbols);
    learn(tensor.strides, view.strides, symbols);
  }
  return symbols;
}

/// The share of true elements at which about half of the outputs are true.
double findDensity(const Case &testCase, const std::vector<View> &views) {
  const EinsumSpec *spec = testCase.spec();
  if (!spec)
    return 0.5;
  std::vector<Shape> shapes;
  for (size_t i = 0; i < spec->operands.size(); ++i)
    shapes.push_back(views[i].shape);
  Result<Indexing> indexing = Indexing::parse(spec->subscripts, shapes);
  if (!indexing.ok() || views.back().empty())
    return 0.5;
  double terms =
      elementCount(indexing->extents) / elementCount(views.back().shape);
  return std::pow(std::min(0.5, 0.7 / terms),
                  1 / static_cast<double>(shapes.size()));
}

} // namespace

Result<Arguments> bindArguments(const plan::Signature &signature,
                                const Case &testCase,
                                const ArgumentFlags &flags) {
  std::vector<size_t> inputs = findInputs(signature);
  if (!flags.operands.empty() && flags.operands.size() != inputs.size())
    return refuse("the function reads " + std::to_string(inputs.size()) +
                  " tensors, but --operands names " +
                  std::to_string(flags.operands.size()));
  Result<Symbols> symbols = bindSymbols(signature, testCase, flags);
  EINSUM_TRY(symbols.status());
  Result<Arguments> created = Arguments::create(signature, std::move(*symbols));
  EINSUM_TRY(created.status());
  Arguments arguments = std::move(*created);
  llvm::copy(testCase.misalignments, arguments.misalignments.begin());
  for (auto [index, array] : llvm::zip(inputs, flags.operands)) {
    const plan::Tensor &tensor = signature.tensors[index];
    const Shape &shape = arguments.views[index].shape;
    // Operands of a type that NumPy lacks, such as bf16, may come as wider
    // numbers.
    bool narrows =
        !infoOf(tensor.type).isInNumPy() &&
        (array.type() == ElementType::F32 || array.type() == ElementType::F64);
    if (array.view().shape != shape ||
        (array.type() != tensor.type && !narrows))
      return refuse("the file for " + tensor.name + " holds " +
                    toString(array.view().shape) + " " +
                    plan::elementName(array.type()) + ", but must hold " +
                    toString(shape) + " " + plan::elementName(tensor.type));
  }

  EINSUM_TRY(
      assignEach("--scalars", flags.scalars, signature.scalars,
                 [&](size_t index, StringRef text) {
                   ElementType type = signature.scalars[index].type;
                   std::optional<Number> number = parseScalar(text, type);
                   std::array<std::byte, 16> bytes = {};
                   storeNumber(number.value_or(Number()), type, bytes.data());
                   arguments.scalars[index] = loadNumber(bytes.data(), type);
                   return number.has_value();
                 }));
  return arguments;
}

Status chooseData(Arguments &arguments, StepReader &steps, const Case &testCase,
                  const ArgumentFlags &flags) {
  bool allBoolean = llvm::all_of(arguments.types, [](ElementType type) {
    return type == ElementType::Bool;
  });
  return arguments.chooseData(
      steps, flags.seed,
      allBoolean ? findDensity(testCase, arguments.views) : 0.5);
}

Status fillTensors(Arguments &arguments, const plan::Signature &signature,
                   const ArgumentFlags &flags) {
  EINSUM_TRY(arguments.makeTensors(signature));
  for (auto [index, array] : llvm::zip(findInputs(signature), flags.operands))
    arguments.tensors[index].assign(array);
  return {};
}

} // namespace einsum::run
