#include "Session.h"

#include "einsum/Registration/Dialects.h"
#include "einsum/Target/PTX/TranslateToPTX.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"

#include <atomic>

using namespace mlir;
using namespace einsum;

static thread_local Messages *currentMessages = nullptr;

void Messages::append(const Messages &later) {
  if (error.empty())
    error = later.error;
  llvm::append_range(remarks, later.remarks);
}

MessageScope::MessageScope(Messages &messages)
    : outer(std::exchange(currentMessages, &messages)) {}

MessageScope::~MessageScope() { currentMessages = outer; }

static std::string format(const Diagnostic &diagnostic) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    os << place.getFilename().getValue() << ":" << place.getLine() << ":"
       << place.getColumn() << ": ";
  os << diagnostic;
  return text;
}

static LogicalResult collect(Diagnostic &diagnostic) {
  if (!currentMessages)
    return failure();
  std::string text = format(diagnostic);
  for (const Diagnostic &note : diagnostic.getNotes())
    text += "\n  " + format(note);
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    currentMessages->remarks.push_back(std::move(text));
  else if (currentMessages->error.empty())
    currentMessages->error = std::move(text);
  return success();
}

Session::Session(const CompileOptions &options,
                 std::vector<const Target *> targets)
    : options(options), targets(std::move(targets)),
      pool(llvm::hardware_concurrency(options.threads)) {
  DialectRegistry registry;
  registerDialects(registry);
  registerPTXTranslationInterfaces(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(collect);
}

LogicalResult Session::run(ModuleOp module, Stage first, Stage last,
                           const VariantOptions &variant,
                           const SearchSetup &search) {
  if (stop && stop->stage < first)
    return success();
  PassManager manager(&context);
  manager.enableVerifier(false);
  addStages(manager, first, stopsBy(last) ? stop->stage : last, options,
            variant, search);
  bool hasStopped = false;
  if (stopsBy(last))
    context.registerActionHandler(
        [&](function_ref<void()> transform, const tracing::Action &action) {
          if (hasStopped)
            return;
          transform();
          if (const auto *execution = dyn_cast<PassExecutionAction>(&action))
            hasStopped |= execution->getPass().getArgument() == stop->pass;
        });
  LogicalResult status = manager.run(module);
  if (stopsBy(last))
    context.registerActionHandler(nullptr);
  return success(succeeded(status) && succeeded(verify(module)));
}

LogicalResult Session::fail(const Twine &message) {
  return emitError(UnknownLoc::get(&context), message);
}

namespace {
/// A context takes its locks only if it has a thread pool. This one runs each
/// task at once, so that work and diagnostics stay on the thread they came
/// from.
class CallingThread final : public llvm::ThreadPoolInterface {
  void asyncEnqueue(llvm::unique_function<void()> task,
                    llvm::ThreadPoolTaskGroup *) override {
    task();
  }
  void wait() override {}
  void wait(llvm::ThreadPoolTaskGroup &) override {}
  unsigned getMaxConcurrency() const override { return 1; }
};
} // namespace

void Session::shareContext() {
  if (context.isMultithreadingEnabled())
    return;
  // No dialect may be added or loaded while several threads use the context.
  OpPassManager passes(ModuleOp::getOperationName());
  addStages(passes, Stage::Schedule, Stage::Lower, options, {});
  DialectRegistry registry;
  passes.getDependentDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
  static CallingThread callingThread;
  context.setThreadPool(callingThread);
}

FailureOr<std::vector<Messages>>
Session::runInParallel(size_t count, function_ref<LogicalResult(size_t)> work) {
  std::vector<Messages> results(count);
  std::atomic<size_t> next = 0;
  std::atomic<bool> hasFailed = false;
  // Numbers are taken in order, so all those below a failure are finished.
  auto drain = [&] {
    for (size_t number = 0; !hasFailed && (number = next++) < count;) {
      MessageScope own(results[number]);
      if (failed(work(number)))
        hasFailed = true;
    }
  };
  // A stop sets the context's action handler, which threads would share.
  size_t threads = stop ? 1 : std::min<size_t>(count, pool.getMaxConcurrency());
  if (threads > 1)
    shareContext();
  for (size_t thread = 1; thread < threads; ++thread)
    pool.async(drain);
  drain();
  pool.wait();
  if (!hasFailed)
    return results;
  for (const Messages &result : results)
    messages.append(result);
  return failure();
}

OwningOpRef<ModuleOp> einsum::copyToModule(Operation *function) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(function->getLoc());
  (*module)->setAttrs(function->getParentOp()->getAttrDictionary());
  module->push_back(function->clone());
  return module;
}

void einsum::mergeModules(Operation *into, Operation *from) {
  for (NamedAttribute attribute : from->getDiscardableAttrs())
    into->setAttr(attribute.getName(), attribute.getValue());
  Block &body = into->getRegion(0).front();
  for (Operation &op : llvm::make_early_inc_range(from->getRegion(0).front())) {
    auto name = op.getAttrOfType<StringAttr>(SymbolTable::getSymbolAttrName());
    Operation *first = name ? SymbolTable::lookupSymbolIn(into, name) : nullptr;
    if (!first)
      op.moveBefore(&body, body.end());
    else if (op.hasTrait<OpTrait::SymbolTable>())
      mergeModules(first, &op);
  }
}
