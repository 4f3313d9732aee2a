#include "einsum/Plan/Step.h"

#include "einsum/Plan/Encoding.h"

#include <algorithm>
#include <bit>

namespace einsum::plan {
namespace {

/// Version 2 lets a step have a feeder.
constexpr int stepVersion = 2;

void transferNumber(Writer &io, double value) {
  io.field(std::bit_cast<int64_t>(value));
}

void transferNumber(Reader &io, double &value) {
  int64_t bits = 0;
  io.field(bits);
  value = std::bit_cast<double>(bits);
}

template <typename IO, typename T>
void transferProgram(IO &io, T &program) {
  io.list(program.ops, [&](auto &op) {
    io.choice(op.kind, ScalarOp::Kind::Apply);
    io.choice(op.type, ElementType::C128);
    switch (op.kind) {
    case ScalarOp::Kind::Constant:
      io.field(op.integer);
      transferNumber(io, op.real);
      transferNumber(io, op.imaginary);
      break;
    case ScalarOp::Kind::Size:
      io.field(op.size);
      break;
    case ScalarOp::Kind::Apply:
      io.field(op.name);
      io.field(op.operands);
      break;
    default:
      io.field(op.index);
    }
  });
  io.field(program.results);
}

template <typename IO, typename T>
void transferStep(IO &io, T &step) {
  io.list(step.loops, [&](auto &loop) {
    io.field(loop.extent);
    io.field(loop.isReduction);
  });
  auto transferOperand = [&](auto &operand) {
    io.field(operand.address.tensor);
    io.field(operand.address.offset);
    io.choice(operand.type, ElementType::C128);
    io.field(operand.strides);
  };
  io.list(step.inputs, transferOperand);
  io.list(step.outputs, transferOperand);
  transferProgram(io, step.term);
  io.field(step.combiner);
  transferProgram(io, step.epilogue);
  io.choice(step.precision, lastPrecision);
  io.field(step.schedule);
}

template <typename IO, typename T>
void transferWindow(IO &io, T &window) {
  io.field(window.selector);
  io.field(window.loops);
  io.field(window.chunk);
}

bool allBelow(const std::vector<unsigned> &values, size_t limit) {
  return std::ranges::all_of(values, [&](unsigned v) { return v < limit; });
}

bool isWellFormed(const ScalarProgram &program, const Step &step,
                  const Signature &signature, bool hasSum) {
  for (size_t place = 0; place < program.ops.size(); ++place) {
    const ScalarOp &op = program.ops[place];
    using Kind = ScalarOp::Kind;
    if ((op.kind == Kind::Load && op.index >= step.inputs.size()) ||
        (op.kind == Kind::Scalar && op.index >= signature.scalars.size()) ||
        (op.kind == Kind::LoopIndex && op.index >= step.loops.size()) ||
        (op.kind == Kind::Sum && !hasSum) || !allBelow(op.operands, place))
      return false;
  }
  return allBelow(program.results, program.ops.size());
}

/// What is wrong with `step`, or null.
const char *findFlaw(const Step &step, const Signature &signature) {
  auto fits = [&](const Step::Operand &operand) {
    return operand.strides.size() == step.loops.size() &&
           (!operand.address.tensor ||
            *operand.address.tensor < signature.tensors.size());
  };
  if (!std::ranges::all_of(step.inputs, fits) ||
      !std::ranges::all_of(step.outputs, fits))
    return "an operand names no tensor, or lacks a stride for each loop";

  bool hasTerm = !step.term.results.empty();
  if (step.term.results.size() > 1 ||
      !isWellFormed(step.term, step, signature, /*hasSum=*/false))
    return "its term is malformed";
  if (std::ranges::any_of(step.loops, &Step::Loop::isReduction) &&
      (!hasTerm || step.combiner.empty()))
    return "it has a reduction loop, but no term or no combiner";

  size_t stored = step.epilogue.results.size();
  if (stored == 0 && hasTerm)
    stored = 1;
  if (stored != step.outputs.size() ||
      !isWellFormed(step.epilogue, step, signature, hasTerm))
    return "its epilogue is malformed";

  auto isLoop = [&](unsigned loop, bool isReduction) {
    return loop < step.loops.size() &&
           step.loops[loop].isReduction == isReduction;
  };
  if (step.window &&
      (!isLoop(step.window->selector, false) ||
       !std::ranges::all_of(step.window->loops,
                            [&](unsigned loop) { return isLoop(loop, true); })))
    return "its window names the wrong loops";

  if (step.feeder.empty())
    return nullptr;
  const Step &feeder = step.feeder.front();
  if (step.fedInput >= step.inputs.size() || feeder.outputs.size() != 1 ||
      feeder.outputs[0].type != step.inputs[step.fedInput].type ||
      feeder.window || step.fedLoops.size() != feeder.loops.size() ||
      std::ranges::any_of(step.fedLoops, [&](std::optional<unsigned> loop) {
        return loop && *loop >= step.loops.size();
      }))
    return "its feeder does not fit it";
  return findFlaw(feeder, signature);
}

void writeStep(Writer &io, const Step &step) {
  transferStep(io, step);
  io.field(step.window.has_value());
  if (step.window)
    transferWindow(io, *step.window);
  io.field(!step.feeder.empty());
  if (step.feeder.empty())
    return;
  io.field(step.fedInput);
  io.field(step.fedLoops);
  writeStep(io, step.feeder.front());
}

/// `room` is the number of steps that the chain may still have.
void readStep(Reader &io, Step &step, int version, unsigned room) {
  transferStep(io, step);
  bool hasWindow = false, hasFeeder = false;
  io.field(hasWindow);
  if (hasWindow)
    transferWindow(io, step.window.emplace());
  if (version >= 2)
    io.field(hasFeeder);
  if (!hasFeeder)
    return;
  if (room == 1)
    return io.fail();
  io.field(step.fedInput);
  io.field(step.fedLoops);
  readStep(io, step.feeder.emplace_back(), version, room - 1);
}

} // namespace

std::string encodeStep(const Step &step) {
  Writer io;
  io.field(stepVersion);
  writeStep(io, step);
  return io.take();
}

Result<Step> decodeStep(std::string_view bytes, const Signature &signature) {
  auto refuse = [](const char *cause) {
    return makeError(EINSUM_ERROR_INVALID_PACKAGE,
                     "the description of a launch cannot be read: %s", cause);
  };
  if (bytes.empty())
    return refuse("the package was saved without descriptions");
  Reader io(bytes);
  int version = 0;
  io.field(version);
  if (version < 1 || version > stepVersion)
    return refuse("it is from a later version of einsumc");
  Step step;
  readStep(io, step, version, maxChainLength);
  if (!io.finished())
    return refuse("it is damaged");
  if (const char *flaw = findFlaw(step, signature))
    return refuse(flaw);
  return step;
}

} // namespace einsum::plan
