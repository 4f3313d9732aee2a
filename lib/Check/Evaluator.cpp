#include "einsum/Check/Evaluator.h"

#include <algorithm>

namespace einsum::check {

using Kind = plan::ScalarOp::Kind;

Result<Evaluator> Evaluator::create(const plan::ScalarProgram &program,
                                    const plan::Bindings &bindings) {
  Evaluator evaluator;
  for (const plan::ScalarOp &op : program.ops) {
    unsigned place = evaluator.values.size();
    Number &value = evaluator.values.emplace_back();
    if (op.kind == Kind::Constant) {
      value = {.value = {op.real, op.imaginary}, .integer = op.integer};
      continue;
    }
    if (op.kind == Kind::Size) {
      value.integer = op.size.evaluate(bindings).value_or(0);
      continue;
    }
    Instruction instruction = {op.kind, place, op.index, {}, {}};
    if (op.kind == Kind::Apply) {
      ElementType from =
          op.operands.empty() ? op.type : program.ops[op.operands[0]].type;
      Result<Operation> found =
          Operation::find(op.name, op.operands.size(), from, op.type);
      if (!found.ok())
        return found.status();
      instruction.operation = *found;
      instruction.operands.fill(op.operands[0]);
      std::ranges::copy(op.operands, instruction.operands.begin());
    }
    evaluator.instructions.push_back(instruction);
  }
  return evaluator;
}

Evaluator Evaluator::slice(unsigned place) const {
  Evaluator part;
  part.values = values;
  std::vector<bool> needed(values.size());
  needed[place] = true;
  for (auto it = instructions.rbegin(); it != instructions.rend(); ++it) {
    if (!needed[it->place])
      continue;
    part.instructions.push_back(*it);
    if (it->kind == Kind::Apply)
      for (unsigned operand : it->operands)
        needed[operand] = true;
  }
  std::ranges::reverse(part.instructions);
  return part;
}

std::vector<unsigned> Evaluator::indicesOf(Kind kind) const {
  std::vector<unsigned> indices;
  for (const Instruction &instruction : instructions)
    if (instruction.kind == kind &&
        std::ranges::count(indices, instruction.index) == 0)
      indices.push_back(instruction.index);
  return indices;
}

void Evaluator::run(const Leaves &leaves) {
  for (const auto &[kind, place, index, operands, operation] : instructions) {
    switch (kind) {
    case Kind::Load:
      values[place] = leaves.loads[index];
      break;
    case Kind::Scalar:
      values[place] = leaves.scalars[index];
      break;
    case Kind::LoopIndex:
      values[place].integer = leaves.position[index];
      break;
    case Kind::Sum:
      values[place] = leaves.sum;
      break;
    default:
      values[place] = operation(values[operands[0]], values[operands[1]],
                                values[operands[2]]);
    }
  }
}

} // namespace einsum::check
