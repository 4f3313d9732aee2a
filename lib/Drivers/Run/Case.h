// What einsum-run is asked to compute: from its command line, or from a suite.

#ifndef EINSUM_LIB_DRIVERS_RUN_CASE_H
#define EINSUM_LIB_DRIVERS_RUN_CASE_H

#include "einsum/Compiler/Compiler.h"
#include "einsum/Reference/Array.h"

namespace einsum::run {

using namespace check;

/// Changes to an einsum whose extents are all known.
struct Adjustments {
  /// For each operand and then the result, words such as "fortran+offset1".
  std::vector<std::string> layouts;
  /// The labels whose extents are given at run time, or "all".
  std::string dynamic;
  /// The typical value of each of those: by default its own, and none if 0.
  std::optional<int64_t> hint;
  bool dynamicStrides = false;
  bool shrink = false;

  bool any() const {
    return !layouts.empty() || !dynamic.empty() || dynamicStrides || shrink;
  }
};

struct Case {
  std::string name, group;
  Source source;
  Adjustments adjustments;
  /// For each tensor as far as known: the view that the call passes, and the
  /// elements by which its address misses a multiple of 256 bytes.
  std::vector<View> views;
  std::vector<int64_t> misalignments;
  /// Takes the place of the command line's targets.
  std::string target;
  /// As the flags --schedule, --disable and --memory-limit.
  std::string schedule;
  std::vector<std::string> disabled;
  std::optional<int64_t> memoryLimit;

  bool expectsRefusal = false;
  std::optional<Shape> expectedShape;
  std::optional<ElementType> expectedType;

  EinsumSpec *spec() { return std::get_if<EinsumSpec>(&source); }
  const EinsumSpec *spec() const { return std::get_if<EinsumSpec>(&source); }
};

Result<std::vector<Case>> readSuite(const std::string &fileName);

/// Gives all operands the type `name`. "tf32" and "3xtf32" mean f32 with that
/// precision.
Status setType(EinsumSpec &spec, std::string_view name);

/// Applies the case's adjustments to its einsum, and fills in its views.
Status applyAdjustments(Case &testCase);

/// Such as "f64", "tf32", or "f16,f32" for operands of several types.
std::string describeTypes(const EinsumSpec &spec);

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_CASE_H
