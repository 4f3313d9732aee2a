// What one launch computes, as plain data, so that a sample of its blocks can
// be checked at full size with no compiler at hand.
//
// For each point p of the parallel loops:
//
//   sum = the combination of term(p, r) over all points r of the reduction
//         loops, from the combiner's identity
//   outputs[i](p) = result i of epilogue(sum, p)
//
// With no reduction loop the sum is term(p) itself.

#ifndef EINSUM_PLAN_STEP_H
#define EINSUM_PLAN_STEP_H

#include "einsum/Plan/Plan.h"

namespace einsum::plan {

// The numbers of this file's enumerators are stored in packages: add at the
// end.

/// One value of a scalar program. As in MLIR, an integer type gives only a
/// width, and the operation says whether its operands are signed.
struct ScalarOp {
  enum class Kind : uint8_t {
    Constant,  ///< `integer`, or `real` and `imaginary`.
    Load,      ///< The element of the step's input `index`.
    Scalar,    ///< The signature's scalar `index`.
    LoopIndex, ///< The position in the loop `index`.
    Size,      ///< The value of `size`.
    Sum,       ///< The finished sum. Only an epilogue has it.
    Apply,     ///< The operation `name` on `operands`.
  };

  Kind kind = Kind::Constant;
  /// MLIR's index type is I64, and i1 is Bool.
  ElementType type = ElementType::F32;
  unsigned index = 0;
  int64_t integer = 0;
  double real = 0, imaginary = 0;
  Expr size;
  /// The name of an operation of MLIR's arith, math or complex dialect, such as
  /// "arith.mulf". A comparison has its predicate too: "arith.cmpf.olt".
  std::string name;
  /// The places of earlier values of the program.
  std::vector<unsigned> operands;
};

struct ScalarProgram {
  std::vector<ScalarOp> ops;
  /// Places in `ops`.
  std::vector<unsigned> results;

  /// Appends `op` and gives its place.
  unsigned add(ScalarOp op) {
    ops.push_back(std::move(op));
    return ops.size() - 1;
  }
};

/// The real additions and multiplications of one run. A math function counts as
/// many as libdevice usually takes for it, or else as one.
double countFlops(const ScalarProgram &program);

struct Step {
  struct Loop {
    Expr extent;
    bool isReduction = false;
  };

  struct Operand {
    /// Of the element at which every loop is 0.
    Address address;
    ElementType type = ElementType::F32;
    /// In elements, one for each loop.
    std::vector<Expr> strides;
  };

  /// A part of a split sum. With the reduction loops `loops` read as one number
  /// x, the first of them fastest, position c of the parallel loop `selector`
  /// sums only c * chunk <= x < (c + 1) * chunk.
  struct Window {
    unsigned selector = 0;
    std::vector<unsigned> loops;
    Expr chunk;
  };

  using Precision = einsum::Precision;

  std::vector<Loop> loops;
  /// All that the term and the epilogue read. An output that is also read is
  /// listed on both sides.
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  /// It has one result, of the type in which the sum is kept. A step with no
  /// reduction loop may leave it empty and do all its work in the epilogue.
  ScalarProgram term;
  /// The operation that combines two terms, named as in a ScalarOp, such as
  /// "arith.addf", "complex.add", "arith.ori" or "arith.maximumf". It may be
  /// empty if there is no reduction loop.
  std::string combiner;
  /// It has one result for each output. Empty stores the sum in the one output.
  ScalarProgram epilogue;
  Precision precision = Precision::IEEE;
  std::optional<Window> window;
  /// At most one: the step that computes the input `fedInput`, in the same
  /// launch. That input and the feeder's one output have no address.
  std::vector<Step> feeder;
  unsigned fedInput = 0;
  /// For each loop of the feeder, the loop of this step whose position it has.
  std::vector<std::optional<unsigned>> fedLoops;
  /// The schedule in a few words, for reports.
  std::string schedule;

  /// Whether `operand` is the very input that the feeder computes.
  bool isFed(const Operand &operand) const {
    return !feeder.empty() && &operand == &inputs[fedInput];
  }
};

/// The most steps in one launch.
constexpr unsigned maxChainLength = 8;

/// The bytes of Launch::step.
std::string encodeStep(const Step &step);

/// Reads a step of a function with `signature`, and checks that every index in
/// it is in range.
Result<Step> decodeStep(std::string_view bytes, const Signature &signature);

} // namespace einsum::plan

#endif // EINSUM_PLAN_STEP_H
