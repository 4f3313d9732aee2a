// Takes each function from the einsum dialect to a host function, once for each
// chip.

#ifndef EINSUM_LIB_COMPILER_FORMING_H
#define EINSUM_LIB_COMPILER_FORMING_H

#include "Session.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace einsum {

/// What --explain tells of a function's order.
struct OrderReport {
  /// A line for each step.
  std::vector<std::string> steps;
  /// The tree of its costliest contraction, if a drawing is asked for.
  std::string drawing;
  double log2Cost = 0;
};

/// A function after `Stage::Fit`, or after the session's stop.
struct FormedFunction {
  /// Holds the function alone.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  OrderReport order;

  mlir::func::FuncOp get() const {
    return *module.get().getOps<mlir::func::FuncOp>().begin();
  }
};

/// A function as it is for the session's first target and, on demand, for other
/// chips. Each chip gets its own order, fusion and chains, but see
/// `sharesOrder` and `formFor`.
class FunctionFormer {
public:
  /// `source` is an op of a simplified module. `effort` is as in
  /// `EinsumSpec::optimize`.
  FunctionFormer(Session &session, mlir::Operation *source, std::string effort)
      : session(session), start(copyToModule(source)),
        effort(std::move(effort)) {}

  /// Comes before all other calls.
  mlir::LogicalResult formFirst();
  FormedFunction &getFirst() { return first; }

  /// The function for the variant's chip, or null after an error. That is the
  /// first target's if either has slices that were cut for its own kernels:
  /// ranges of slices add up across GPUs only if all variants cut them alike.
  /// So it is, too, if only the first target's meets the memory limit.
  const FormedFunction *formFor(const VariantOptions &variant);

private:
  mlir::LogicalResult form(FormedFunction &formed,
                           const VariantOptions &variant);
  mlir::LogicalResult formWithinLimit(Messages &messages);
  bool sharesOrder() const;

  Session &session;
  mlir::OwningOpRef<mlir::ModuleOp> start;
  std::string effort;
  /// As in `SearchSetup`.
  std::optional<int64_t> budget;
  /// The function after `Stage::Order`, if all chips take the first one's.
  mlir::OwningOpRef<mlir::ModuleOp> ordered;
  FormedFunction first;
  /// By target, and by whether it is for portable code. One without a module
  /// stands for `first`.
  std::map<std::pair<const Target *, bool>, FormedFunction> others;
};

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_FORMING_H
