#include "Observers.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;
using namespace einsum;

static thread_local Messages *currentMessages = nullptr;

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

static void collect(Diagnostic &diagnostic) {
  std::string text = format(diagnostic);
  for (const Diagnostic &note : diagnostic.getNotes())
    text += "\n  " + format(note);
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    currentMessages->remarks.push_back(std::move(text));
  else if (currentMessages->error.empty())
    currentMessages->error = std::move(text);
}

void MessageScope::listenTo(MLIRContext &context) {
  context.printOpOnDiagnostic(false);
  // MLIR hands what its own threads emit to the thread that started them.
  context.getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
    if (currentMessages)
      collect(diagnostic);
    return success(currentMessages != nullptr);
  });
}

namespace {
struct AfterPass : PassInstrumentation {
  AfterPass(std::string name, std::function<void(Operation *)> callback)
      : name(std::move(name)), callback(std::move(callback)) {}

  void runAfterPass(Pass *pass, Operation *op) override {
    if (pass->getArgument() == name)
      callback(op);
  }

  std::string name;
  std::function<void(Operation *)> callback;
};
} // namespace

void einsum::afterPass(PassManager &manager, std::string name,
                       std::function<void(Operation *)> callback) {
  manager.addInstrumentation(
      std::make_unique<AfterPass>(std::move(name), std::move(callback)));
}
