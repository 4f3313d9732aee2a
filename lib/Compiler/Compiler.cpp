// The module is taken to host functions once. Each variant of each function is
// then a job of its own, on a copy, and the jobs share one context.

#include "einsum/Compiler/Compiler.h"

#include "Explain.h"
#include "Observers.h"
#include "ReadSource.h"
#include "einsum/Compiler/Pipelines.h"
#include "einsum/Dialect/Einsum/IR/Einsum.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Schedule/Target.h"
#include "einsum/Target/PTX/Toolkit.h"
#include "einsum/Target/PTX/TranslateToPTX.h"
#include "einsum/Target/Plan/TranslateToPlan.h"
#include "einsum/Transforms/HostFunction.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ThreadPool.h"

using namespace mlir;
using namespace einsum;

namespace {
/// The fast or the general variant of one function for one target.
struct Job {
  size_t function = 0;
  VariantOptions options;

  bool succeeded = false;
  bool isRedundant = false;
  Messages messages;
  plan::Variant variant;
  std::vector<plan::Step> steps;
};

class Driver {
public:
  Driver(const CompileOptions &options, std::vector<const Target *> targets)
      : options(options), targets(std::move(targets)),
        pool(llvm::hardware_concurrency(options.threads)) {
    DialectRegistry registry;
    registerDialects(registry);
    registerPTXTranslationInterfaces(registry);
    context.appendDialectRegistry(registry);
    MessageScope::listenTo(context);
  }

  Outcome<Compilation> run(const Source &source) {
    MessageScope scope(messages);
    if (std::optional<CompileError> error = readSource(source, module, context))
      return error->message.empty() ? getError() : *error;
    if (const auto *spec = std::get_if<EinsumSpec>(&source))
      effort = spec->optimize;
    if (failed(options.stopAfter.empty() ? compile() : printIR()))
      return getError();
    llvm::StringSet<> seen;
    for (std::string &remark : messages.remarks)
      if (seen.insert(remark).second)
        result.remarks.push_back(std::move(remark));
    if (options.explain && !result.remarks.empty())
      result.explanation +=
          "remarks\n  " + llvm::join(result.remarks, "\n  ") + "\n";
    return std::move(result);
  }

private:
  CompileError getError() const { return {errorKind, messages.error}; }

  LogicalResult fail(const Twine &message,
                     CompileError::Kind kind = CompileError::Kind::Value) {
    errorKind = kind;
    return emitError(UnknownLoc::get(&context), message);
  }

  /// Runs the passes that `build` adds, and verifies only what the last gives:
  /// kernels are long, and einsum-opt verifies after every pass.
  LogicalResult runPasses(ModuleOp on,
                          function_ref<void(PassManager &)> build) {
    PassManager manager(&context);
    manager.enableVerifier(false);
    build(manager);
    return success(succeeded(manager.run(on)) && succeeded(verify(on)));
  }

  void addForming(PassManager &manager) {
    addFormingPasses(manager, options, *targets.front(), effort);
    afterPass(manager, "einsum-permute-indices", [this](Operation *function) {
      if (options.explain)
        recordOrder(cast<func::FuncOp>(function));
    });
  }

  void recordOrder(func::FuncOp function) {
    std::vector<std::string> &lines = orders[function.getName()];
    for (ContractOp op : function.getOps<ContractOp>()) {
      llvm::raw_string_ostream os(lines.emplace_back());
      os << op.getSubscripts() << "  gives " << op.getType();
    }
  }

  LogicalResult printIR() {
    llvm::raw_string_ostream os(result.ir);
    auto print = [&](Operation *op) {
      op->print(os, OpPrintingFlags().useLocalScope());
      os << "\n";
    };
    StringRef name = StringRef(options.stopAfter).ltrim('-');
    if (name == "input")
      return print(*module), success();
    VariantOptions variant{.target = targets.front()};
    std::array<std::function<void(PassManager &)>, 3> stages = {
        [&](PassManager &manager) { addForming(manager); },
        [&](PassManager &manager) {
          addPlanningPasses(manager, options, variant);
        },
        [&](PassManager &manager) {
          addCodePasses(manager, options, variant);
        }};
    std::string pipeline;
    for (const auto &stage : stages) {
      LogicalResult status = runPasses(*module, [&](PassManager &manager) {
        stage(manager);
        afterPass(manager, name.str(), print);
        listPasses(manager, pipeline);
      });
      if (failed(status) || !result.ir.empty())
        return status;
    }
    if (name == "einsum-to-nvvm")
      return print(*module), success();
    return fail("no pass is called '" + name + "'; the names are input" +
                pipeline + " and einsum-to-nvvm");
  }

  /// Appends ", " and the name of each of our passes.
  static void listPasses(const OpPassManager &manager, std::string &list) {
    std::string text;
    llvm::raw_string_ostream os(text);
    manager.printAsTextualPipeline(os);
    SmallVector<StringRef> words;
    llvm::SplitString(text, words, "(),{} ");
    for (StringRef word : words)
      if (word.starts_with("einsum-") || word.starts_with("convert-"))
        list += ", " + word.str();
  }

  FailureOr<std::string> emitPTX(ModuleOp on, const VariantOptions &variant) {
    if (failed(runPasses(on, [&](PassManager &manager) {
          addCodePasses(manager, options, variant);
        })))
      return failure();
    return translateToPTX(*on.getOps<gpu::GPUModuleOp>().begin(),
                          variant.target->name);
  }

  LogicalResult plan(ModuleOp on, const VariantOptions &variant) {
    return runPasses(on, [&](PassManager &manager) {
      addPlanningPasses(manager, options, variant);
    });
  }

  LogicalResult compile() {
    if (failed(runPasses(*module,
                         [&](PassManager &manager) { addForming(manager); })))
      return failure();
    if (!options.ptxOnly)
      return buildPackage();
    VariantOptions variant{.target = targets.front()};
    if (failed(plan(*module, variant)))
      return failure();
    FailureOr<std::string> ptx = emitPTX(*module, variant);
    result.ptx = ptx.value_or("");
    return ptx;
  }

  /// The target whose code later chips can run: the oldest, or sm_80 in place
  /// of sm_90a, whose code runs on that chip alone.
  const Target *getPortableTarget() const {
    const Target *oldest = *llvm::min_element(targets, [](auto *a, auto *b) {
      return a->capability < b->capability;
    });
    return plan::Architecture::parse(oldest->name)->exact ? findTarget("sm_80")
                                                          : oldest;
  }

  void addJobs(size_t function, const Target *target, bool portable) {
    // With nothing to assume, the fast variant is the general one.
    bool mayAssume =
        !options.exactAlignment || !getSymbols(functions[function]).empty();
    jobs.push_back({function, {target, /*fast=*/true, portable}});
    if (mayAssume && !options.fastOnly)
      jobs.push_back({function, {target, /*fast=*/false, portable}});
  }

  LogicalResult compileVariant(Job &job) {
    OwningOpRef<ModuleOp> copy = ModuleOp::create(module->getLoc());
    func::FuncOp function = functions[job.function].clone();
    copy->push_back(function);
    const plan::Signature &signature =
        result.package.functions[job.function].signature;
    plan::Variant &variant = job.variant;
    variant.target = job.options.target->name;
    if (failed(plan(*copy, job.options)) ||
        failed(translateRequirements(function, signature, variant)) ||
        failed(checkWorkspace(function, signature, variant)))
      return failure();
    FailureOr<std::vector<plan::Step>> steps = translateSteps(function);
    if (failed(steps))
      return failure();
    job.steps = std::move(*steps);

    FailureOr<std::string> ptx = emitPTX(*copy, job.options);
    if (failed(ptx) || failed(translateLaunches(function, variant)))
      return failure();
    variant.ptx = std::move(*ptx);
    if (variant.launches.size() != job.steps.size())
      return emitError(function.getLoc(), "a kernel did not become one launch");
    if (options.keepSteps)
      for (auto [launch, step] : llvm::zip_equal(variant.launches, job.steps))
        launch.step = plan::encodeStep(step);
    return success();
  }

  LogicalResult checkWorkspace(func::FuncOp function,
                               const plan::Signature &signature,
                               const plan::Variant &variant) const {
    SmallVector<int64_t> typical = getTypicalValues(getSymbols(function));
    int64_t bytes = variant.workspaceBytes.evaluate({.symbols = typical})
                        .value_or(INT64_MAX);
    if (bytes <= options.memoryLimit.value_or(INT64_MAX))
      return success();
    return emitError(function.getLoc())
           << "'" << function.getName() << "' needs a workspace of " << bytes
           << " bytes, but the memory limit is " << *options.memoryLimit;
  }

  /// Runs `work` on each job that is needed, and passes on their messages in
  /// the order of the jobs.
  LogicalResult runJobs(MutableArrayRef<Job> batch,
                        function_ref<LogicalResult(Job &)> work) {
    auto runOne = [&](Job &job) {
      MessageScope scope(job.messages);
      job.succeeded = job.isRedundant || succeeded(work(job));
    };
    if (batch.size() > 1 && pool.getMaxConcurrency() > 1) {
      // No dialect may be loaded while several threads use the context.
      context.loadAllAvailableDialects();
      if (!context.isMultithreadingEnabled())
        context.setThreadPool(pool);
      for (Job &job : batch)
        pool.async([&] { runOne(job); });
      pool.wait();
    } else {
      llvm::for_each(batch, runOne);
    }
    for (Job &job : batch) {
      Messages own = std::exchange(job.messages, {});
      if (!job.succeeded) {
        messages.error = std::move(own.error);
        return failure();
      }
      // Those of the general variant would read as if about the usual case.
      if (job.options.fast)
        llvm::append_range(messages.remarks, own.remarks);
    }
    return success();
  }

  LogicalResult compileJobsFrom(size_t first) {
    MutableArrayRef<Job> batch = MutableArrayRef(jobs).drop_front(first);
    if (failed(runJobs(batch, [&](Job &job) { return compileVariant(job); })))
      return failure();
    for (auto [index, job] : llvm::enumerate(batch)) {
      plan::Variant &variant = job.variant;
      bool isGuarded =
          !variant.guards.empty() || !variant.alignmentGuards.empty();
      bool hasGeneral =
          index + 1 < batch.size() && !batch[index + 1].options.fast;
      job.isRedundant =
          hasGeneral && variant.ptx == batch[index + 1].variant.ptx;
      variant.name = std::string(job.options.portable ? "portable-" : "") +
                     (isGuarded ? "fast" : "general");
    }
    return success();
  }

  /// Whether a target's variants of `function` already run on all later chips.
  bool isPortable(size_t function, const Target *target) const {
    return llvm::is_contained(targets, target) &&
           llvm::none_of(jobs, [&](const Job &job) {
             return job.function == function && job.options.target == target &&
                    job.variant.sharedBytes > portableSharedBytes;
           });
  }

  LogicalResult addCubins() {
    std::optional<std::string> ptxas =
        options.cubins == CubinPolicy::Never ? std::nullopt : findPtxas();
    if (!ptxas && options.cubins == CubinPolicy::Always)
      return fail("cubins need ptxas, which was not found: install the CUDA "
                  "Toolkit or the Python package nvidia-cuda-nvcc, or set "
                  "EINSUM_PTXAS",
                  CompileError::Kind::Environment);
    if (!ptxas)
      return success();
    errorKind = CompileError::Kind::Environment;
    return runJobs(jobs, [&](Job &job) -> LogicalResult {
      // Portable code is for other chips, whose driver compiles the PTX.
      if (job.options.portable || job.variant.launches.empty())
        return success();
      llvm::Expected<std::string> cubin =
          assemblePTX(*ptxas, job.variant.ptx, job.variant.target);
      if (!cubin)
        return emitError(UnknownLoc::get(&context),
                         llvm::toString(cubin.takeError()));
      job.variant.cubin = std::move(*cubin);
      return success();
    });
  }

  LogicalResult buildPackage() {
    for (func::FuncOp function : module->getOps<func::FuncOp>()) {
      FailureOr<plan::Signature> signature = translateSignature(function);
      if (failed(signature))
        return failure();
      result.package.functions.push_back(
          {function.getName().str(), std::move(*signature)});
      functions.push_back(function);
      for (const Target *target : targets)
        addJobs(functions.size() - 1, target, /*portable=*/false);
    }
    if (failed(compileJobsFrom(0)))
      return failure();
    size_t firstPortable = jobs.size();
    for (size_t function = 0; function < functions.size(); ++function)
      if (options.portable && !isPortable(function, getPortableTarget()))
        addJobs(function, getPortableTarget(), /*portable=*/true);
    if (failed(compileJobsFrom(firstPortable)) || failed(addCubins()))
      return failure();
    collectVariants();
    if (plan::Status status = plan::verify(result.package); !status.ok())
      return fail(status.message());
    return success();
  }

  void collectVariants() {
    std::vector<std::string> explanations(functions.size());
    for (Job &job : jobs) {
      if (job.isRedundant)
        continue;
      plan::Function &function = result.package.functions[job.function];
      llvm::raw_string_ostream os(explanations[job.function]);
      if (options.explain && function.variants.empty())
        explainFunction(os, function, orders.lookup(function.name));
      if (options.explain)
        explainVariant(os, function.signature, job.variant, job.steps);
      function.variants.push_back(std::move(job.variant));
    }
    if (options.explain)
      result.explanation = llvm::join(explanations, "\n");
    result.ptx = result.package.functions.front().variants.front().ptx;
  }

  const CompileOptions &options;
  std::vector<const Target *> targets;
  std::string effort = "auto";
  llvm::DefaultThreadPool pool;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;

  /// The host functions, in the order of the package's.
  std::vector<func::FuncOp> functions;
  std::vector<Job> jobs;
  /// For each function, a line for each step of its order.
  llvm::StringMap<std::vector<std::string>> orders;
  Messages messages;
  CompileError::Kind errorKind = CompileError::Kind::Value;
  Compilation result;
};
} // namespace

Outcome<Compilation> einsum::compile(const Source &source,
                                     const CompileOptions &options) {
  Outcome<std::vector<const Target *>> targets = checkOptions(options);
  if (!targets.ok())
    return targets.error();
  return Driver(options, std::move(*targets)).run(source);
}
