// What one launch computes, kept in its package so that the launch can be
// checked, counted and explained later. It is the compiler's own IR.

#ifndef EINSUM_PLAN_STEP_H
#define EINSUM_PLAN_STEP_H

#include "einsum/Plan/Plan.h"

namespace einsum::plan {

struct Step {
  /// The text of a func.func that holds one scheduled tile.launch. It is read
  /// as any stored .mlir file is, so it may need tile::upgrade.
  std::string ir;
  /// One for each argument of that function: a pointer, an i64 for an `index`,
  /// or a whole scalar.
  std::vector<Argument> arguments;
};

/// The bytes of Launch::step.
std::string encodeStep(const Step &step);

/// Reads a step of any version. Its arguments are checked against `signature`,
/// but its IR is not parsed.
Result<Step> decodeStep(std::string_view bytes, const Signature &signature);

} // namespace einsum::plan

#endif // EINSUM_PLAN_STEP_H
