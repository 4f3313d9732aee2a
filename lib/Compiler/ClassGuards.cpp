#include "ClassGuards.h"

#include <cmath>

using namespace einsum;
using plan::Expr;

/// NaN if it overflows.
static double evaluate(const Expr &time, llvm::ArrayRef<int64_t> symbols) {
  std::optional<int64_t> value = time.evaluate({.symbols = symbols});
  return value ? static_cast<double>(*value) : NAN;
}

std::vector<std::optional<Expr>>
einsum::guardSizeClasses(llvm::ArrayRef<TimedClass> classes, double leastGain) {
  const TimedClass &first = classes.front();
  std::vector<size_t> kept;
  Expr least = first.time, leastOfOthers;
  for (size_t number = classes.size(); --number > 0;) {
    auto [symbols, time] = classes[number];
    if (evaluate(time, symbols) * leastGain < evaluate(least, symbols) &&
        !std::isnan(evaluate(plan::min(time, least), first.symbols))) {
      leastOfOthers = kept.empty() ? time : plan::min(time, leastOfOthers);
      least = plan::min(first.time, leastOfOthers);
      kept.push_back(number);
    }
  }
  std::vector<std::optional<Expr>> guards(classes.size());
  guards.front() = 1;
  if (kept.empty())
    return guards;
  for (size_t number : kept)
    guards[number] = plan::lessEqual(classes[number].time, least);
  // The full model or a tuning file chose the first class's schedules, and
  // either knows better at the typical extents.
  double ratio = evaluate(first.time, first.symbols) /
                 evaluate(leastOfOthers, first.symbols);
  constexpr int64_t unit = 64;
  if (ratio > 1)
    leastOfOthers =
        plan::ceilDiv(leastOfOthers, unit) * (std::llround(ratio * unit) + 1);
  guards.front() = plan::lessEqual(first.time, leastOfOthers);
  return guards;
}
