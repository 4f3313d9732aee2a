// What the driver learns from MLIR while passes run: diagnostics, and the IR
// between passes.

#ifndef EINSUM_LIB_COMPILER_OBSERVERS_H
#define EINSUM_LIB_COMPILER_OBSERVERS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/Pass/PassManager.h"

#include <string>
#include <vector>

namespace einsum {

struct Messages {
  /// The first error, with its notes.
  std::string error;
  /// Warnings and remarks.
  std::vector<std::string> remarks;
};

/// While it lives, the diagnostics that this thread emits go to `messages`.
class MessageScope {
public:
  explicit MessageScope(Messages &messages);
  ~MessageScope();
  MessageScope(const MessageScope &) = delete;
  MessageScope &operator=(const MessageScope &) = delete;

  /// Call once for each context whose diagnostics are to be collected.
  static void listenTo(mlir::MLIRContext &context);

private:
  Messages *outer;
};

/// Calls `callback` with each op on which the pass with the argument `name` has
/// run. The calls come one at a time.
void afterPass(mlir::PassManager &manager, std::string name,
               std::function<void(mlir::Operation *)> callback);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_OBSERVERS_H
