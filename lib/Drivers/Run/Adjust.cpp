// Shrinks a case, lays its tensors out, and moves its sizes to run time.

#include "Case.h"
#include "einsum/Reference/Contraction.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace einsum::run {
namespace {

/// Small enough for the simulator to run whole in a fraction of a second.
constexpr double shrunkCost = 2e6;

/// Cuts the extents down to primes, so that no tile or vector divides them.
void shrink(Indexing &indexing, std::vector<Shape> &shapes) {
  constexpr int64_t steps[] = {139, 101, 71, 53, 37, 29, 19,
                               13,  11,  7,  5,  3,  2};
  auto below = [&](int64_t extent) {
    const auto *next =
        llvm::find_if(steps, [&](int64_t step) { return step < extent; });
    return next == std::end(steps) ? std::min<int64_t>(extent, 1) : *next;
  };
  Shape &extents = indexing.extents;
  // Equal extents would hide a kernel that confuses two indices.
  for (size_t label = 0; label < extents.size(); ++label)
    extents[label] = below(std::min(extents[label], steps[label % 3]) + 1);
  while (contractionCost(indexing, wholeBox(indexing.outputShape())) +
             16 * elementCount(indexing.outputShape()) >
         shrunkCost) {
    int64_t *largest = nullptr, score = 0;
    for (size_t label = 0; label < extents.size(); ++label) {
      int64_t own = extents[label] * static_cast<int64_t>(2 + label % 3);
      if (extents[label] > 1 && own > score) {
        largest = &extents[label];
        score = own;
      }
    }
    if (!largest)
      break;
    *largest = below(*largest);
  }
  for (size_t operand = 0; operand < shapes.size(); ++operand)
    for (size_t axis = 0; axis < shapes[operand].size(); ++axis)
      if (shapes[operand][axis] != 1)
        shapes[operand][axis] = extents[indexing.inputs[operand][axis]];
}

Status applyLayoutWord(llvm::StringRef word, View &view,
                       int64_t &misalignment) {
  Shape &strides = view.strides;
  if (word == "offset1") {
    misalignment = 1;
  } else if (word == "fortran") {
    strides = View::rowMajor({view.shape.rbegin(), view.shape.rend()}).strides;
    std::ranges::reverse(strides);
  } else if (word == "reversed" || word == "step2") {
    for (int64_t &stride : strides)
      if (llvm::MulOverflow<int64_t>(stride, word == "step2" ? 2 : -1, stride))
        return refuse("a stride of the layout overflows");
  } else if (word == "broadcast") {
    if (!strides.empty())
      strides.front() = 0;
  } else if (word != "c") {
    strides.clear();
    for (llvm::StringRef number : llvm::split(word, ':'))
      if (number.trim().getAsInteger(10, strides.emplace_back()))
        return refuse("'" + word.str() +
                      "' is not a layout: use c, fortran, reversed, step2, "
                      "broadcast, offset1, or strides such as 9:1:1");
    if (strides.size() != view.shape.size())
      return refuse("the layout '" + word.str() +
                    "' needs one stride for each axis of " +
                    toString(view.shape));
  }
  return {};
}

/// Adds a tensor of `shape` to the case, and describes its strides.
Status addTensor(Case &testCase, const Shape &shape, LayoutSpec &layout) {
  const Adjustments &adjustments = testCase.adjustments;
  size_t index = testCase.views.size();
  View &view = testCase.views.emplace_back(View::rowMajor(shape));
  int64_t &misalignment = testCase.misalignments.emplace_back();
  if (index < adjustments.layouts.size())
    for (llvm::StringRef word : llvm::split(adjustments.layouts[index], '+'))
      EINSUM_TRY(applyLayoutWord(word.trim().lower(), view, misalignment));
  if (adjustments.dynamicStrides)
    layout.strides.assign(shape.size(), std::nullopt);
  else if (view.strides != View::rowMajor(shape).strides)
    layout.strides.assign(view.strides.begin(), view.strides.end());
  return {};
}

Status makeDynamic(const Adjustments &adjustments, const Indexing &indexing,
                   EinsumSpec &spec) {
  bool found = false;
  for (size_t operand = 0; operand < spec.operands.size(); ++operand) {
    ShapeSpec &shape = spec.operands[operand].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      unsigned label = indexing.inputs[operand][axis];
      int64_t extent = indexing.extents[label];
      // A run-time extent never broadcasts.
      if (shape[axis].size != extent || (adjustments.dynamic != "all" &&
                                         !llvm::StringRef(adjustments.dynamic)
                                              .contains(indexing.names[label])))
        continue;
      found = true;
      shape[axis] = {};
      if (int64_t typical = adjustments.hint.value_or(extent); typical > 0)
        shape[axis].typical = typical;
    }
  }
  if (!found && adjustments.dynamic != "all")
    return refuse("the subscripts have none of the run-time labels '" +
                  adjustments.dynamic + "'");
  return {};
}

} // namespace

Status applyAdjustments(Case &testCase) {
  const Adjustments &adjustments = testCase.adjustments;
  if (!adjustments.any() || testCase.expectsRefusal)
    return {};
  EinsumSpec *spec = testCase.spec();
  std::vector<Shape> shapes;
  bool known = spec != nullptr;
  for (size_t i = 0; spec && i < spec->operands.size(); ++i) {
    Shape &shape = shapes.emplace_back();
    for (const ExtentSpec &extent : spec->operands[i].shape) {
      known &= extent.size.has_value();
      shape.push_back(extent.size.value_or(0));
    }
    if (elementCount(shape) > 0x1p58)
      return refuse("operand " + std::to_string(i) + " has too many elements");
  }
  if (!known)
    return refuse("--shrink, --layouts, --dynamic and --dynamic-strides go "
                  "with subscripts whose shapes have no '?'");
  if (adjustments.layouts.size() > shapes.size() + 1)
    return refuse("there are more layouts than operands and results");
  Result<Indexing> indexing = Indexing::parse(spec->subscripts, shapes);
  EINSUM_TRY(indexing.status());
  if (adjustments.shrink) {
    shrink(*indexing, shapes);
    testCase.expectedShape.reset();
  }

  for (size_t i = 0; i < shapes.size(); ++i) {
    spec->operands[i].shape.assign(shapes[i].begin(), shapes[i].end());
    EINSUM_TRY(addTensor(testCase, shapes[i], spec->operands[i].layout));
  }
  EINSUM_TRY(addTensor(testCase, indexing->outputShape(), spec->resultLayout));
  if (adjustments.dynamic.empty())
    return {};
  return makeDynamic(adjustments, *indexing, *spec);
}

} // namespace einsum::run
