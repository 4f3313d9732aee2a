// A plain einsum that shares no code with the compiler, its parser included.

#ifndef EINSUM_REFERENCE_CONTRACTION_H
#define EINSUM_REFERENCE_CONTRACTION_H

#include "einsum/Plan/Step.h"
#include "einsum/Reference/Array.h"

namespace einsum::check {

/// Subscripts with every axis given a numbered label.
struct Indexing {
  std::vector<std::vector<unsigned>> inputs;
  std::vector<unsigned> output;
  /// For each label: its extent after broadcasting, and its character, which
  /// is "." for an axis under an ellipsis.
  Shape extents;
  std::vector<std::string> names;

  static Result<Indexing> parse(std::string_view subscripts,
                                const std::vector<Shape> &shapes);
  Shape outputShape() const;
};

/// A tensor whose elements are computed when asked for, by offset.
struct Field {
  View view;
  std::function<Number(int64_t)> at;

  /// The elements of `array` as numbers of `type`.
  static Field of(const Array &array, ElementType type);
};

/// Reference values for a box of a tensor.
struct Sample {
  /// For each axis, the positions in the box.
  std::vector<Shape> positions;
  /// In row-major order.
  std::vector<Number> values;

  /// Every position of `shape`, with no values yet.
  static Sample whole(const Shape &shape);
  /// Visits each value, with its index in the tensor.
  void forEach(const std::function<void(const Shape &, Number &)> &visit);
  Comparison compare(const Array &actual, const std::string &name);
};

struct Contraction {
  Indexing indexing;
  /// Integers if the result is, and otherwise floating-point or complex.
  std::vector<Field> operands;
  /// The compiler may keep partial results in this type too.
  ElementType resultType = ElementType::F32;
  plan::Step::Precision precision = plan::Step::Precision::IEEE;
  /// The most real products that tensor cores may add in a row.
  double truncatedTerms = 0;
};

/// About how many multiply-adds the reference needs for the whole result.
double referenceCost(const Indexing &indexing);

/// Computes in f64, c128 or exact integers. If the whole result costs more than
/// `budget`, it computes a random box that fits, of one element at least. The
/// errors allow any order of evaluation, but not yet a rounding to a half.
Sample contract(const Contraction &contraction, double budget, uint64_t seed);

} // namespace einsum::check

#endif // EINSUM_REFERENCE_CONTRACTION_H
