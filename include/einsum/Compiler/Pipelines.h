// The compiler's passes in their order, for programs that use MLIR themselves.

#ifndef EINSUM_COMPILER_PIPELINES_H
#define EINSUM_COMPILER_PIPELINES_H

#include "einsum/Compiler/Compiler.h"
#include "einsum/Dialect/Einsum/Transforms/OrderObserver.h"

namespace einsum {

struct Target;

/// One way to compile a host function.
struct VariantOptions {
  const Target *target = nullptr;
  /// Assume what --einsum-speculate does.
  bool fast = true;
  /// Keep to the shared memory that every later chip has.
  bool portable = false;
  /// Let blocks share a sum, unless the options disable that.
  bool splitK = true;
  /// Use the schedules that the options give.
  bool overridden = true;
};

/// Checks the options that name things, and finds the targets.
Result<std::vector<const Target *>> checkOptions(const CompileOptions &options);

EinsumSimplifyOptions getSimplifyOptions(const CompileOptions &options);

// The three stages of the pipeline. Each runs on a module, and takes options
// that `checkOptions` accepts.

/// From the einsum dialect to host functions. Every variant starts from this.
/// `effort` is as in `EinsumSpec::optimize`. The order aims at `orderBudget`
/// bytes in place of the memory limit, or at none if that is negative.
void addFormingPasses(mlir::OpPassManager &manager,
                      const CompileOptions &options, const Target &target,
                      const std::string &effort = "auto",
                      OrderObserver observer = {},
                      std::optional<int64_t> orderBudget = {});

/// Decides each kernel's schedule, and each buffer's place.
void addPlanningPasses(mlir::OpPassManager &manager,
                       const CompileOptions &options,
                       const VariantOptions &variant);

/// The parts of `addPlanningPasses` that come before --einsum-plan-workspace.
/// The second treats each kernel apart from the others.
void addAssumingPasses(mlir::OpPassManager &manager,
                       const CompileOptions &options,
                       const VariantOptions &variant);
void addSchedulingPasses(mlir::OpPassManager &manager,
                         const CompileOptions &options,
                         const VariantOptions &variant);

/// Makes the kernels' code, in one gpu.module.
void addCodePasses(mlir::OpPassManager &manager, const CompileOptions &options,
                   const VariantOptions &variant);

/// Registers --einsum-form-kernels, and --einsum-to-nvvm, which runs all three.
void registerPipelines();

} // namespace einsum

#endif // EINSUM_COMPILER_PIPELINES_H
