// The compiler's passes in their order, for programs that use MLIR themselves.

#ifndef EINSUM_COMPILER_PIPELINES_H
#define EINSUM_COMPILER_PIPELINES_H

#include "einsum/Compiler/Compiler.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

namespace einsum {

struct Target;

/// One way to compile a host function.
struct VariantOptions {
  /// Null leaves the module's target as it is.
  const Target *target = nullptr;
  /// Assume what --einsum-speculate does.
  bool fast = true;
  /// Keep to the shared memory that every later chip has.
  bool portable = false;
  /// Let blocks share a sum, unless the options disable that.
  bool splitK = true;
  /// Use the schedules that the options give.
  bool overridden = true;
  /// It is for other extents than the typical ones, so no tuning applies. It
  /// runs on every chip that the target's code does.
  bool sizeClass = false;
};

/// Checks the options that name things, and finds the targets.
Result<std::vector<const Target *>> checkOptions(const CompileOptions &options);

/// The parts of the pipeline, in their order. The compiler runs them on one
/// function at a time, and `Schedule` and `Lower` on one launch at a time.
enum class Stage : uint8_t {
  Simplify,
  /// Splits contractions into pairwise steps.
  Order,
  /// Lays out the values between those steps.
  Permute,
  /// Gives a host function.
  FormKernels,
  /// Chains kernels, and slices them to fit the memory limit.
  Fit,
  /// Makes the assumptions of the fast variant.
  Assume,
  Schedule,
  PlanWorkspace,
  /// Makes the kernels' code, in one gpu.module.
  Lower,
};

/// How `Stage::Order` searches.
struct SearchSetup {
  /// As in `EinsumSpec::optimize`.
  std::string effort = "auto";
  OrderObserver observer;
  /// The bytes that the order aims at in place of the memory limit, or none if
  /// it is negative.
  std::optional<int64_t> budget;
};

/// Adds the passes of the stages from `first` to `last` to a manager of
/// modules, after one that sets the module's target to the variant's. Takes
/// options that `checkOptions` accepts.
void addStages(mlir::OpPassManager &manager, Stage first, Stage last,
               const CompileOptions &options, const VariantOptions &variant,
               const SearchSetup &search = {});

/// Where `CompileOptions::stopAfter` ends the pipeline.
struct Stop {
  Stage stage;
  /// The last pass to run. The name of a pipeline lets the whole stage run.
  std::string pass;
};

/// `name` is that of a pass, or of a pipeline such as "einsum-form-kernels".
Result<Stop> findStop(llvm::StringRef name, const CompileOptions &options);

/// Registers --einsum-form-kernels, and --einsum-to-nvvm, which runs all the
/// stages.
void registerPipelines();

} // namespace einsum

#endif // EINSUM_COMPILER_PIPELINES_H
