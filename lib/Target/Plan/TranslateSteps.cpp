#include "HostValues.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Target/Plan/TranslateToPlan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace einsum;
using plan::ScalarOp;
using plan::Step;

static std::string getOpName(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  return op->getResult(0).getType().isTF32() ? name + ".tf32" : name;
}

static void setConstant(ScalarOp &op, Attribute value) {
  if (auto parts = dyn_cast<ArrayAttr>(value)) {
    op.real = cast<FloatAttr>(parts[0]).getValueAsDouble();
    op.imaginary = cast<FloatAttr>(parts[1]).getValueAsDouble();
  } else if (auto real = dyn_cast<FloatAttr>(value)) {
    op.real = real.getValueAsDouble();
  } else {
    APInt integer = cast<IntegerAttr>(value).getValue();
    op.integer = integer.getBitWidth() == 1 ? int64_t{integer.isOne()}
                                            : integer.getSExtValue();
  }
}

namespace {
class ProgramBuilder {
public:
  explicit ProgramBuilder(const HostValues &values) : values(values) {}

  /// The block's arguments are `sums` totals, and then the step's
  /// inputs from `firstInput` on.
  plan::ScalarProgram build(Block &block, size_t sums, unsigned firstInput) {
    for (BlockArgument argument : block.getArguments()) {
      bool isSum = argument.getArgNumber() < sums;
      places[argument] = program.add(
          {.kind = isSum ? ScalarOp::Kind::Sum : ScalarOp::Kind::Load,
           .type = getPlanType(argument.getType()),
           .index = isSum ? argument.getArgNumber() : firstInput++});
    }
    for (Operation &op : block.without_terminator())
      for (Value result : op.getResults())
        add(result);
    for (Value result : block.getTerminator()->getOperands())
      program.results.push_back(add(result));
    return std::move(program);
  }

private:
  unsigned add(Value value) {
    if (auto it = places.find(value); it != places.end())
      return it->second;
    Type type = value.getType();
    ScalarOp op{.type =
                    type.isTF32() ? plan::ElementType::F32 : getPlanType(type)};
    Attribute constant;
    if (matchPattern(value, m_Constant(&constant))) {
      setConstant(op, constant);
    } else if (auto position = value.getDefiningOp<tile::IndexOp>()) {
      op.kind = ScalarOp::Kind::LoopIndex;
      op.index = position.getLoop();
    } else if (std::optional<unsigned> scalar = values.findScalar(value)) {
      op.kind = ScalarOp::Kind::Scalar;
      op.index = *scalar;
    } else if (std::optional<plan::Expr> size = values.findInteger(value)) {
      op.kind = ScalarOp::Kind::Size;
      op.size = *size;
    } else {
      op.kind = ScalarOp::Kind::Apply;
      op.name = getOpName(value.getDefiningOp());
      for (Value operand : value.getDefiningOp()->getOperands())
        op.operands.push_back(add(operand));
    }
    return places[value] = program.add(std::move(op));
  }

  const HostValues &values;
  plan::ScalarProgram program;
  DenseMap<Value, unsigned> places;
};
} // namespace

static FailureOr<Step> translateStep(tile::KernelOp kernel,
                                     const HostValues &values) {
  auto extents = values.apply(kernel.getExtents(), kernel.getSymbols());
  if (failed(extents))
    return failure();
  // The symbols translate, so no other map can fail.
  auto apply = [&](AffineMap map) {
    return *values.apply(map, kernel.getSymbols());
  };
  Step step;
  for (auto [loop, extent] : llvm::enumerate(*extents))
    step.loops.push_back(
        {extent, llvm::is_contained(kernel.getReductions(), loop)});

  size_t inputs = kernel.getBuffers().size() - kernel.getOutputs().size();
  for (auto [number, buffer] : llvm::enumerate(kernel.getBuffers())) {
    FailureOr<plan::Address> address =
        tile::isLink(buffer) ? plan::Address() : values.getAddress(buffer);
    if (failed(address))
      return failure();
    if (tile::isLink(buffer) && number < inputs)
      step.fedInput = number;
    Type type = cast<tile::BufferType>(buffer.getType()).getElementType();
    (number < inputs ? step.inputs : step.outputs)
        .push_back(
            {*address, getPlanType(type), apply(kernel.getStrideMap(number))});
  }

  size_t sums = kernel.getStateTypes().size();
  if (sums != 0) {
    step.term = ProgramBuilder(values).build(kernel.getTerm().front(),
                                             /*sums=*/0, 0);
    Operation *combiner = sums == 1 ? kernel.getCombiner(0) : nullptr;
    step.combiner = combiner ? getOpName(combiner) : "a merge region";
  }
  step.epilogue = ProgramBuilder(values).build(
      kernel.getEpilogue().front(), sums, kernel.getTermInputs().size());
  step.precision = kernel.getPrecision();
  if (std::optional<uint64_t> selector = kernel.getSplitLoop()) {
    ArrayRef<int64_t> loops = kernel.getSplitOverAttr();
    step.window = Step::Window{static_cast<unsigned>(*selector),
                               {loops.begin(), loops.end()},
                               apply(kernel.getSplitChunkAttr().getValue())[0]};
  }
  // Steps show the schedule that a user could give to get them.
  auto unsplit =
      kernel->getAttrOfType<tile::ScheduleAttr>(tile::unsplitAttrName);
  if (tile::ScheduleAttr schedule =
          unsplit ? unsplit : kernel.getScheduleAttr())
    step.schedule = schedule.getValue().str();
  if (tile::KernelOp feeder = kernel.getFeeder()) {
    FailureOr<Step> before = translateStep(feeder, values);
    if (failed(before))
      return failure();
    step.feeder.push_back(std::move(*before));
    for (int loop :
         tile::pairLoops(feeder, kernel).value_or(SmallVector<int, 8>()))
      step.fedLoops.push_back(loop < 0 ? std::nullopt
                                       : std::optional<unsigned>(loop));
  }
  return step;
}

FailureOr<std::vector<Step>> einsum::translateSteps(func::FuncOp function) {
  HostValues values(function);
  std::vector<Step> steps;
  for (tile::LaunchOp launch : tile::launchesOf(function)) {
    FailureOr<Step> step = translateStep(launch.getLast(), values);
    if (failed(step))
      return failure();
    steps.push_back(std::move(*step));
  }
  return steps;
}
