// Shape inference: ellipses, diagonals and broadcasting.

#include "einsum/Subscripts/Subscripts.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace einsum;
using llvm::ArrayRef;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

static std::string count(size_t number, const char *one, const char *many) {
  return formatv("{0} {1}", number, number == 1 ? one : many);
}

Error einsum::checkShape(ArrayRef<int64_t> shape, const llvm::Twine &what) {
  if (shape.size() > kMaxRank)
    return createStringError(what + formatv(" has {0} axes; the limit is {1}",
                                            shape.size(), kMaxRank));
  // Strides are products of extents, so those of an empty tensor count too.
  int64_t elements = 1;
  for (int64_t extent : shape) {
    if (extent == kDynamicExtent || extent == 0)
      continue;
    if (extent < 0)
      return createStringError(what + " has the negative extent " +
                               llvm::Twine(extent));
    if (llvm::MulOverflow(elements, extent, elements) ||
        elements > kMaxElements)
      return createStringError(
          what + formatv(" has more than the limit of 2^{0} elements",
                         llvm::Log2_64(kMaxElements)));
  }
  return Error::success();
}

/// Returns `term` with its ellipsis replaced by the last `width` of `labels`.
static Term expand(const Term &term, ArrayRef<Label> labels, size_t width) {
  Term expanded;
  for (Label label : term) {
    if (label == kEllipsis)
      llvm::append_range(expanded, labels.take_back(width));
    else
      expanded.push_back(label);
  }
  return expanded;
}

namespace {
class Binder {
public:
  Binder(const Subscripts &subscripts, ArrayRef<TensorShape> shapes)
      : subscripts(subscripts) {
    result.shapes.assign(shapes.begin(), shapes.end());
  }

  Expected<Contraction> bind() {
    if (Error error = expandEllipses())
      return error;
    for (unsigned operand = 0; operand < result.inputs.size(); ++operand) {
      if (Error error = bindDiagonals(operand))
        return error;
      if (Error error = bindExtents(operand))
        return error;
    }
    if (Error error = checkShape(result.getResultShape(), "the result"))
      return error;
    return std::move(result);
  }

private:
  std::string describeOperand(unsigned operand) const {
    return formatv("operand {0} ('{1}')", operand,
                   formatTerm(subscripts.inputs[operand]));
  }

  std::string describeLabel(Label label) const {
    const Label *found = llvm::find(ellipsis, label);
    if (found == ellipsis.end())
      return formatv("index '{0}'", formatTerm(label));
    return formatv("axis {0} of the ellipsis", found - ellipsis.end());
  }

  Error expandEllipses() {
    llvm::SmallVector<size_t> widths;
    for (auto [operand, term, shape] :
         llvm::enumerate(subscripts.inputs, result.shapes)) {
      if (Error error = checkShape(shape, "operand " + llvm::Twine(operand)))
        return error;
      size_t named = term.size() - llvm::count(term, kEllipsis);
      if (shape.size() < named ||
          (shape.size() > named && named == term.size()))
        return createStringError(
            formatv("operand {0} has {1}, but its term '{2}' has {3}", operand,
                    count(shape.size(), "axis", "axes"), formatTerm(term),
                    count(named, "label", "labels")));
      widths.push_back(shape.size() - named);
    }
    if (size_t width = widths.empty() ? 0 : *llvm::max_element(widths)) {
      FreshLabels fresh(subscripts);
      while (ellipsis.size() < width)
        ellipsis.push_back(fresh.take());
    }
    for (auto [term, width] : llvm::zip_equal(subscripts.inputs, widths))
      result.inputs.push_back(expand(term, ellipsis, width));
    result.output = expand(subscripts.output, ellipsis, ellipsis.size());
    return Error::success();
  }

  /// Axes of one operand with one label are equal: they do not broadcast.
  Error bindDiagonals(unsigned operand) {
    const Term &term = result.inputs[operand];
    TensorShape &shape = result.shapes[operand];
    for (size_t i = 0; i < term.size(); ++i) {
      for (size_t j = 0; j < term.size(); ++j) {
        if (term[i] != term[j] || shape[i] == shape[j] ||
            shape[i] == kDynamicExtent)
          continue;
        if (shape[j] != kDynamicExtent)
          return createStringError(formatv(
              "{0} is repeated in {1} with the extents {2} and {3}; a diagonal "
              "needs equal extents",
              describeLabel(term[i]), describeOperand(operand), shape[i],
              shape[j]));
        shape[j] = shape[i];
      }
    }
    return Error::success();
  }

  Error bindExtents(unsigned operand) {
    for (auto [label, extent] :
         llvm::zip_equal(result.inputs[operand], result.shapes[operand])) {
      int64_t &known = result.extents.try_emplace(label, 1).first->second;
      if (extent == 1 || extent == known)
        continue;
      if (known == 1 || known == kDynamicExtent) {
        known = extent;
        sources[label] = operand;
      } else if (extent != kDynamicExtent) {
        return createStringError(formatv(
            "{0} has extent {1} in {2} but {3} in {4}", describeLabel(label),
            known, describeOperand(sources[label]), extent,
            describeOperand(operand)));
      }
    }
    return Error::success();
  }

  const Subscripts &subscripts;
  Contraction result;
  /// The labels of the widest ellipsis. Narrower ones take the last of them.
  Term ellipsis;
  /// The operand that gave each label its extent.
  llvm::DenseMap<Label, unsigned> sources;
};
} // namespace

TensorShape Contraction::getShape(ArrayRef<Label> term) const {
  TensorShape shape;
  for (Label label : term)
    shape.push_back(getExtent(label));
  return shape;
}

Expected<Contraction> einsum::bindShapes(const Subscripts &subscripts,
                                         ArrayRef<TensorShape> shapes) {
  if (subscripts.inputs.size() != shapes.size())
    return createStringError(
        formatv("the subscripts have {0}, but there {1}",
                count(subscripts.inputs.size(), "input term", "input terms"),
                (shapes.size() == 1 ? "is " : "are ") +
                    count(shapes.size(), "operand", "operands")));
  return Binder(subscripts, shapes).bind();
}

Expected<Contraction> einsum::parseContraction(llvm::StringRef text,
                                               ArrayRef<TensorShape> shapes) {
  Expected<Subscripts> subscripts = parseSubscripts(text);
  if (!subscripts)
    return subscripts.takeError();
  return bindShapes(*subscripts, shapes);
}
