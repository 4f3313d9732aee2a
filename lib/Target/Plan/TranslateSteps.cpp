#include "HostValues.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Target/Plan/TranslateToPlan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace einsum;
using plan::ScalarOp;
using plan::Step;

static StringRef getCombinerName(tile::Combiner combiner, Type type) {
  auto pick = [&](StringRef integer, StringRef real, StringRef complex = "") {
    if (isa<ComplexType>(type))
      return complex;
    return isa<FloatType>(type) ? real : integer;
  };
  switch (combiner) {
  case tile::Combiner::Add:
    return pick("arith.addi", "arith.addf", "complex.add");
  case tile::Combiner::Mul:
    return pick("arith.muli", "arith.mulf", "complex.mul");
  case tile::Combiner::And:
    return "arith.andi";
  case tile::Combiner::Or:
    return "arith.ori";
  case tile::Combiner::Max:
    return pick("arith.maxsi", "arith.maximumf");
  case tile::Combiner::Min:
    return pick("arith.minsi", "arith.minimumf");
  case tile::Combiner::MaxUnsigned:
    return "arith.maxui";
  case tile::Combiner::MinUnsigned:
    return "arith.minui";
  case tile::Combiner::MaxNumber:
    return "arith.maxnumf";
  case tile::Combiner::MinNumber:
    return "arith.minnumf";
  }
  llvm_unreachable("not a combiner");
}

static Step::Precision getPrecision(tile::Precision precision) {
  if (precision == tile::Precision::IEEE)
    return Step::Precision::IEEE;
  return precision == tile::Precision::TF32 ? Step::Precision::TF32
                                            : Step::Precision::ThreeTF32;
}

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

  /// The block's arguments are the sum, if `takesSum`, and then the step's
  /// inputs from `firstInput` on.
  plan::ScalarProgram build(Block &block, bool takesSum, unsigned firstInput) {
    for (BlockArgument argument : block.getArguments()) {
      bool isSum = takesSum && argument.getArgNumber() == 0;
      places[argument] = program.add(
          {.kind = isSum ? ScalarOp::Kind::Sum : ScalarOp::Kind::Load,
           .type = getPlanType(argument.getType()),
           .index = isSum ? 0 : firstInput++});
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

  Type sumType = kernel.getAccumulatorType();
  if (sumType) {
    step.term = ProgramBuilder(values).build(kernel.getTerm().front(),
                                             /*takesSum=*/false, 0);
    step.combiner = getCombinerName(kernel.getCombiner(), sumType);
  }
  step.epilogue = ProgramBuilder(values).build(kernel.getEpilogue().front(),
                                               sumType != nullptr,
                                               kernel.getTermInputs().size());
  step.precision = getPrecision(kernel.getPrecision());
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
  for (const tile::KernelChain &chain : tile::chainsOf(function.front())) {
    FailureOr<Step> step = translateStep(chain.back(), values);
    if (failed(step))
      return failure();
    steps.push_back(std::move(*step));
  }
  return steps;
}
