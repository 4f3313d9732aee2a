#include "einsum/Check/Roundoff.h"

#include "BoundStep.h"
#include "einsum/Plan/Walk.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

namespace einsum::check {

using Kind = plan::ScalarOp::Kind;

/// Visits each step, those inside chains too, at the first trip of its loops.
/// Without `variant`, it takes the one that a call with these symbols would.
static Status forEachStep(const plan::Function &function,
                          std::optional<size_t> variant,
                          std::span<const int64_t> symbols,
                          llvm::function_ref<void(const BoundStep &)> visit) {
  Result<size_t> chosen =
      variant ? *variant : plan::chooseVariant(function, {symbols});
  EINSUM_TRY(chosen.status());
  auto bind = [&](size_t index, const plan::Bindings &bindings, double) {
    Result<BoundStep> step =
        BoundStep::bind(function.variants[*chosen].launches[index],
                        function.signature, bindings);
    if (step.ok())
      for (const BoundStep *each : step->chain())
        visit(*each);
    return step.status();
  };
  return plan::forEachLaunch(function, *chosen, {symbols}, plan::Trips::First,
                             bind);
}

/// The terms of one result, with the parts of a split sum counted together.
static double wholeLength(const BoundStep &step) {
  double length = 1;
  for (auto [loop, extent] : llvm::zip_equal(step.step.loops, step.extents))
    length *= loop.isReduction ? static_cast<double>(extent) : 1;
  return length;
}

/// How far the sum of any schedule may be off, relative to its scale.
static double roundoffOfSum(const BoundStep &step) {
  if (isIntegral(step.sumType()))
    return 0;
  double length = wholeLength(step);
  return roundingError(length, step.sumType()) +
         truncationError(length * step.truncationsPerTerm(), 1, 0) +
         factorError(step.sumType(), step.step.precision);
}

/// The most bits that random inputs may have for the step's sum to be exact.
/// Zero unless its term is a product of distinct inputs of the function.
static int findExactBits(const BoundStep &step,
                         const plan::Signature &signature) {
  static constexpr std::string_view exactOps[] = {
      "arith.extf",   "arith.mulf",     "arith.negf", "complex.mul",
      "complex.conj", "complex.create", "complex.re", "complex.im"};
  const plan::ScalarProgram &term = step.step.term;
  if (!step.hasTerm() || (step.step.combiner != "arith.addf" &&
                          step.step.combiner != "complex.add"))
    return 0;
  std::vector<unsigned> buffers;
  // For each value, the inputs that are multiplied in it.
  std::vector<int> degrees;
  bool hasRandomSigns = false;
  for (const plan::ScalarOp &op : term.ops) {
    int degree = op.kind == Kind::Load;
    if (op.kind == Kind::Load) {
      const BoundOperand &input = step.inputs[op.index];
      if (step.isFed(op.index) || input.buffer >= signature.tensors.size() ||
          signature.tensors[input.buffer].role != plan::Role::Input ||
          llvm::is_contained(buffers, input.buffer))
        return 0;
      buffers.push_back(input.buffer);
      hasRandomSigns |=
          llvm::all_of(llvm::seq(step.extents.size()), [&](size_t loop) {
            return !step.step.loops[loop].isReduction ||
                   input.view.shape[loop] == step.extents[loop];
          });
    } else if (op.kind == Kind::Apply &&
               llvm::is_contained(exactOps, op.name)) {
      bool multiplies = op.name == "arith.mulf" || op.name == "complex.mul";
      for (unsigned operand : op.operands)
        degree = multiplies ? degree + degrees[operand]
                            : std::max(degree, degrees[operand]);
    } else if (op.kind != Kind::Constant || op.real != 0 || op.imaginary != 0) {
      return 0;
    }
    degrees.push_back(degree);
  }
  int degree = degrees[term.results[0]];
  if (!hasRandomSigns || degree > 2 ||
      degree != static_cast<int>(buffers.size()))
    return 0;
  // Partial sums stay within 16 times the root of their count of products.
  double room = precisionOf(step.sumType()) -
                std::log2(16 * std::sqrt(2 * wholeLength(step)));
  return std::clamp(static_cast<int>(std::min(room, 53.0)) / degree, 0,
                    precisionOf(ElementType::BF16));
}

Result<double> countTruncatedTerms(const plan::Function &function,
                                   std::span<const int64_t> symbols) {
  double most = 0;
  for (size_t variant = 0; variant < function.variants.size(); ++variant) {
    // No call takes a variant that breaks the memory limit.
    if (!plan::countLaunches(function, variant, {symbols}).ok())
      continue;
    double terms = 0;
    EINSUM_TRY(forEachStep(function, variant, symbols, [&](const auto &step) {
      terms += step.longestSum() * step.truncationsPerTerm();
    }));
    most = std::max(most, terms);
  }
  return most;
}

Result<int> chooseInputBits(const plan::Function &function,
                            std::span<const int64_t> symbols) {
  int fewest = 0;
  EINSUM_TRY(
      forEachStep(function, std::nullopt, symbols, [&](const auto &step) {
        // A typical result is the root of the length times a typical term.
        if (2 * roundoffOfSum(step) * std::sqrt(wholeLength(step)) <= 1)
          return;
        if (int bits = findExactBits(step, function.signature))
          fewest = fewest ? std::min(fewest, bits) : bits;
      }));
  return fewest;
}

Result<Comparison> compareSchedules(const plan::Function &function,
                                    std::span<const int64_t> symbols,
                                    int inputBits,
                                    std::span<const Array> actual,
                                    std::span<const Array> expected) {
  double roundoff = 0;
  EINSUM_TRY(
      forEachStep(function, std::nullopt, symbols, [&](const auto &step) {
        if (!inputBits || inputBits > findExactBits(step, function.signature))
          roundoff += roundoffOfSum(step);
        // A link counts as part of the workspace.
        for (const BoundOperand &output : step.outputs)
          if (output.buffer == function.signature.tensors.size() &&
              !isIntegral(output.type))
            roundoff += 8 * unitRoundoff(output.type);
        // An epilogue's last bits show where its terms cancel.
        if (!isIntegral(step.sumType()))
          roundoff += 16 * unitRoundoff(step.sumType());
      }));
  Comparison comparison;
  for (auto [got, wanted] : llvm::zip_equal(actual, expected)) {
    if (std::ranges::equal(got.bytes(), wanted.bytes()))
      continue;
    double squares = 0;
    wanted.view().forEach([&](int64_t offset) {
      double square = std::norm(wanted.at(offset).value);
      squares += std::isfinite(square) ? square : 0;
    });
    double typical = std::sqrt(squares / elementCount(wanted.view().shape));
    wanted.view().forEach([&](int64_t offset) {
      Number number = wanted.at(offset);
      if (double size = std::abs(number.value);
          !isIntegral(got.type()) && std::isfinite(size))
        number.error =
            roundoff * (typical + size) + 4 * halfUlp(size, got.type());
      if (!comparison.add(got.at(offset), number, got.type()))
        comparison.locate("element " + std::to_string(offset));
    });
  }
  return comparison;
}

} // namespace einsum::check
