// Schedules chosen by timing them on a GPU. Link EinsumCompiler.

#ifndef EINSUM_COMPILER_TUNING_H
#define EINSUM_COMPILER_TUNING_H

#include "einsum/Compiler/Compiler.h"

#include <map>

namespace einsum {

/// The contents of a tuning file.
struct Tuning {
  struct Winner {
    std::string schedule;
    /// For the reader: the GPU, and the time of the source's functions with
    /// this schedule and with the model's first choice.
    std::string device;
    double seconds = 0, untunedSeconds = 0;
  };

  /// Messages start with the path.
  static Result<Tuning> read(const std::string &path);
  std::string str() const;

  /// Makes `options` use a copy of the winners.
  void applyTo(CompileOptions &options) const;

  /// By the key of CompileOptions::advisor.
  std::map<std::string, Winner> winners;
};

struct TuneOptions {
  /// How many of the model's best schedules to time for each kernel.
  unsigned candidates = 12;
  /// Told after each candidate how many are done, of how many, and why this one
  /// was rejected, if it was.
  std::function<void(size_t done, size_t total, const std::string &fault)>
      progress;
};

/// Times, on the first GPU and at the typical extents, the candidates of each
/// kernel for the newest of the targets that runs there. A candidate must give
/// the results of the model's first choice. Returns a winner for each kernel.
Result<Tuning> tune(const Source &source, const CompileOptions &options,
                    const TuneOptions &tuneOptions);

} // namespace einsum

#endif // EINSUM_COMPILER_TUNING_H
