#include "Skeleton.h"

#include "Scalars.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

static Type elementTypeOf(Value tile) {
  return cast<RegistersType>(tile.getType()).getElementType();
}

Skeleton::Skeleton(Launch &launch, size_t place)
    : launch(launch), builder(launch.builder), op(launch.kernels[place]),
      problem(launch.chain.kernels[place]),
      schedule(op.getScheduleAttr().getValue()),
      mapping(mapSchedule(problem, schedule, launch.target)),
      grid(op, problem, schedule, launch.target, builder, launch.integer),
      shared(problem.operands.size()), link(linkedInputOf(problem)) {
  if (place == 0)
    return;
  feeder = std::make_unique<Skeleton>(launch, place - 1);
  linkAxes =
      pairAxes(launch.chain, place - 1, feeder->schedule.axes, schedule.axes)
          .value_or(Pairs());
  for (int input :
       findSteadyInputs(launch.chain, place - 1, feeder->schedule, schedule))
    steady.emplace_back(feeder.get(), input);
}

Type Skeleton::elementType(int operand) {
  return cast<BufferType>(op.getBuffers()[operand].getType()).getElementType();
}

Skeleton::Operands Skeleton::termInputs() {
  return llvm::seq<int>(op.getTermInputs().size());
}

Skeleton::Operands Skeleton::epilogueInputs() {
  return llvm::seq<int>(op.getTermInputs().size(),
                        op.getBuffers().size() - op.getOutputs().size());
}

bool Skeleton::hasLoop() const {
  return !takesOneStep(problem, schedule.axes) || schedule.usesWarpgroups() ||
         KernelOp(op).getSplitLoop();
}

//===----------------------------------------------------------------------===//
// Scalar regions
//===----------------------------------------------------------------------===//

void Skeleton::fillRegion(Region &region, ValueRange inputs, ScalarBody body) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region);
  for (Value tile : inputs)
    block->addArgument(elementTypeOf(tile), builder.getLoc());
  YieldOp::create(builder, body(block->getArguments()));
}

ValueRange Skeleton::map(ValueRange inputs, TypeRange elements,
                         const Layout &layout, ScalarBody body) {
  auto types = llvm::map_to_vector(elements, [&](Type element) -> Type {
    return RegistersType::get(element, layout);
  });
  auto mapped = MapOp::create(builder, types, inputs);
  fillRegion(mapped.getBody(), inputs, body);
  return mapped.getResults();
}

Value Skeleton::reduce(Value total, ValueRange inputs, const Layout &layout,
                       ScalarBody body) {
  auto reduced = ReduceOp::create(builder, total.getType(), total, inputs,
                                  LayoutAttr::get(op.getContext(), layout));
  fillRegion(reduced.getBody(), reduced.getOperands(), body);
  return reduced;
}

Value Skeleton::identity(const Layout &layout) {
  Type type = op.getAccumulatorType();
  return map({}, type, layout, [&](ValueRange) {
    return SmallVector<Value>{buildIdentity(builder, op.getCombiner(), type)};
  })[0];
}

//===----------------------------------------------------------------------===//
// Moving operands
//===----------------------------------------------------------------------===//

void Skeleton::buildViews() {
  if (feeder)
    feeder->buildViews();
  MLIRContext *context = op.getContext();
  unsigned symbols = op.getSymbols().size();
  for (auto [operand, buffer] : llvm::enumerate(op.getBuffers())) {
    Value &view = views.emplace_back();
    if (isLink(buffer))
      continue;
    SmallVector<int32_t> ranks;
    SmallVector<Size> extents, strides;
    for (const Modes &modes : mapping.operands[operand].view.axes) {
      ranks.push_back(static_cast<int32_t>(modes.size()));
      for (const Mode &mode : modes) {
        extents.push_back(mode.extent);
        strides.push_back(mode.stride);
      }
    }
    view = ViewOp::create(
        builder, ViewType::get(context, elementType(static_cast<int>(operand))),
        buffer, op.getSymbols(), ranks, toMap(extents, symbols, context),
        toMap(strides, symbols, context));
  }
}

void Skeleton::moveTo(Tiles next) {
  tiles = std::move(next);
  if (feeder)
    feeder->moveTo(llvm::map_to_vector(linkAxes, [&](int axis) {
      return axis < 0 ? grid.constant(0) : tiles[axis];
    }));
}

AllocOp Skeleton::allocate(Type element, const Layout &layout) {
  return AllocOp::create(builder, SharedType::get(op.getContext(), element),
                         ArrayRef<int32_t>(layout.shape), 1, nullptr);
}

void Skeleton::allocate(const Fills &fills) {
  for (auto [kernel, input] : fills) {
    const OperandMapping &mapped = kernel->mapping.operands[input];
    AllocOp alloc = allocate(kernel->elementType(input), mapped.held);
    if (mapped.flat)
      alloc.setLayoutAttr(SharedLayoutAttr::get(op.getContext(), *mapped.flat));
    kernel->shared[input] = alloc;
  }
}

/// Whether `operand` is read at all, or null if it always is.
Value Skeleton::readCondition(int operand) {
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

/// The staged ones among `inputs`. For a link, those are all that its writer
/// does not fetch in a loop of its own, so that they arrive together.
Skeleton::Fills Skeleton::findFills(Operands inputs) {
  Fills fills;
  if (isLinkAmong(inputs)) {
    if (!feeder->hasLoop())
      fills = feeder->findFills(feeder->termInputs());
    fills.append(feeder->findFills(feeder->epilogueInputs()));
  }
  for (int input : inputs)
    if (mapping.operands[input].copy)
      fills.emplace_back(this, input);
  return fills;
}

void Skeleton::fill(const Fills &fills) {
  bool copied = false;
  SmallVector<std::pair<Value, Value>> loaded;
  for (auto [kernel, input] : fills) {
    const OperandMapping &mapped = kernel->mapping.operands[input];
    copied |= mapped.async;
    // Warps beyond those of the layout repeat it, and so stay idle.
    Layout layout = mapped.copy.value_or(Layout());
    layout.warps.resize(schedule.warps.size());
    Value view = kernel->views[input], to = kernel->shared[input];
    if (mapped.async)
      CopyOp::create(builder, view, kernel->tiles, to, nullptr, nullptr,
                     LayoutAttr::get(op.getContext(), layout));
    else
      loaded.emplace_back(
          LoadOp::create(builder,
                         RegistersType::get(kernel->elementType(input), layout),
                         view, kernel->tiles, kernel->readCondition(input)),
          to);
  }
  if (copied)
    CommitOp::create(builder);
  for (auto [value, to] : loaded)
    WriteOp::create(builder, value, to, nullptr);
  launch.pending.copies |= copied;
  launch.pending.writes |= !loaded.empty();
}

/// Lets every thread read what has gone to shared memory.
void Skeleton::publish() {
  auto [copies, writes] = std::exchange(launch.pending, {});
  if (copies)
    WaitOp::create(builder, 0);
  if (!copies && !writes)
    return;
  if (schedule.usesWarpgroups() &&
      isa<scf::ForOp>(builder.getBlock()->getParentOp()))
    FenceOp::create(builder);
  gpu::BarrierOp::create(builder);
}

/// The inputs in the layouts that the arithmetic wants. The staged ones have
/// been filled.
SmallVector<Value> Skeleton::holdInputs(Operands inputs) {
  // Copies may arrive during an inner loop.
  if (!nestsLoop(inputs))
    publish();
  Value received = isLinkAmong(inputs) ? receiveLink() : nullptr;
  publish();
  SmallVector<Value> held;
  for (int input : inputs) {
    auto type =
        RegistersType::get(elementType(input), mapping.operands[input].held);
    if (mapping.operands[input].factor)
      held.push_back(shared[input]);
    else if (shared[input])
      held.push_back(ReadOp::create(builder, type, shared[input], nullptr));
    else if (input == link)
      held.push_back(received);
    else
      held.push_back(LoadOp::create(builder, type, views[input], tiles,
                                    readCondition(input)));
  }
  return held;
}

//===----------------------------------------------------------------------===//
// Links
//===----------------------------------------------------------------------===//

bool Skeleton::isLinkAmong(Operands inputs) const {
  return llvm::is_contained(inputs, link);
}

bool Skeleton::nestsLoop(Operands inputs) {
  return isLinkAmong(inputs) &&
         (feeder->hasLoop() || feeder->nestsLoop(feeder->termInputs()) ||
          feeder->nestsLoop(feeder->epilogueInputs()));
}

bool Skeleton::linkUsesSharedMemory(Operands inputs) {
  return isLinkAmong(inputs) &&
         (schedule.isStaged(link) || !feeder->schedule.staged.empty() ||
          feeder->mapping.parts ||
          feeder->linkUsesSharedMemory(feeder->termInputs()) ||
          feeder->linkUsesSharedMemory(feeder->epilogueInputs()));
}

/// Computes the current tile of the link. Gives it in this kernel's registers,
/// or null if it is staged.
Value Skeleton::receiveLink() {
  Value total;
  if (!feeder->op.getTerm().empty())
    total = feeder->combineParts(feeder->buildSum());
  Type type = elementType(link);
  Layout written =
      onReaderAxes(feeder->mapping.result, linkAxes, schedule.axes.size());
  SmallVector<Value> sources = {
      RelabelOp::create(builder, RegistersType::get(type, written),
                        feeder->applyEpilogue(total).front())};

  // Like a load, it gives zero past the edges of the sum.
  if (llvm::any_of(linkAxes,
                   [&](int axis) { return axis >= 0 && isRagged(axis); }))
    sources.push_back(buildMask(written));
  bool staged = schedule.isStaged(link);
  const Layout &layout = staged ? written : mapping.operands[link].held;
  Value value = sources.front();
  if (sources.size() > 1 || layout != written)
    value = map(sources, type, layout, [&](ValueRange elements) {
      Value element = elements.front();
      if (elements.size() > 1)
        element = arith::SelectOp::create(
            builder, elements.back(), element,
            buildIdentity(builder, Combiner::Add, type));
      return SmallVector<Value>{element};
    })[0];
  if (!staged)
    return value;
  shared[link] = allocate(type, layout);
  WriteOp::create(builder, value, shared[link], nullptr);
  launch.pending.writes = true;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// The sum
//===----------------------------------------------------------------------===//

/// Whether threads hold positions on this K axis that the sum does not have.
bool Skeleton::isRagged(int axis) const {
  const Axis &description = schedule.axes[axis];
  return description.role == Role::K &&
         (!problem.extentOf(description)
               .isMultipleOf(description.tile, problem.facts) ||
          llvm::any_of(mapping.total.threads(), [&](Bit bit) {
            return bit.axis == axis && !isFull(bit, mapping.total.shape);
          }));
}

/// Inputs read as zero past their edges. Often that makes a mask needless.
bool Skeleton::vanishesPastEdges(Value value) const {
  return llvm::all_of(llvm::seq<int>(schedule.axes.size()), [&](int axis) {
    return !isRagged(axis) || vanishes(value, [&](BlockArgument input) {
      const OperandMapping &mapped = mapping.operands[input.getArgNumber()];
      return mapped.view.spans(axis) || mapped.held.shape[axis] > 1;
    });
  });
}

Value Skeleton::buildMask(const Layout &layout) {
  auto extents = llvm::map_to_vector(
      schedule.axes, [&](const Axis &axis) { return problem.extentOf(axis); });
  auto type = RegistersType::get(
      builder.getI1Type(),
      layout.project([&](int axis) { return isRagged(axis); }));
  return MaskOp::create(builder, type, op.getSymbols(),
                        toMap(extents, op.getSymbols().size(), op.getContext()),
                        tiles);
}

Value Skeleton::buildFactor(Value factor, ValueRange inputs,
                            const Layout &layout) {
  Block &term = op.getTerm().front();
  SmallVector<unsigned> used = argumentsOf(factor, term);
  auto sources =
      llvm::map_to_vector(used, [&](unsigned input) { return inputs[input]; });
  bool masked = !vanishesPastEdges(factor);
  if (masked)
    sources.push_back(buildMask(layout));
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

Value Skeleton::multiply(Value total, ValueRange inputs) {
  Product product = matchProduct(op).value_or(Product());
  if (mapping.swapped)
    std::swap(product.lhs, product.rhs);
  Value lhs = buildFactor(product.lhs.value, inputs, mapping.lhs);
  Value rhs = buildFactor(product.rhs.value, inputs, mapping.rhs);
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

Value Skeleton::accumulate(Value total, ValueRange inputs) {
  Block &term = op.getTerm().front();
  bool addsZeros =
      llvm::is_contained({Combiner::Add, Combiner::Or}, op.getCombiner());
  bool masked = addsZeros
                    ? !vanishesPastEdges(term.getTerminator()->getOperand(0))
                    : llvm::any_of(llvm::seq<int>(schedule.axes.size()),
                                   [&](int axis) { return isRagged(axis); });
  SmallVector<Value> sources(inputs);
  if (masked)
    sources.push_back(buildMask(mapping.terms));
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

Value Skeleton::buildStep(Value total, const Fills &fills) {
  fill(fills);
  SmallVector<Value> inputs = holdInputs(termInputs());
  return schedule.instruction ? multiply(total, inputs)
                              : accumulate(total, inputs);
}

Value Skeleton::buildSum() {
  Fills fills;
  if (hasLoop() || !op.getFed())
    fills = findFills(termInputs());
  allocate(fills);
  Value total = identity(mapping.total);
  if (!hasLoop())
    return buildStep(total, fills);

  if (!steady.empty()) {
    llvm::erase_if(fills,
                   [&](auto each) { return llvm::is_contained(steady, each); });
    fill(steady);
    publish();
  }
  auto [first, end] = grid.stepRange(tiles);
  auto loop = scf::ForOp::create(builder, first, end, grid.constant(1), total);
  // The loop may have no steps, so it publishes nothing from before it.
  Launch::Pending before = std::exchange(launch.pending, {});
  Tiles outside = tiles;
  builder.setInsertionPointToStart(loop.getBody());
  if (!fills.empty() && !nestsLoop(termInputs()))
    loop->setAttr(stagesAttrName, builder.getI32IntegerAttr(schedule.stages));
  if (!fills.empty() || linkUsesSharedMemory(termInputs()))
    gpu::BarrierOp::create(builder);
  if (std::optional<int> axis = pairedAxis(problem, schedule);
      axis && schedule.cluster > 1)
    loop->setAttr(pairedAxisAttrName, builder.getI32IntegerAttr(*axis));
  moveTo(grid.tilesOfStep(tiles, loop.getInductionVar()));
  scf::YieldOp::create(builder, buildStep(loop.getRegionIterArg(0), fills));

  builder.setInsertionPointAfter(loop);
  moveTo(outside);
  launch.pending = before;
  return loop.getResult(0);
}

/// Adds up what lanes, and then warps, hold of each sum.
Value Skeleton::combineParts(Value total) {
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
  launch.pending.writes = true;
  publish();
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

SmallVector<Value> Skeleton::applyEpilogue(Value total) {
  SmallVector<Value> inputs = holdInputs(epilogueInputs());
  if (total)
    inputs.insert(inputs.begin(), total);
  Block &epilogue = op.getEpilogue().front();
  ValueRange yielded = epilogue.getTerminator()->getOperands();
  return map(inputs, yielded.getTypes(), mapping.result,
             [&](ValueRange elements) {
               IRMapping scalars;
               scalars.map(epilogue.getArguments(), elements);
               return llvm::map_to_vector(yielded, [&](Value value) -> Value {
                 return cloneValue(builder, value, epilogue, scalars);
               });
             });
}

void Skeleton::buildEnd(Value total) {
  Fills fills = findFills(epilogueInputs());
  allocate(fills);
  Operands outputs = llvm::seq<int>(
      op.getBuffers().size() - op.getOutputs().size(), op.getBuffers().size());
  for (int output : outputs)
    if (schedule.isStaged(output))
      allocate({{this, output}});
  fill(fills);

  SmallVector<Value> results = applyEpilogue(total);
  for (auto [output, result] : llvm::zip_equal(outputs, results))
    if (shared[output]) {
      WriteOp::create(builder, result, shared[output], nullptr);
      launch.pending.writes = true;
    }
  publish();
  for (auto [output, result] : llvm::zip_equal(outputs, results)) {
    if (const std::optional<Layout> &copy = mapping.operands[output].copy)
      result = ReadOp::create(builder,
                              RegistersType::get(elementType(output), *copy),
                              shared[output], nullptr);
    StoreOp::create(builder, result, views[output], tiles);
  }
}

void Skeleton::build(Value block) {
  buildViews();
  moveTo(grid.tilesOfBlock(block));
  Value total;
  if (!op.getTerm().empty()) {
    total = buildSum();
    // Retires the sum's shared tiles, so that their memory can be reused.
    if ((mapping.stageBytes > 0 || linkUsesSharedMemory(termInputs())) &&
        (mapping.epilogueBytes > 0 || linkUsesSharedMemory(epilogueInputs())))
      gpu::BarrierOp::create(builder);
    total = combineParts(total);
  }
  buildEnd(total);
}
