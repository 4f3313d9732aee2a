#include "einsum/Compiler/Compiler.h"

#include "Explain.h"
#include "Forming.h"
#include "ReadSource.h"
#include "Variants.h"
#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Schedule/Chain.h"
#include "einsum/Target/Plan/TranslateToPlan.h"
#include "einsum/Transforms/HostFunction.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace einsum;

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

namespace {
class Driver {
public:
  Driver(const CompileOptions &options, std::vector<const Target *> targets)
      : options(options), session(options, std::move(targets)) {}

  Result<Compilation> run(const Source &source) {
    if (Status read = readSource(source, module, session.context); !read.ok())
      return read.message().empty() ? getError() : read;
    if (session.targets.empty())
      session.targets = {findMachine(*module).target};
    if (const auto *spec = std::get_if<EinsumSpec>(&source))
      effort = spec->optimize;
    if (failed(options.stopAfter.empty() ? compile() : printIR()))
      return getError();
    llvm::StringSet<> seen;
    for (std::string &remark : session.messages.remarks)
      if (seen.insert(remark).second)
        result.remarks.push_back(std::move(remark));
    if (isExplainedAsText() && !result.remarks.empty())
      result.explanation +=
          "remarks\n  " + llvm::join(result.remarks, "\n  ") + "\n";
    return std::move(result);
  }

private:
  Status getError() const {
    return compileError(session.messages.error, session.blame);
  }

  bool isExplainedAsText() const {
    return options.explain && options.explainAs == ExplainFormat::Text;
  }

  /// Runs the pipeline on the whole module, as einsum-opt does.
  LogicalResult printIR() {
    llvm::raw_string_ostream os(result.ir);
    auto print = [&](Operation *op) {
      op->print(os, OpPrintingFlags().useLocalScope());
      os << "\n";
    };
    StringRef name = StringRef(options.stopAfter).ltrim('-');
    if (name == "input")
      return print(*module), success();
    VariantOptions variant{.target = session.targets.front()};
    std::array<std::function<void(PassManager &)>, 3> stages = {
        [&](PassManager &manager) {
          addFormingPasses(manager, options, *variant.target, effort);
        },
        [&](PassManager &manager) {
          addPlanningPasses(manager, options, variant);
        },
        [&](PassManager &manager) {
          addCodePasses(manager, options, variant);
        }};
    std::string pipeline;
    for (const auto &stage : stages) {
      LogicalResult status =
          session.runPasses(*module, [&](PassManager &manager) {
            stage(manager);
            afterPass(manager, name.str(), print);
            listPasses(manager, pipeline);
          });
      if (failed(status) || !result.ir.empty())
        return status;
    }
    if (name == "einsum-to-nvvm")
      return print(*module), success();
    return session.fail("no pass is called '" + name +
                        "'; the names are input" + pipeline +
                        " and einsum-to-nvvm");
  }

  LogicalResult compile() {
    if (failed(formHostFunctions(session, module, effort, orders)) ||
        failed(checkScheduleNames()))
      return failure();
    if (options.explain && !isExplainedAsText() && failed(chooseDrawing()))
      return failure();
    if (!options.ptxOnly)
      return buildPackage();
    FailureOr<std::string> ptx = compilePTX(session, *module);
    result.ptx = ptx.value_or("");
    return ptx;
  }

  /// A misspelt name would leave the kernel's schedule as it was, in silence.
  LogicalResult checkScheduleNames() {
    for (StringRef entry : llvm::split(options.schedule, ';')) {
      StringRef name = splitOverride(entry).first;
      if (name.empty())
        continue;
      WalkResult search = module->walk([&](tile::KernelOp kernel) {
        StringRef rest = name;
        bool isNamed = rest.consume_front(kernel.getKernelName()) &&
                       (rest.empty() || rest == tile::sumKernelSuffix);
        return isNamed ? WalkResult::interrupt() : WalkResult::skip();
      });
      if (!search.wasInterrupted())
        return session.fail(
            "the schedule is for '" + name +
            "', but no kernel has that name; --explain lists them");
    }
    return success();
  }

  LogicalResult chooseDrawing() {
    const OrderReport *costliest = nullptr;
    for (func::FuncOp function : module->getOps<func::FuncOp>()) {
      const OrderReport &report = orders[function.getName()];
      if (!report.drawing.empty() &&
          (!costliest || report.log2Cost > costliest->log2Cost))
        costliest = &report;
    }
    if (!costliest)
      return session.fail("there is no einsum.contract whose tree to draw");
    result.explanation = costliest->drawing;
    return success();
  }

  LogicalResult buildPackage() {
    std::vector<plan::Function> &functions = result.package.functions;
    for (func::FuncOp function : module->getOps<func::FuncOp>()) {
      FailureOr<plan::Signature> signature = translateSignature(function);
      if (failed(signature))
        return failure();
      functions.push_back({.name = function.getName().str(),
                           .signature = std::move(*signature),
                           .sliceCount = getSliceCount(function)});
    }
    auto variants = compileVariants(session, *module);
    if (failed(variants))
      return failure();
    for (CompiledVariant &compiled : *variants)
      functions[compiled.function].variants.push_back(
          std::move(compiled.variant));
    result.ptx = functions.front().variants.front().ptx;
    if (plan::Status status = plan::verify(result.package); !status.ok())
      return session.fail(status.message());
    if (isExplainedAsText())
      explain(*variants);
    return success();
  }

  void explain(ArrayRef<CompiledVariant> variants) {
    ArrayRef<plan::Function> functions = result.package.functions;
    std::vector<std::string> texts(functions.size());
    std::vector<size_t> explained(functions.size());
    for (const CompiledVariant &compiled : variants) {
      const plan::Function &function = functions[compiled.function];
      llvm::raw_string_ostream os(texts[compiled.function]);
      if (texts[compiled.function].empty())
        explainFunction(os, function, orders[function.name].steps);
      explainVariant(os, function, explained[compiled.function]++,
                     compiled.steps);
    }
    result.explanation = llvm::join(texts, "\n");
  }

  const CompileOptions &options;
  Session session;
  OwningOpRef<ModuleOp> module;
  std::string effort = "auto";
  OrderReports orders;
  Compilation result;
};
} // namespace

Result<Compilation> einsum::compile(const Source &source,
                                    const CompileOptions &options) {
  Result<std::vector<const Target *>> targets = checkOptions(options);
  EINSUM_TRY(targets.status());
  return Driver(options, std::move(*targets)).run(source);
}
