// What the stages of one compilation share: the options, a context, threads,
// and a place for diagnostics.

#ifndef EINSUM_LIB_COMPILER_SESSION_H
#define EINSUM_LIB_COMPILER_SESSION_H

#include "einsum/Compiler/Pipelines.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ThreadPool.h"

namespace einsum {

struct Messages {
  /// The first error, with its notes.
  std::string error;
  /// Warnings and remarks.
  std::vector<std::string> remarks;

  void append(const Messages &later);
};

/// While it lives, the diagnostics that this thread emits go to `messages`.
class MessageScope {
public:
  explicit MessageScope(Messages &messages);
  ~MessageScope();
  MessageScope(const MessageScope &) = delete;
  MessageScope &operator=(const MessageScope &) = delete;

private:
  Messages *outer;
};

class Session {
public:
  Session(const CompileOptions &options, std::vector<const Target *> targets);

  /// Runs the stages from `first` to `last`, but nothing past `stop`. Verifies
  /// only what the last pass gives: kernels are long, and einsum-opt verifies
  /// after every pass.
  mlir::LogicalResult run(mlir::ModuleOp module, Stage first, Stage last,
                          const VariantOptions &variant,
                          const SearchSetup &search = {});
  mlir::LogicalResult run(mlir::ModuleOp module, Stage stage,
                          const VariantOptions &variant,
                          const SearchSetup &search = {}) {
    return run(module, stage, stage, variant, search);
  }

  /// Whether nothing runs after `stage`.
  bool stopsBy(Stage stage) const { return stop && stop->stage <= stage; }

  /// Calls `work` with each number below `count`, on several threads, and gives
  /// the messages of each call. After a failure, later calls may be left out,
  /// and the error of the lowest number becomes the session's.
  mlir::FailureOr<std::vector<Messages>>
  runInParallel(size_t count,
                llvm::function_ref<mlir::LogicalResult(size_t)> work);

  /// Reports an error that has no place in the source.
  mlir::LogicalResult fail(const llvm::Twine &message);

  const CompileOptions &options;
  std::vector<const Target *> targets;
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  /// Set only while the IR is wanted in place of code.
  std::optional<Stop> stop;
  Messages messages;
  Blame blame = Blame::Value;

private:
  void shareContext();

  llvm::DefaultThreadPool pool;
  MessageScope scope{messages};
};

/// A module that holds a copy of `function` alone, and has the attributes of
/// the module around it.
mlir::OwningOpRef<mlir::ModuleOp> copyToModule(mlir::Operation *function);

/// Moves the ops and attributes of `from` to `into`. Of two ops with one name,
/// such as a declaration that two kernels need, the first stays.
void mergeModules(mlir::Operation *into, mlir::Operation *from);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_SESSION_H
