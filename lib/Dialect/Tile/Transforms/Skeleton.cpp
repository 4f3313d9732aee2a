#include "Skeleton.h"

#include "Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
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

int Skeleton::bufferOf(int operand) {
  return std::cmp_less(operand, op.getBuffers().size())
             ? operand
             : operand - problem.images;
}

Type Skeleton::elementType(int operand) {
  return cast<BufferType>(op.getBuffers()[bufferOf(operand)].getType())
      .getElementType();
}

Skeleton::Operands Skeleton::termInputs() {
  return llvm::seq<int>(op.getTermInputs().size());
}

Skeleton::Operands Skeleton::epilogueInputs(int shift) {
  int first = static_cast<int>(op.getTermInputs().size()) + shift;
  return llvm::seq<int>(
      first, first + static_cast<int>(op.getEpilogueInputs().size()));
}

bool Skeleton::hasLoop() const {
  return !takesOneStep(problem, schedule.axes) || schedule.usesWarpgroups() ||
         schedule.peers > 1 || KernelOp(op).getSplitLoop();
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

ValueRange Skeleton::reduce(ValueRange state, ValueRange inputs,
                            const Layout &layout, ScalarBody body) {
  auto reduced = ReduceOp::create(builder, state.getTypes(), state, inputs,
                                  LayoutAttr::get(op.getContext(), layout));
  fillRegion(reduced.getBody(), reduced.getOperands(), body);
  return reduced.getResults();
}

ValueRange Skeleton::identity(const Layout &layout) {
  return map({}, op.getStateTypes(), layout, [&](ValueRange) {
    Values constants;
    for (auto [type, constant] :
         llvm::zip_equal(op.getStateTypes(), op.getIdentityAttr()))
      constants.push_back(buildConstant(builder, type, constant));
    return constants;
  });
}

/// The position in `loop` of each element of the current tile, as an integer.
Value Skeleton::buildPositions(int loop, const Layout &layout) {
  const Axis *axis = llvm::find_if(schedule.axes, [&](const Axis &each) {
    return llvm::is_contained(each.loops, loop);
  });
  int number = static_cast<int>(axis - schedule.axes.begin());
  Layout along = layout.project([&](int each) { return each == number; });
  // A loop of extent 1 need not be on any axis.
  if (axis == schedule.axes.end())
    return map({}, launch.integer, along,
               [&](ValueRange) { return Values{grid.constant(0)}; })[0];
  Value positions =
      PositionsOp::create(builder, RegistersType::get(launch.integer, along),
                          tiles[number], number);
  if (axis->loops.size() == 1)
    return positions;
  return map(positions, launch.integer, along, [&](ValueRange elements) {
    return Values{grid.positionInLoop(loop, *axis, elements[0])};
  })[0];
}

/// Maps each of `positions` to its element, of a tile from `buildPositions`.
void Skeleton::bindPositions(ArrayRef<IndexOp> positions, ValueRange elements,
                             IRMapping &scalars) {
  for (auto [index, element] : llvm::zip_first(positions, elements))
    scalars.map(
        IndexOp(index).getResult(),
        arith::IndexCastUIOp::create(builder, builder.getIndexType(), element)
            .getResult());
}

//===----------------------------------------------------------------------===//
// Moving operands
//===----------------------------------------------------------------------===//

void Skeleton::buildViews() {
  if (feeder)
    feeder->buildViews();
  MLIRContext *context = op.getContext();
  unsigned symbols = op.getSymbols().size();
  for (int operand : llvm::seq<int>(problem.operands.size())) {
    Value buffer = op.getBuffers()[bufferOf(operand)];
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
    view = ViewOp::create(builder, ViewType::get(context, elementType(operand)),
                          buffer, op.getSymbols(), ranks,
                          toMap(extents, symbols, context),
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
                         ArrayRef<int32_t>(layout.shape), /*stages=*/1,
                         /*layout=*/nullptr, /*offset=*/nullptr,
                         /*pitch=*/nullptr);
}

void Skeleton::allocate(const Fills &fills) {
  for (auto [kernel, input] : fills) {
    const OperandMapping &mapped = kernel->mapping.operands[input];
    if (mapped.planes) {
      for (int plane = 0; plane < mapped.planes; ++plane)
        planes.push_back(allocate(builder.getF32Type(), mapped.held));
      shared[input] = planes.front();
      continue;
    }
    AllocOp alloc = allocate(kernel->elementType(input), mapped.held);
    if (mapped.flat)
      alloc.setLayoutAttr(SharedLayoutAttr::get(op.getContext(), *mapped.flat));
    kernel->shared[input] = alloc;
  }
}

/// Null stands for true.
static Value both(ImplicitLocOpBuilder &builder, Value lhs, Value rhs) {
  if (lhs && rhs)
    return arith::AndIOp::create(builder, lhs, rhs);
  return lhs ? lhs : rhs;
}

Value Skeleton::isOwn(int operand) {
  if (problem.operands[operand].isTermInput())
    return nullptr;
  return both(builder, finishes,
              bufferOf(operand) == operand ? nullptr : grid.isOffDiagonal());
}

/// Whether `operand` is read at all, or null if it always is.
Value Skeleton::readCondition(int operand) {
  Value own = isOwn(operand);
  operand = bufferOf(operand);
  if (!problem.operands[operand].conditional)
    return own;
  Block &epilogue = op.getEpilogue().front();
  size_t later =
      op.getTermInputs().size() + op.getEpilogueInputs().size() - operand;
  std::optional<Condition> condition =
      conditionOf(epilogue.getArguments().take_back(later).front());
  if (!condition)
    return own;
  IRMapping scalars;
  Value value = cloneValue(builder, condition->value, epilogue, scalars);
  if (!condition->wanted)
    value = arith::XOrIOp::create(builder, value,
                                  arith::ConstantIntOp::create(builder, 1, 1));
  return both(builder, value, own);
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

void Skeleton::fill(Fills fills) {
  SmallVector<std::tuple<Skeleton *, int, Value>> loaded;
  // Copies are started while the loads are on their way.
  std::stable_partition(fills.begin(), fills.end(), [](auto each) {
    return !each.first->mapping.operands[each.second].async;
  });
  for (auto [kernel, input] : fills) {
    const OperandMapping &mapped = kernel->mapping.operands[input];
    // Warps beyond those of the layout repeat it, and so stay idle.
    Layout layout = mapped.copy.value_or(Layout());
    layout.warps.resize(schedule.warps.size());
    Value view = kernel->views[input], wanted = kernel->readCondition(input);
    if (mapped.async)
      CopyOp::create(builder, view, kernel->tiles, kernel->shared[input],
                     nullptr, wanted, LayoutAttr::get(op.getContext(), layout),
                     /*clears=*/wanted != nullptr);
    else
      loaded.emplace_back(
          kernel, input,
          LoadOp::create(builder,
                         RegistersType::get(kernel->elementType(input), layout),
                         view, kernel->tiles, wanted));
  }
  // All loads start before the first write waits for one.
  for (auto [kernel, input, value] : loaded) {
    if (kernel->mapping.operands[input].planes)
      writePlanes(input, value);
    else
      WriteOp::create(builder, value, kernel->shared[input], nullptr);
  }
}

/// Computes the right factor from its one input, and writes its planes.
void Skeleton::writePlanes(int input, Value loaded) {
  const Layout &layout = cast<RegistersType>(loaded.getType()).getLayout();
  Values inputs(op.getTermInputs().size());
  inputs[input] = loaded;
  Value factor = buildFactor(orderedProduct().rhs.value, inputs, layout);
  SmallVector<Type> types(planes.size(),
                          RegistersType::get(builder.getF32Type(), layout));
  auto split =
      PlanesOp::create(builder, types, factor, problem.isCompensated());
  for (auto [value, to] : llvm::zip_equal(split.getPlanes(), planes))
    WriteOp::create(builder, value, to, nullptr);
}

/// The inputs in the layouts that the arithmetic wants. The staged ones have
/// been filled.
SmallVector<Value> Skeleton::holdInputs(Operands inputs) {
  Value received = isLinkAmong(inputs) ? receiveLink() : nullptr;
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

/// Computes the current tile of the link. Gives it in this kernel's registers,
/// or null if it is staged.
Value Skeleton::receiveLink() {
  Values state;
  if (!feeder->op.getTerm().empty())
    state = feeder->combineParts(feeder->buildSum());
  Type type = elementType(link);
  Layout written =
      onReaderAxes(feeder->mapping.result, linkAxes, schedule.axes.size());
  SmallVector<Value> sources = {
      RelabelOp::create(builder, RegistersType::get(type, written),
                        feeder->applyEpilogue(state).front())};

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
        element = arith::SelectOp::create(builder, elements.back(), element,
                                          buildConstant(builder, type));
      return SmallVector<Value>{element};
    })[0];
  if (!staged)
    return value;
  shared[link] = allocate(type, layout);
  WriteOp::create(builder, value, shared[link], nullptr);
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
  Sources used = sourcesOf(factor, term);
  Values sources = llvm::map_to_vector(
      used.arguments, [&](unsigned input) { return inputs[input]; });
  for (IndexOp index : used.positions)
    sources.push_back(
        buildPositions(static_cast<int>(index.getLoop()), layout));
  bool masked = !vanishesPastEdges(factor);
  if (masked)
    sources.push_back(buildMask(layout));
  else if (isa<BlockArgument>(factor) &&
           mapping.operands[used.arguments[0]].held.shape == layout.shape)
    return sources[0];
  return map(sources, factor.getType(), layout, [&](ValueRange elements) {
    IRMapping scalars;
    for (auto [input, element] : llvm::zip_first(used.arguments, elements))
      scalars.map(term.getArgument(input), element);
    bindPositions(used.positions, elements.drop_front(used.arguments.size()),
                  scalars);
    Value value = cloneValue(builder, factor, term, scalars);
    if (masked)
      value = arith::SelectOp::create(builder, elements.back(), value,
                                      buildConstant(builder, value.getType()));
    return SmallVector<Value>{value};
  })[0];
}

Product Skeleton::orderedProduct() {
  Product product = matchProduct(op).value_or(Product());
  if (mapping.swapped)
    std::swap(product.lhs, product.rhs);
  return product;
}

Value Skeleton::multiply(Value total, ValueRange inputs) {
  Product product = orderedProduct();
  Value lhs = buildFactor(product.lhs.value, inputs, mapping.lhs);
  Value rhs = planes.empty()
                  ? buildFactor(product.rhs.value, inputs, mapping.rhs)
                  : planes.front();
  if (schedule.usesWarpgroups())
    return WgmmaOp::create(builder, total.getType(), lhs, rhs,
                           ArrayRef(planes).drop_front(!planes.empty()), total,
                           nullptr, schedule.instruction->name,
                           LayoutAttr::get(op.getContext(), mapping.lhs),
                           LayoutAttr::get(op.getContext(), mapping.rhs),
                           product.lhs.isUnsigned, product.rhs.isUnsigned,
                           /*overlap=*/false, problem.isCompensated());
  // A chain's registers are estimated too roughly to take more.
  int lag = launch.kernels.size() == 1 && hasLoop()
                ? CostModel(problem, {&launch.target}).lagOf(schedule, mapping)
                : 0;
  return MmaOp::create(builder, total.getType(), lhs, rhs, total,
                       schedule.instruction->name, product.lhs.isUnsigned,
                       product.rhs.isUnsigned, problem.isCompensated(),
                       lag > 0 ? builder.getI32IntegerAttr(lag) : nullptr);
}

Skeleton::Values Skeleton::accumulate(ValueRange state, ValueRange inputs) {
  Block &term = op.getTerm().front();
  // Past an edge a thread keeps its state, unless the term is the identity
  // there.
  bool masked =
      startsAtZero(op)
          ? !llvm::all_of(op.getTermResults(),
                          [&](Value value) { return vanishesPastEdges(value); })
          : llvm::any_of(llvm::seq<int>(schedule.axes.size()),
                         [&](int axis) { return isRagged(axis); });
  SmallVector<IndexOp> positions =
      sourcesOf(op.getTermResults(), term).positions;
  Values sources(inputs);
  for (IndexOp index : positions)
    sources.push_back(
        buildPositions(static_cast<int>(index.getLoop()), mapping.terms));
  if (masked)
    sources.push_back(buildMask(mapping.terms));
  return reduce(state, sources, mapping.terms, [&](ValueRange elements) {
    ValueRange before = elements.take_front(state.size());
    elements = elements.drop_front(state.size());
    IRMapping scalars;
    scalars.map(term.getArguments(), elements);
    bindPositions(positions, elements.drop_front(inputs.size()), scalars);
    Values after = buildAccumulate(builder, op, before, scalars);
    if (masked)
      for (auto [next, kept] : llvm::zip_equal(after, before))
        next = arith::SelectOp::create(builder, elements.back(), next, kept);
    return after;
  });
}

Skeleton::Values Skeleton::buildStep(ValueRange state, const Fills &fills) {
  fill(fills);
  Values inputs = holdInputs(termInputs());
  return schedule.instruction ? Values{multiply(state.front(), inputs)}
                              : accumulate(state, inputs);
}

Skeleton::Values Skeleton::buildSum() {
  Fills fills;
  if (hasLoop() || !op.getFed())
    fills = findFills(termInputs());
  allocate(fills);
  ValueRange state = identity(mapping.total);
  if (!hasLoop())
    return buildStep(state, fills);

  if (!steady.empty()) {
    llvm::erase_if(fills,
                   [&](auto each) { return llvm::is_contained(steady, each); });
    fill(steady);
  }
  auto [first, end] = grid.stepRange(tiles);
  auto loop = scf::ForOp::create(builder, first, end, grid.constant(1), state);
  Tiles outside = tiles;
  builder.setInsertionPointToStart(loop.getBody());
  if (!fills.empty() && !nestsLoop(termInputs()))
    loop->setAttr(stagesAttrName, builder.getI32IntegerAttr(schedule.stages));
  if (std::optional<int> axis = pairedAxis(problem, schedule);
      axis && schedule.cluster > 1)
    loop->setAttr(pairedAxisAttrName, builder.getI32IntegerAttr(*axis));
  moveTo(grid.tilesOfStep(tiles, loop.getInductionVar()));
  scf::YieldOp::create(builder, buildStep(loop.getRegionIterArgs(), fills));

  builder.setInsertionPointAfter(loop);
  moveTo(outside);
  return ValueRange(loop.getResults());
}

/// Merges the states of the lanes, and then of the warps, that share a result.
Skeleton::Values Skeleton::combineParts(Values state) {
  auto merge = [&](ValueRange both) { return buildMerge(builder, op, both); };
  for (auto [place, bit] : llvm::enumerate(mapping.total.lanes))
    if (bit && schedule.isSummed(bit.axis)) {
      Values both = state;
      for (Value own : state)
        both.push_back(ShuffleOp::create(builder, own.getType(), own, place));
      state = Values(map(both, op.getStateTypes(), mapping.total, merge));
    }
  const Layout &held = mapping.parts ? *mapping.parts : mapping.sums;
  if (held != mapping.total)
    for (Value &value : state)
      value = RelabelOp::create(
          builder, RegistersType::get(elementTypeOf(value), held), value);
  if (!mapping.parts)
    return state;

  Values parts;
  for (Value value : state) {
    parts.push_back(allocate(elementTypeOf(value), held));
    WriteOp::create(builder, value, parts.back(), nullptr);
  }
  Layout gathered = mapping.sums;
  gathered.shape = held.shape;
  for (Bit bit : held.warps)
    if (bit && schedule.isSummed(bit.axis))
      gathered.registers.push_back(bit);
  for (auto [part, type] : llvm::zip_equal(parts, op.getStateTypes()))
    part = ReadOp::create(builder, RegistersType::get(type, gathered), part,
                          nullptr);
  return reduce(identity(mapping.sums), parts, gathered, merge);
}

/// Moves on from the peers' tile to the slice of it that this block finishes.
void Skeleton::moveToSlice() {
  int slices = 1;
  for (auto [axis, number, whole, slice] :
       llvm::enumerate(tiles, mapping.sums.shape, mapping.result.shape)) {
    if (whole == slice)
      continue;
    slices = whole / slice;
    Value first = arith::MulIOp::create(builder, number, grid.constant(slices));
    number = arith::AddIOp::create(builder, first, grid.rank());
    // Accesses are guarded only for a tile that starts inside.
    finishes = grid.startsInside(static_cast<int>(axis), number, slice);
  }
  if (slices < schedule.peers)
    finishes = both(builder, finishes,
                    arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                                          grid.rank(), grid.constant(slices)));
}

/// Gives each peer its slice of all their states, and merges those by rank.
Skeleton::Values Skeleton::combinePeers(Values state) {
  Values slices;
  for (Value value : state) {
    AllocOp alloc = allocate(elementTypeOf(value), mapping.result);
    alloc.setStages(schedule.peers);
    slices.push_back(alloc);
  }
  Value rank =
      launch.integer.isInteger(32)
          ? grid.rank()
          : arith::TruncIOp::create(builder, builder.getI32Type(), grid.rank());
  for (auto [value, to] : llvm::zip_equal(state, slices))
    ScatterOp::create(builder, value, to, rank);
  state.clear();
  for (int peer = 0; peer < schedule.peers; ++peer) {
    Value stage = arith::ConstantIntOp::create(builder, peer, 32);
    for (auto [from, type] : llvm::zip_equal(slices, op.getStateTypes()))
      state.push_back(ReadOp::create(
          builder, RegistersType::get(type, mapping.result), from, stage));
    if (peer > 0)
      state = Values(
          map(state, op.getStateTypes(), mapping.result,
              [&](ValueRange both) { return buildMerge(builder, op, both); }));
  }
  moveToSlice();
  return state;
}

/// Stores a part of a streamed tile. If that is its last, gives them all
/// merged.
Value Skeleton::combineRuns(const StreamPlan &plan, Value sums) {
  const Turn &turn = grid.turn;
  StreamOp buffers = op.getLaunch().getStream();
  Value view =
      buildViewOfParts(builder, buffers.getParts(), mapping.sums, plan.slots());
  Tiles place(tiles.size(), grid.constant(0));
  place.front() = turn.slot;
  StoreOp::create(builder, sums, view, place, turn.isPart);
  Value before = ArriveOp::create(
      builder, builder.getI32Type(), buffers.getCounters(), turn.counter,
      arith::AddIOp::create(builder, turn.slot,
                            grid.constant(plan.streamedTiles())),
      turn.isPart);
  if (before.getType() != launch.integer)
    before = arith::ExtUIOp::create(builder, launch.integer, before);
  Value isLast =
      both(builder, turn.isPart,
           arith::CmpIOp::create(
               builder, arith::CmpIPredicate::eq, turn.parts,
               arith::AddIOp::create(builder, before, grid.constant(1))));
  finishes = both(builder, finishes,
                  arith::OrIOp::create(builder, turn.isWhole, isLast));

  Type type = elementTypeOf(sums);
  sums = map(sums, type, mapping.sums, [&](ValueRange own) {
    return Values{arith::SelectOp::create(
        builder, turn.isWhole, own.front(),
        buildConstant(builder, type, op.getIdentityAttr()[0]))};
  })[0];
  Value group = grid.constant(plan.group);
  Value count =
      arith::SelectOp::create(builder, isLast, turn.parts, grid.constant(0));
  Value end = arith::AddIOp::create(
      builder, turn.firstSlot, arith::MulIOp::create(builder, count, group));
  auto loop = scf::ForOp::create(builder, turn.firstSlot, end, group, sums);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  place.front() = loop.getInductionVar();
  Value part = LoadOp::create(builder, sums.getType(), view, place, nullptr);
  scf::YieldOp::create(builder, map({loop.getRegionIterArg(0), part}, type,
                                    mapping.sums, [&](ValueRange both) {
                                      return buildMerge(builder, op, both);
                                    }));
  return loop.getResult(0);
}

//===----------------------------------------------------------------------===//
// The whole
//===----------------------------------------------------------------------===//

Skeleton::Values Skeleton::applyEpilogue(ValueRange state, int shift) {
  Values inputs(state);
  inputs.append(holdInputs(epilogueInputs(shift)));
  Block &epilogue = op.getEpilogue().front();
  ValueRange yielded = epilogue.getTerminator()->getOperands();
  SmallVector<IndexOp> positions = sourcesOf(yielded, epilogue).positions;
  for (IndexOp index : positions) {
    int loop = static_cast<int>(index.getLoop());
    inputs.push_back(
        buildPositions(shift ? problem.mirror[loop] : loop, mapping.result));
  }
  return map(
      inputs, yielded.getTypes(), mapping.result, [&](ValueRange elements) {
        IRMapping scalars;
        scalars.map(epilogue.getArguments(), elements);
        if (shift && problem.conjugates)
          scalars.map(
              epilogue.getArgument(0),
              complex::ConjOp::create(builder, elements.front()).getResult());
        bindPositions(positions, elements.take_back(positions.size()), scalars);
        return llvm::map_to_vector(yielded, [&](Value value) -> Value {
          return cloneValue(builder, value, epilogue, scalars);
        });
      });
}

void Skeleton::buildEnd(ValueRange state, int shift) {
  Fills fills = findFills(epilogueInputs(shift));
  llvm::erase_if(fills, [&](auto each) {
    return each.first == this && shared[each.second];
  });
  allocate(fills);
  int end = static_cast<int>(op.getBuffers().size()) + shift;
  Operands outputs =
      llvm::seq<int>(end - static_cast<int>(op.getOutputs().size()), end);
  for (int output : outputs)
    if (schedule.isStaged(output))
      allocate({{this, output}});
  fill(fills);

  SmallVector<Value> results = applyEpilogue(state, shift);
  for (auto [output, result] : llvm::zip_equal(outputs, results))
    if (shared[output])
      WriteOp::create(builder, result, shared[output], nullptr);
  for (auto [output, result] : llvm::zip_equal(outputs, results)) {
    Value wanted = isOwn(output);
    if (const std::optional<Layout> &copy = mapping.operands[output].copy)
      result = ReadOp::create(builder,
                              RegistersType::get(elementType(output), *copy),
                              shared[output], nullptr);
    StoreOp::create(builder, result, views[output], tiles, wanted);
  }
}

void Skeleton::build(Value block) {
  buildViews();
  Tiles own = grid.tilesOfBlock(block);
  finishes = grid.hasOwnTile(own);
  moveTo(own);
  // The stages of `wgmma` share no memory with the epilogue, whose inputs can
  // therefore arrive during the sum, if the block is sure to finish its tile.
  if (schedule.usesWarpgroups() && schedule.peers == 1 && !schedule.stream) {
    Fills early = findFills(epilogueInputs());
    if (problem.images)
      early.append(findFills(epilogueInputs(problem.images)));
    llvm::erase_if(
        early, [&](auto each) { return !mapping.operands[each.second].async; });
    allocate(early);
    fill(early);
  }
  Values state;
  if (!op.getTerm().empty())
    state = combineParts(buildSum());
  if (schedule.peers > 1)
    state = combinePeers(state);
  if (grid.stream)
    state = {combineRuns(*grid.stream, state.front())};
  buildEnd(state, /*shift=*/0);
  if (problem.images)
    buildEnd(state, problem.images);
}
