#include "einsum/Plan/Step.h"

#include <algorithm>

namespace einsum::plan {
namespace {

/// Counted on the simulator, for arguments between -1 and 1.
struct MathFunction {
  std::string_view name;
  double inSingle, inDouble;
};
constexpr MathFunction mathFunctions[] = {
    {"math.cos", 19, 25},   {"math.erf", 15, 79},  {"math.exp", 10, 29},
    {"math.expm1", 21, 34}, {"math.log", 27, 24},  {"math.log10", 28, 27},
    {"math.log1p", 27, 32}, {"math.log2", 29, 27}, {"math.sin", 19, 25},
    {"math.tanh", 15, 29}};

double countFlops(const ScalarProgram &program, const ScalarOp &op) {
  auto isReal = [&](unsigned place) {
    const ScalarOp &factor = program.ops[place];
    return factor.name == "complex.create" && !factor.operands.empty() &&
           program.ops[factor.operands.back()].kind == ScalarOp::Kind::Constant;
  };
  if (op.name == "complex.mul")
    return std::ranges::any_of(op.operands, isReal) ? 2 : 6;
  if (op.name == "complex.add" || op.name == "complex.sub")
    return 2;
  for (const MathFunction &function : mathFunctions)
    if (op.name == function.name)
      return op.type == ElementType::F64 ? function.inDouble
                                         : function.inSingle;
  constexpr std::string_view arithmetic[] = {
      "arith.add", "arith.sub", "arith.mul", "arith.div",
      "arith.min", "arith.max", "math."};
  return std::ranges::any_of(
      arithmetic, [&](auto name) { return op.name.starts_with(name); });
}

} // namespace

double countFlops(const ScalarProgram &program) {
  double flops = 0;
  for (const ScalarOp &op : program.ops)
    flops += countFlops(program, op);
  return flops;
}

} // namespace einsum::plan
