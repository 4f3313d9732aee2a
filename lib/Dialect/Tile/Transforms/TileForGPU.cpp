// The one skeleton of every kernel: find the block's tile, accumulate over K if
// there is one, apply the epilogue, store.

#include "Grid.h"
#include "Scalars.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Schedule/Mapping.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace einsum::tile {
#define GEN_PASS_DEF_TILEFORGPUPASS
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace einsum::tile

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

static Type elementTypeOf(Value tile) {
  return cast<RegistersType>(tile.getType()).getElementType();
}

namespace {
using ScalarBody = function_ref<SmallVector<Value>(ValueRange elements)>;

class KernelBuilder {
public:
  KernelBuilder(KernelOp op, const Problem &problem, const Target &target)
      : op(op), problem(problem), schedule(op.getScheduleAttr().getValue()),
        mapping(mapSchedule(problem, schedule, target)),
        builder(op.getLoc(), op), grid(op, problem, schedule, target, builder),
        shared(problem.operands.size()) {}

  void build();

private:
  using Operands = llvm::iota_range<int>;
  Type elementType(int operand) {
    return cast<BufferType>(op.getBuffers()[operand].getType())
        .getElementType();
  }

  void fillRegion(Region &region, ValueRange tiles, ScalarBody body);
  ValueRange map(ValueRange inputs, TypeRange elements, const Layout &layout,
                 ScalarBody body);
  Value reduce(Value total, ValueRange inputs, const Layout &layout,
               ScalarBody body);
  Value identity(const Layout &layout);

  Value buildView(int operand);
  Value allocate(Type element, const Layout &layout);
  /// Retires the main loop's shared tiles, so that their memory can be reused.
  void endMainLoop();
  bool stageInputs(Operands inputs, const Tiles &tiles);
  SmallVector<Value> holdInputs(Operands inputs, const Tiles &tiles);
  Value readCondition(int operand);

  bool isRagged(int axis) const;
  bool vanishesPastEdges(Value value) const;
  Value buildMask(const Layout &layout, const Tiles &tiles);
  Value buildFactor(Value factor, ValueRange inputs, const Layout &layout,
                    const Tiles &tiles);
  Value multiply(Value total, ValueRange inputs, const Tiles &tiles);
  Value accumulate(Value total, ValueRange inputs, const Tiles &tiles);
  Value buildStep(Value total, const Tiles &tiles);
  Value buildSum(const Tiles &tiles);
  Value combineParts(Value total);
  void buildEpilogue(Value total, const Tiles &tiles);

  KernelOp op;
  const Problem &problem;
  const Schedule &schedule;
  Mapping mapping;
  ImplicitLocOpBuilder builder;
  Grid grid;
  /// For each operand.
  SmallVector<Value> views, shared;
};
} // namespace

//===----------------------------------------------------------------------===//
// Scalar regions
//===----------------------------------------------------------------------===//

void KernelBuilder::fillRegion(Region &region, ValueRange tiles,
                               ScalarBody body) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region);
  for (Value tile : tiles)
    block->addArgument(elementTypeOf(tile), builder.getLoc());
  YieldOp::create(builder, body(block->getArguments()));
}

ValueRange KernelBuilder::map(ValueRange inputs, TypeRange elements,
                              const Layout &layout, ScalarBody body) {
  auto types = llvm::map_to_vector(elements, [&](Type element) -> Type {
    return RegistersType::get(element, layout);
  });
  auto mapped = MapOp::create(builder, types, inputs);
  fillRegion(mapped.getBody(), inputs, body);
  return mapped.getResults();
}

Value KernelBuilder::reduce(Value total, ValueRange inputs,
                            const Layout &layout, ScalarBody body) {
  auto reduced = ReduceOp::create(builder, total.getType(), total, inputs,
                                  LayoutAttr::get(op.getContext(), layout));
  fillRegion(reduced.getBody(), reduced.getOperands(), body);
  return reduced;
}

Value KernelBuilder::identity(const Layout &layout) {
  Type type = op.getAccumulatorType();
  return map({}, type, layout, [&](ValueRange) {
    return SmallVector<Value>{buildIdentity(builder, op.getCombiner(), type)};
  })[0];
}

//===----------------------------------------------------------------------===//
// Moving operands
//===----------------------------------------------------------------------===//

Value KernelBuilder::buildView(int operand) {
  SmallVector<int32_t> ranks;
  SmallVector<Size> extents, strides;
  for (const Modes &modes : mapping.operands[operand].view.axes) {
    ranks.push_back(static_cast<int32_t>(modes.size()));
    for (const Mode &mode : modes) {
      extents.push_back(mode.extent);
      strides.push_back(mode.stride);
    }
  }
  MLIRContext *context = op.getContext();
  unsigned symbols = op.getSymbols().size();
  return ViewOp::create(builder, ViewType::get(context, elementType(operand)),
                        op.getBuffers()[operand], op.getSymbols(), ranks,
                        toMap(extents, symbols, context),
                        toMap(strides, symbols, context));
}

Value KernelBuilder::allocate(Type element, const Layout &layout) {
  return AllocOp::create(builder, SharedType::get(op.getContext(), element),
                         ArrayRef<int32_t>(layout.shape), 1, nullptr);
}

void KernelBuilder::endMainLoop() {
  if (mapping.stageBytes > 0 && mapping.epilogueBytes > 0)
    gpu::BarrierOp::create(builder);
}

/// Whether `operand` is read at all, or null if it always is.
Value KernelBuilder::readCondition(int operand) {
  if (!problem.operands[operand].conditional)
    return nullptr;
  Block &epilogue = op.getEpilogue().front();
  size_t later =
      op.getTermInputs().size() + op.getEpilogueInputs().size() - operand;
  std::optional<Condition> condition =
      conditionOf(epilogue.getArguments().take_back(later).front());
  if (!condition)
    return nullptr;
  IRMapping scalars;
  Value value = cloneValue(builder, condition->value, epilogue, scalars);
  if (condition->wanted)
    return value;
  return arith::XOrIOp::create(builder, value,
                               arith::ConstantIntOp::create(builder, 1, 1));
}

/// Fills the shared tiles of the staged inputs. False if there are none.
bool KernelBuilder::stageInputs(Operands inputs, const Tiles &tiles) {
  bool copied = false;
  SmallVector<std::pair<Value, int>> loaded;
  for (int input : inputs) {
    const OperandMapping &mapped = mapping.operands[input];
    if (!mapped.copy)
      continue;
    copied |= mapped.async;
    // Warps beyond those of the layout repeat it, and so stay idle.
    Layout layout = *mapped.copy;
    layout.warps.resize(schedule.warps.size());
    if (mapped.async)
      CopyOp::create(builder, views[input], tiles, shared[input], nullptr,
                     nullptr, LayoutAttr::get(op.getContext(), layout));
    else
      loaded.emplace_back(
          LoadOp::create(builder,
                         RegistersType::get(elementType(input), layout),
                         views[input], tiles, readCondition(input)),
          input);
  }
  if (copied)
    CommitOp::create(builder);
  for (auto [value, input] : loaded)
    WriteOp::create(builder, value, shared[input], nullptr);
  if (copied)
    WaitOp::create(builder, 0);
  return copied || !loaded.empty();
}

/// The inputs in the layouts that the arithmetic wants.
SmallVector<Value> KernelBuilder::holdInputs(Operands inputs,
                                             const Tiles &tiles) {
  if (stageInputs(inputs, tiles)) {
    if (llvm::any_of(inputs, [&](int input) {
          return mapping.operands[input].factor.has_value();
        }))
      FenceOp::create(builder);
    gpu::BarrierOp::create(builder);
  }
  SmallVector<Value> held;
  for (int input : inputs) {
    auto type =
        RegistersType::get(elementType(input), mapping.operands[input].held);
    if (mapping.operands[input].factor)
      held.push_back(shared[input]);
    else if (shared[input])
      held.push_back(ReadOp::create(builder, type, shared[input], nullptr));
    else
      held.push_back(LoadOp::create(builder, type, views[input], tiles,
                                    readCondition(input)));
  }
  return held;
}

//===----------------------------------------------------------------------===//
// The sum
//===----------------------------------------------------------------------===//

/// Whether threads hold positions on this K axis that the sum does not have.
bool KernelBuilder::isRagged(int axis) const {
  const Axis &description = schedule.axes[axis];
  return description.role == Role::K &&
         (!problem.extentOf(description)
               .isMultipleOf(description.tile, problem.facts) ||
          llvm::any_of(mapping.total.threads(), [&](Bit bit) {
            return bit.axis == axis && !isFull(bit, mapping.total.shape);
          }));
}

/// Inputs read as zero past their edges. Often that makes a mask needless.
bool KernelBuilder::vanishesPastEdges(Value value) const {
  return llvm::all_of(llvm::seq<int>(schedule.axes.size()), [&](int axis) {
    return !isRagged(axis) || vanishes(value, [&](BlockArgument input) {
      return mapping.operands[input.getArgNumber()].view.spans(axis);
    });
  });
}

Value KernelBuilder::buildMask(const Layout &layout, const Tiles &tiles) {
  auto extents = llvm::map_to_vector(
      schedule.axes, [&](const Axis &axis) { return problem.extentOf(axis); });
  auto type = RegistersType::get(
      builder.getI1Type(),
      layout.project([&](int axis) { return isRagged(axis); }));
  return MaskOp::create(builder, type, op.getSymbols(),
                        toMap(extents, op.getSymbols().size(), op.getContext()),
                        tiles);
}

Value KernelBuilder::buildFactor(Value factor, ValueRange inputs,
                                 const Layout &layout, const Tiles &tiles) {
  Block &term = op.getTerm().front();
  SmallVector<unsigned> used = argumentsOf(factor, term);
  auto sources =
      llvm::map_to_vector(used, [&](unsigned input) { return inputs[input]; });
  bool masked = !vanishesPastEdges(factor);
  if (masked)
    sources.push_back(buildMask(layout, tiles));
  else if (isa<BlockArgument>(factor) &&
           mapping.operands[used[0]].held == layout)
    return sources[0];
  return map(sources, factor.getType(), layout, [&](ValueRange elements) {
    IRMapping scalars;
    for (auto [input, element] : llvm::zip_first(used, elements))
      scalars.map(term.getArgument(input), element);
    Value value = cloneValue(builder, factor, term, scalars);
    if (masked)
      value = arith::SelectOp::create(
          builder, elements.back(), value,
          buildIdentity(builder, Combiner::Add, value.getType()));
    return SmallVector<Value>{value};
  })[0];
}

Value KernelBuilder::multiply(Value total, ValueRange inputs,
                              const Tiles &tiles) {
  Product product = matchProduct(op).value_or(Product());
  if (mapping.swapped)
    std::swap(product.lhs, product.rhs);
  Value lhs = buildFactor(product.lhs.value, inputs, mapping.lhs, tiles);
  Value rhs = buildFactor(product.rhs.value, inputs, mapping.rhs, tiles);
  if (schedule.usesWarpgroups())
    return WgmmaOp::create(builder, total.getType(), lhs, rhs, total, nullptr,
                           schedule.instruction->name,
                           LayoutAttr::get(op.getContext(), mapping.lhs),
                           LayoutAttr::get(op.getContext(), mapping.rhs),
                           product.lhs.isUnsigned, product.rhs.isUnsigned);
  bool compensated = product.type == Multiplicand::TF32 &&
                     op.getPrecision() == Precision::TF32x3;
  return MmaOp::create(builder, total.getType(), lhs, rhs, total,
                       schedule.instruction->name, product.lhs.isUnsigned,
                       product.rhs.isUnsigned, compensated);
}

Value KernelBuilder::accumulate(Value total, ValueRange inputs,
                                const Tiles &tiles) {
  Block &term = op.getTerm().front();
  bool addsZeros =
      llvm::is_contained({Combiner::Add, Combiner::Or}, op.getCombiner());
  bool masked = addsZeros
                    ? !vanishesPastEdges(term.getTerminator()->getOperand(0))
                    : llvm::any_of(llvm::seq<int>(schedule.axes.size()),
                                   [&](int axis) { return isRagged(axis); });
  SmallVector<Value> sources(inputs);
  if (masked)
    sources.push_back(buildMask(mapping.terms, tiles));
  return reduce(total, sources, mapping.terms, [&](ValueRange elements) {
    IRMapping scalars;
    scalars.map(term.getArguments(), elements.drop_front());
    Value next = buildAccumulate(builder, op, elements[0], scalars);
    if (masked)
      next =
          arith::SelectOp::create(builder, elements.back(), next, elements[0]);
    return SmallVector<Value>{next};
  });
}

Value KernelBuilder::buildStep(Value total, const Tiles &tiles) {
  SmallVector<Value> inputs =
      holdInputs(llvm::seq<int>(op.getTermInputs().size()), tiles);
  return schedule.instruction ? multiply(total, inputs, tiles)
                              : accumulate(total, inputs, tiles);
}

Value KernelBuilder::buildSum(const Tiles &tiles) {
  for (int input : llvm::seq<int>(op.getTermInputs().size()))
    if (schedule.isStaged(input))
      shared[input] =
          allocate(elementType(input), mapping.operands[input].held);
  Value total = identity(mapping.total);
  if (grid.hasOneStep() && !schedule.usesWarpgroups())
    return buildStep(total, tiles);

  auto [first, end] = grid.stepRange(tiles);
  auto loop = scf::ForOp::create(builder, first, end, grid.constant(1), total);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  if (mapping.stageBytes > 0) {
    loop->setAttr(stagesAttrName, builder.getI32IntegerAttr(schedule.stages));
    gpu::BarrierOp::create(builder);
  }

  if (std::optional<int> axis = pairedAxis(problem, schedule);
      axis && schedule.cluster > 1)
    loop->setAttr(pairedAxisAttrName, builder.getI32IntegerAttr(*axis));
  scf::YieldOp::create(
      builder, buildStep(loop.getRegionIterArg(0),
                         grid.tilesOfStep(tiles, loop.getInductionVar())));
  return loop.getResult(0);
}

/// Adds up what lanes, and then warps, hold of each sum.
Value KernelBuilder::combineParts(Value total) {
  Type type = elementTypeOf(total);
  auto combine = [&](ValueRange elements) {
    return SmallVector<Value>{
        buildCombine(builder, op.getCombiner(), elements[0], elements[1])};
  };
  for (auto [place, bit] : llvm::enumerate(mapping.total.lanes))
    if (bit && schedule.isSummed(bit.axis)) {
      Value other = ShuffleOp::create(builder, total.getType(), total, place);
      total = map({total, other}, type, mapping.total, combine)[0];
    }
  const Layout &held = mapping.parts ? *mapping.parts : mapping.result;
  if (held != mapping.total)
    total = RelabelOp::create(builder, RegistersType::get(type, held), total);
  if (!mapping.parts)
    return total;

  Value parts = allocate(type, held);
  WriteOp::create(builder, total, parts, nullptr);
  gpu::BarrierOp::create(builder);
  Layout gathered = mapping.result;
  gathered.shape = held.shape;
  for (Bit bit : held.warps)
    if (bit && schedule.isSummed(bit.axis))
      gathered.registers.push_back(bit);
  Value all = ReadOp::create(builder, RegistersType::get(type, gathered), parts,
                             nullptr);
  return reduce(identity(mapping.result), all, gathered, combine);
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

void KernelBuilder::buildEpilogue(Value total, const Tiles &tiles) {
  int first = static_cast<int>(op.getTermInputs().size());
  int end = static_cast<int>(problem.operands.size());
  int firstOutput = end - static_cast<int>(op.getOutputs().size());
  for (int operand : llvm::seq(first, end))
    if (schedule.isStaged(operand))
      shared[operand] =
          allocate(elementType(operand), mapping.operands[operand].held);

  SmallVector<Value> inputs = holdInputs(llvm::seq(first, firstOutput), tiles);
  if (total)
    inputs.insert(inputs.begin(), total);
  Block &epilogue = op.getEpilogue().front();
  ValueRange yielded = epilogue.getTerminator()->getOperands();
  SmallVector<Value> results =
      map(inputs, yielded.getTypes(), mapping.result, [&](ValueRange elements) {
        IRMapping scalars;
        scalars.map(epilogue.getArguments(), elements);
        return llvm::map_to_vector(yielded, [&](Value value) -> Value {
          return cloneValue(builder, value, epilogue, scalars);
        });
      });

  Operands outputs = llvm::seq(firstOutput, end);
  for (auto [output, result] : llvm::zip_equal(outputs, results))
    if (shared[output])
      WriteOp::create(builder, result, shared[output], nullptr);
  if (llvm::any_of(outputs,
                   [&](int output) { return shared[output] != nullptr; }))
    gpu::BarrierOp::create(builder);
  for (auto [output, result] : llvm::zip_equal(outputs, results)) {
    if (const std::optional<Layout> &copy = mapping.operands[output].copy)
      result = ReadOp::create(builder,
                              RegistersType::get(elementType(output), *copy),
                              shared[output], nullptr);
    StoreOp::create(builder, result, views[output], tiles);
  }
}

void KernelBuilder::build() {
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value threads = arith::ConstantIndexOp::create(builder, schedule.threads());
  Value blocks = grid.blockCount();
  builder.setInsertionPointAfter(op);
  auto launch =
      gpu::LaunchOp::create(builder, blocks, one, one, threads, one, one);
  launch->setAttr(kernelNameAttrName, op.getKernelNameAttr());
  launch->setAttr(residentAttrName,
                  builder.getI32IntegerAttr(schedule.resident));
  launch->setAttr(scheduleAttrName, builder.getStringAttr(schedule.str()));
  builder.setInsertionPointToStart(&launch.getBody().front());

  for (int operand : llvm::seq<int>(problem.operands.size()))
    views.push_back(buildView(operand));
  Tiles tiles = grid.tilesOfBlock(launch.getBlockIds().x);
  Value total;
  if (!op.getTerm().empty()) {
    total = buildSum(tiles);
    endMainLoop();
    total = combineParts(total);
  }
  buildEpilogue(total, tiles);
  gpu::TerminatorOp::create(builder);

  for (Operation &unused :
       llvm::make_early_inc_range(llvm::reverse(launch.getBody().front())))
    if (isa<arith::ConstantOp>(unused) && unused.use_empty())
      unused.erase();
}

/// Empty if the schedule of `op` is ready to be built, and else why it is not.
static std::string findFault(KernelOp op, const Problem &problem,
                             const Machine &machine) {
  if (!op.getScheduleAttr() || !op.getScheduleAttr().getValue().hasThreads())
    return "it has no complete schedule; run --einsum-select-schedule first";
  const Schedule &schedule = op.getScheduleAttr().getValue();
  if (schedule.split > 1)
    return "its sum is to be split; run --einsum-split-k first";
  if (op.getSplitLoop()) {
    auto axes = llvm::reverse(schedule.axes);
    auto outer = llvm::find_if(
        axes, [](const Axis &axis) { return axis.role == Role::K; });
    Axis part{
        Role::Parallel, {static_cast<int>(op.getSplitLoopAttr().getInt())}, 1};
    if (outer == axes.end() || !llvm::is_contained(axes, part) ||
        !llvm::equal(outer->loops, op.getSplitOverAttr().asArrayRef()) ||
        !op.getSplitChunkAttr().getValue().getResult(0).isMultipleOf(
            outer->tile))
      return "its schedule does not match the split of its sum";
  }
  return checkSchedule(problem, schedule, machine);
}

namespace {
struct TileForGPU : tile::impl::TileForGPUPassBase<TileForGPU> {
  using Base::Base;
  void runOnOperation() override {
    FailureOr<Machine> machine =
        findMachine(getOperation(), target, maxSharedBytes);
    if (failed(machine))
      return signalPassFailure();
    for (KernelOp op : llvm::to_vector(getOperation().getOps<KernelOp>())) {
      Problem problem = describe(op);
      if (std::string fault = findFault(op, problem, *machine);
          !fault.empty()) {
        emitError(op.getLoc())
            << "cannot tile kernel " << op.getKernelName() << ": " << fault;
        return signalPassFailure();
      }
      KernelBuilder(op, problem, *machine->target).build();
      op.erase();
    }
  }
};
} // namespace
