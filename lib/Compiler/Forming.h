// Takes a module from the einsum dialect to host functions that fit the memory
// limit.

#ifndef EINSUM_LIB_COMPILER_FORMING_H
#define EINSUM_LIB_COMPILER_FORMING_H

#include "Session.h"

namespace einsum {

/// What --explain tells of a function's order.
struct OrderReport {
  /// A line for each step.
  std::vector<std::string> steps;
  /// The tree of its costliest contraction, if a drawing is asked for.
  std::string drawing;
  double log2Cost = 0;
};
using OrderReports = llvm::StringMap<OrderReport>;

/// Replaces `module`. `effort` is as in `EinsumSpec::optimize`. With the option
/// `explain`, `reports` gets an entry for each function.
mlir::LogicalResult formHostFunctions(Session &session,
                                      mlir::OwningOpRef<mlir::ModuleOp> &module,
                                      const std::string &effort,
                                      OrderReports &reports);

} // namespace einsum

#endif // EINSUM_LIB_COMPILER_FORMING_H
