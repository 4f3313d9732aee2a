#include "einsum/Reference/Contraction.h"

#include <algorithm>
#include <map>

namespace einsum::check {
namespace {

/// The characters of one term, with "." for its ellipsis.
using Term = std::vector<std::string>;

/// The terms before the arrow, and then the one after it, if there is one.
struct Terms {
  std::vector<Term> inputs = {{}};
  std::optional<Term> output;
};

Result<Terms> split(std::string_view text) {
  std::string packed;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("\xC2\xA0"))
      ++i;
    else if (std::string_view(" \t\r\n").find(text[i]) == std::string::npos)
      packed += text[i];
  }
  Terms terms;
  for (std::string_view rest = packed; !rest.empty();) {
    Term &term = terms.output ? *terms.output : terms.inputs.back();
    size_t length = 1;
    if (rest.starts_with("->") && !terms.output) {
      terms.output.emplace();
      length = 2;
    } else if (rest.starts_with("...") && !std::ranges::count(term, ".")) {
      term.emplace_back(".");
      length = 3;
    } else if (rest[0] == ',' && !terms.output) {
      terms.inputs.emplace_back();
    } else if (rest[0] & 0x80 || std::isalnum(rest[0])) {
      while (length < rest.size() && (rest[length] & 0xC0) == 0x80)
        ++length;
      term.emplace_back(rest.substr(0, length));
    } else {
      return refuse(std::string("the subscripts have a stray '") + rest[0] +
                    "'");
    }
    rest.remove_prefix(length);
  }
  return terms;
}

Status bindExtents(Indexing &indexing, const std::vector<Shape> &shapes) {
  indexing.extents.assign(indexing.names.size(), 1);
  for (size_t operand = 0; operand < shapes.size(); ++operand) {
    std::map<unsigned, int64_t> own;
    for (size_t axis = 0; axis < shapes[operand].size(); ++axis) {
      unsigned label = indexing.inputs[operand][axis];
      int64_t extent = shapes[operand][axis];
      int64_t &known = indexing.extents[label];
      int64_t other = own.emplace(label, extent).first->second;
      if (other == extent && extent != 1 && known != 1)
        other = known;
      if (other != extent)
        return refuse("index '" + indexing.names[label] + "' has extent " +
                      std::to_string(extent) + " in operand " +
                      std::to_string(operand) + ", but " +
                      std::to_string(other) + " before");
      if (extent != 1)
        known = extent;
    }
  }
  return {};
}

} // namespace

Result<Indexing> Indexing::parse(std::string_view subscripts,
                                 const std::vector<Shape> &shapes) {
  Result<Terms> terms = split(subscripts);
  if (!terms.ok())
    return terms.status();
  if (terms->inputs.size() != shapes.size())
    return refuse("the subscripts have " +
                  std::to_string(terms->inputs.size()) +
                  " terms, but the number of operands is " +
                  std::to_string(shapes.size()));

  // The bytes of UTF-8 sort as their code points do.
  std::map<std::string, unsigned> uses;
  size_t widestEllipsis = 0;
  for (size_t operand = 0; operand < shapes.size(); ++operand) {
    const Term &term = terms->inputs[operand];
    size_t rank = shapes[operand].size();
    size_t named = term.size() - std::ranges::count(term, ".");
    if (named > rank || (named < rank && named == term.size()))
      return refuse("operand " + std::to_string(operand) + " has rank " +
                    std::to_string(rank) + ", but " + std::to_string(named) +
                    " labels");
    widestEllipsis = std::max(widestEllipsis, rank - named);
    for (const std::string &name : term)
      ++uses[name];
  }
  uses.erase(".");

  Indexing indexing;
  indexing.names.assign(widestEllipsis, ".");
  std::map<std::string, unsigned> labels;
  Term implicit = {"."};
  for (const auto &[name, count] : uses) {
    labels[name] = indexing.names.size();
    indexing.names.push_back(name);
    if (count == 1)
      implicit.push_back(name);
  }
  auto number = [&](const Term &term, size_t ellipsis) {
    std::vector<unsigned> axes;
    for (const std::string &name : term) {
      if (name != ".")
        axes.push_back(labels[name]);
      for (size_t i = 0; name == "." && i < ellipsis; ++i)
        axes.push_back(widestEllipsis - ellipsis + i);
    }
    return axes;
  };
  for (size_t operand = 0; operand < shapes.size(); ++operand) {
    const Term &term = terms->inputs[operand];
    indexing.inputs.push_back(
        number(term, shapes[operand].size() + 1 - term.size()));
  }

  Term output = terms->output.value_or(implicit);
  for (const std::string &name : output)
    if (name != "." &&
        (!uses.contains(name) || std::ranges::count(output, name) > 1))
      return refuse("output index '" + name +
                    "' is repeated, or is in no operand");
  indexing.output = number(output, widestEllipsis);
  EINSUM_TRY(bindExtents(indexing, shapes));
  return indexing;
}

Shape Indexing::outputShape() const {
  Shape shape;
  for (unsigned label : output)
    shape.push_back(extents[label]);
  return shape;
}

} // namespace einsum::check
