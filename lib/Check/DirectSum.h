// Synthetic inputs for one step, and the outputs that they must give.

#ifndef EINSUM_LIB_CHECK_DIRECTSUM_H
#define EINSUM_LIB_CHECK_DIRECTSUM_H

#include "BoundStep.h"
#include "einsum/Check/Evaluator.h"

#include <memory>
#include <unordered_map>

namespace einsum::check {

/// The contents of a step's inputs, as a function of the address.
///
/// Floating-point values are non-zero multiples of 2^-bits in [-1, 1], with as
/// many bits as leave the longest sum exact. A kernel must then give the exact
/// sum in any order, and one missing or repeated term shows.
class SyntheticData {
public:
  SyntheticData(const BoundStep &step, uint64_t seed);

  Number at(unsigned buffer, int64_t byte, ElementType type) const;
  /// Fills `out` with the buffer's bytes from `begin` on. Those that belong to
  /// no input are 0xFF.
  void fill(unsigned buffer, int64_t begin, std::span<std::byte> out) const;

private:
  std::vector<BoundStep::Source> sources;
  bool isIntegralSum;
  uint64_t seed;
  int bits = 1;
  double quantum = 0.5, density = 0.5;
};

class DirectSum {
public:
  static Result<DirectSum> create(const BoundStep &step,
                                  const SyntheticData &data,
                                  const plan::Bindings &bindings,
                                  std::span<const Number> scalars);

  /// Allows about this many more evaluations of a term, and one sum at least.
  void setBudget(double terms) { budget = terms; }

  /// What `output` must hold at `position`, whose reduction loops are 0.
  /// Nothing if that would exceed the budget.
  std::optional<Number> expect(const Shape &position, size_t output);

private:
  /// A factor's values over one whole sum.
  struct Row {
    std::vector<double> real, imaginary;
    double norm = 0, quantum = INFINITY;
    bool exact = true;
  };
  /// One side of a term that is a product. The outputs of a tile share their
  /// rows, so each of them costs only a dot product.
  struct Factor {
    unsigned place = 0;
    Evaluator evaluator;
    /// The parallel loops that it depends on.
    std::vector<unsigned> loops;
    std::unordered_map<int64_t, Row> rows;
  };

  DirectSum(const BoundStep &step, const SyntheticData &data,
            std::span<const Number> scalars)
      : step(step), data(data), scalars(scalars), loads(step.inputs.size()) {}

  void findFactors();
  /// Runs `evaluator` at each point of the sum, and then `visit`.
  template <typename Visit>
  void forEachTerm(Shape position, Evaluator &evaluator, Visit visit);
  Number feed(const Shape &position);
  void load(const std::vector<unsigned> &inputs, const Shape &position);
  const Row *findRow(Factor &factor, const Shape &position, bool mayCompute);
  std::optional<Number> sum(const Shape &position);

  const BoundStep &step;
  const SyntheticData &data;
  std::span<const Number> scalars;
  std::vector<Number> loads;
  Evaluator term, epilogue;
  std::vector<unsigned> epilogueInputs;
  std::optional<Reduction> reduction;
  std::vector<Factor> factors;
  double budget = 0;
  /// That of the step's feeder, if it has one, and some of its results.
  std::unique_ptr<DirectSum> feeder;
  std::unordered_map<int64_t, Number> fed;
};

} // namespace einsum::check

#endif // EINSUM_LIB_CHECK_DIRECTSUM_H
