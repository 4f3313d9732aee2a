#include "einsum/Compiler/Pipelines.h"

#include "einsum/Compiler/Spelling.h"
#include "einsum/Conversion/EinsumToLinalg/Passes.h"
#include "einsum/Conversion/LinalgToNest/Passes.h"
#include "einsum/Conversion/NestToTile/Passes.h"
#include "einsum/Dialect/Nest/Transforms/Passes.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Host/Passes.h"
#include "einsum/Schedule/Target.h"
#include "einsum/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace einsum;

constexpr StringLiteral kOptionalStages[] = {
    "chains", "fusion", "hopper", "pad-shared-memory", "pipeline", "split-k"};

static bool isEnabled(const CompileOptions &options, StringRef stage) {
  return !llvm::is_contained(options.disabled, stage);
}

Result<std::vector<const Target *>>
einsum::checkOptions(const CompileOptions &options) {
  for (StringRef stage : options.disabled)
    if (!llvm::is_contained(kOptionalStages, stage))
      return compileError("cannot disable '" + stage.str() +
                          "'; the optional stages are " +
                          llvm::join(ArrayRef(kOptionalStages), ", "));
  if (options.memoryLimit.value_or(0) < 0)
    return compileError("the memory limit is negative");
  if (!std::isfinite(options.searchSeconds) || options.searchSeconds < 0)
    return compileError(
        "the time to search must be a number of seconds that is not negative");
  std::vector<const Target *> targets;
  if (options.targets.empty())
    return targets;
  Result<std::vector<std::string>> names =
      parseTargets(llvm::join(options.targets, ","));
  EINSUM_TRY(names.status());
  for (StringRef name : *names)
    targets.push_back(findTarget(name));
  return targets;
}

EinsumSimplifyOptions
einsum::getSimplifyOptions(const CompileOptions &options) {
  if (!options.reassociate)
    return {};
  return {.reassociate = *options.reassociate ? "true" : "false"};
}

static void addTargetPass(OpPassManager &manager, const CompileOptions &options,
                          const VariantOptions &variant) {
  manager.addPass(createEinsumSetTarget(
      {.target = variant.target->name.str(),
       .maxSharedBytes = variant.portable ? portableSharedBytes : 0,
       .warpgroups = isEnabled(options, "hopper")}));
}

/// What --einsum-form-kernels stands for.
static void addFormKernelsPasses(OpPassManager &manager, bool fuse) {
  manager.addPass(createConvertLinalgToNestPass());
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());
  functions.addPass(nest::createDecideFusionPass({fuse}));
  functions.addPass(nest::createFuseNestsPass());
  functions.addPass(createCSEPass());
  functions.addPass(createBufferizePass());
}

static void addSlicingPasses(OpPassManager &manager, int64_t memoryLimit) {
  manager.addNestedPass<func::FuncOp>(createSliceToFitPass({memoryLimit}));
  manager.addNestedPass<func::FuncOp>(createShareSlicesPass());
}

void einsum::addFormingPasses(OpPassManager &manager,
                              const CompileOptions &options,
                              const Target &target, const std::string &effort,
                              OrderObserver observer,
                              std::optional<int64_t> orderBudget) {
  addTargetPass(manager, options, {&target});
  EinsumOrderPairwiseOptions order;
  order.effort = effort;
  order.seconds = options.searchSeconds;
  order.minSlices = options.minSlices;
  order.threads = options.threads;
  int64_t limit = options.memoryLimit.value_or(-1);
  order.memoryLimit = orderBudget.value_or(limit);
  bool fuse = isEnabled(options, "fusion");
  bool chain = order.chains = fuse && isEnabled(options, "chains");
  addEinsumToLinalgPasses(manager, order, std::move(observer),
                          getSimplifyOptions(options));
  addFormKernelsPasses(manager, fuse);
  if (chain)
    manager.addNestedPass<func::FuncOp>(
        createChainKernelsPass({.memoryLimit = limit}));
  addSlicingPasses(manager, limit);
}

static tile::BackEndOptions getBackEndOptions(const CompileOptions &options,
                                              const VariantOptions &variant) {
  tile::BackEndOptions backEnd;
  if (variant.overridden)
    backEnd.schedule = options.schedule;
  backEnd.advisor = options.advisor;
  backEnd.splitK = variant.splitK && isEnabled(options, "split-k");
  backEnd.padSharedMemory = isEnabled(options, "pad-shared-memory");
  backEnd.pipeline = isEnabled(options, "pipeline");
  return backEnd;
}

void einsum::addAssumingPasses(OpPassManager &manager,
                               const CompileOptions &options,
                               const VariantOptions &variant) {
  addTargetPass(manager, options, variant);
  if (variant.fast)
    manager.addNestedPass<func::FuncOp>(
        createSpeculatePass({.alignPointers = !options.exactAlignment}));
}

void einsum::addSchedulingPasses(OpPassManager &manager,
                                 const CompileOptions &options,
                                 const VariantOptions &variant) {
  tile::addSchedulingPasses(manager, getBackEndOptions(options, variant));
}

void einsum::addPlanningPasses(OpPassManager &manager,
                               const CompileOptions &options,
                               const VariantOptions &variant) {
  addAssumingPasses(manager, options, variant);
  addSchedulingPasses(manager, options, variant);
  manager.addNestedPass<func::FuncOp>(createPlanWorkspacePass());
}

void einsum::addCodePasses(OpPassManager &manager,
                           const CompileOptions &options,
                           const VariantOptions &variant) {
  tile::addLoweringPasses(manager, getBackEndOptions(options, variant));
  manager.addPass(createFinishKernelsPass());
}

namespace {
struct FormKernelsFlags : PassPipelineOptions<FormKernelsFlags> {
  Option<bool> fuse{*this, "fuse", llvm::cl::init(true),
                    llvm::cl::desc("Fuse element-wise ops into other kernels")};
  Option<int64_t> memoryLimit{
      *this, "memory-limit", llvm::cl::init(-1),
      llvm::cl::desc("If not negative, also slice to fit this many bytes")};
};

struct PipelineFlags : PassPipelineOptions<PipelineFlags> {
  Option<std::string> target{*this, "target",
                             llvm::cl::init(defaultTarget().name.str()),
                             llvm::cl::desc("The chip to compile for")};
  Option<bool> general{
      *this, "general",
      llvm::cl::desc("Rely on the promises in the source alone")};
  Option<std::string> schedule{
      *this, "schedule",
      llvm::cl::desc("Override the schedule of every kernel")};
  Option<bool> reassociate{
      *this, "reassociate",
      llvm::cl::desc("Whether contractions written apart may be regrouped "
                     "(default: only in f64, c128 and integers)")};
  ListOption<std::string> disable{
      *this, "disable", llvm::cl::desc("Optional stages to leave out")};
};
} // namespace

static LogicalResult
addWholePipeline(OpPassManager &manager, StringRef text,
                 function_ref<LogicalResult(const Twine &)> emitError) {
  PipelineFlags flags;
  if (failed(flags.parseFromString(text)))
    return failure();
  CompileOptions options{
      .targets = {flags.target},
      .disabled = {flags.disable.begin(), flags.disable.end()},
      .schedule = flags.schedule};
  if (flags.reassociate.hasValue())
    options.reassociate = flags.reassociate;
  Result<std::vector<const Target *>> targets = checkOptions(options);
  if (!targets.ok())
    return emitError(targets.status().message());
  if (targets->size() != 1)
    return emitError("--einsum-to-nvvm takes one target");
  VariantOptions variant{.target = targets->front(), .fast = !flags.general};
  addFormingPasses(manager, options, *variant.target);
  addPlanningPasses(manager, options, variant);
  addCodePasses(manager, options, variant);
  return success();
}

void einsum::registerPipelines() {
  PassPipelineRegistration<FormKernelsFlags>(
      "einsum-form-kernels",
      "Group linalg on tensors into kernels over buffers",
      [](OpPassManager &manager, const FormKernelsFlags &flags) {
        addFormKernelsPasses(manager, flags.fuse);
        if (flags.memoryLimit >= 0)
          addSlicingPasses(manager, flags.memoryLimit);
      });
  registerPassPipeline(
      "einsum-to-nvvm",
      "Compile each public function to a host function and NVVM kernels",
      addWholePipeline,
      [](function_ref<void(const detail::PassOptions &)> describe) {
        describe(PipelineFlags());
      });
}
