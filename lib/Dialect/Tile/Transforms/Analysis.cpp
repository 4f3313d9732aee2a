#include "einsum/Dialect/Tile/Transforms/Analysis.h"

#include "Symmetry.h"
#include "einsum/Dialect/Einsum/IR/ElementTypes.h"
#include "einsum/Layout/Boxes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

static bool isZeroConstant(Value value) {
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

Value tile::stripZeroImaginary(Value value) {
  auto create = value.getDefiningOp<complex::CreateOp>();
  return create && isZeroConstant(create.getImaginary()) ? create.getReal()
                                                         : value;
}

Sources tile::sourcesOf(ValueRange values, Block &block) {
  Sources sources;
  llvm::SmallSetVector<Value, 16> reached;
  reached.insert_range(values);
  for (size_t next = 0; next < reached.size(); ++next) {
    Value current = reached[next];
    if (current.getParentBlock() != &block)
      continue;
    if (auto argument = dyn_cast<BlockArgument>(current))
      sources.arguments.push_back(argument.getArgNumber());
    else if (auto position = current.getDefiningOp<IndexOp>())
      sources.positions.push_back(position);
    else
      reached.insert_range(current.getDefiningOp()->getOperands());
  }
  return sources;
}

bool tile::vanishes(Value value, function_ref<bool(BlockArgument)> isZero) {
  // Ops come after their operands, so one sweep finds all that vanish.
  DenseSet<Value> zeros;
  Block *block = value.getParentBlock();
  if (!isa<KernelOp>(block->getParentOp()))
    return isZeroConstant(value);
  for (BlockArgument argument : block->getArguments())
    if (isZero(argument))
      zeros.insert(argument);
  auto known = [&](Value operand) {
    return zeros.contains(operand) || isZeroConstant(operand);
  };
  for (Operation &op : *block) {
    // A float product needs both sides to be zero: 0 times infinity is not.
    bool needsAll =
        isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp, arith::ExtUIOp,
            arith::TruncIOp, arith::SIToFPOp, arith::UIToFPOp, arith::NegFOp,
            arith::MulFOp, arith::AddFOp, arith::SubFOp, arith::AddIOp,
            arith::SubIOp, math::AbsFOp, complex::CreateOp, complex::ReOp,
            complex::ImOp, complex::ConjOp, complex::NegOp, complex::MulOp>(op);
    if (needsAll ? llvm::all_of(op.getOperands(), known)
                 : isa<arith::MulIOp, arith::AndIOp>(op) &&
                       llvm::any_of(op.getOperands(), known))
      zeros.insert(op.getResult(0));
  }
  return known(value);
}

std::optional<Condition> tile::conditionOf(BlockArgument argument) {
  Block &block = *argument.getOwner();
  for (auto candidate : block.getOps<arith::SelectOp>()) {
    Value condition = candidate.getCondition();
    if (!sourcesOf(condition, block).empty())
      continue;
    for (bool wanted : {true, false}) {
      // Follow the argument with the condition set the other way.
      DenseSet<Value> reached{argument};
      auto isReached = [&](Value value) { return reached.contains(value); };
      for (Operation &op : block.without_terminator()) {
        auto select = dyn_cast<arith::SelectOp>(op);
        if (select && select.getCondition() == condition
                ? isReached(wanted ? select.getFalseValue()
                                   : select.getTrueValue())
                : llvm::any_of(op.getOperands(), isReached))
          reached.insert_range(op.getResults());
      }
      if (llvm::none_of(block.getTerminator()->getOperands(), isReached))
        return Condition{condition, wanted};
    }
  }
  return std::nullopt;
}

/// Whether a factor reads inputs, and varies along no parallel loop but theirs.
/// Its tiles can then be shared across the loops of the other factor.
static bool isSide(KernelOp op, const Sources &factor) {
  return !factor.arguments.empty() &&
         llvm::all_of(factor.positions, [&](IndexOp position) {
           int64_t loop = position.getLoopAttr().getInt();
           return llvm::is_contained(op.getReductions(), loop) ||
                  llvm::any_of(factor.arguments, [&](unsigned input) {
                    return op.getStrideMap(input).getResult(loop) != 0;
                  });
         });
}

/// The op that gives the term's one value, if its two operands read different
/// inputs.
static Operation *twoSidedRoot(KernelOp op) {
  if (op.getTermResults().size() != 1)
    return nullptr;
  Block &term = op.getTerm().front();
  Operation *root = op.getTermResults().front().getDefiningOp();
  if (!root || root->getBlock() != &term || root->getNumOperands() != 2)
    return nullptr;
  Sources lhs = sourcesOf(root->getOperand(0), term),
          rhs = sourcesOf(root->getOperand(1), term);
  bool overlap = llvm::any_of(lhs.arguments, [&](unsigned input) {
    return llvm::is_contained(rhs.arguments, input);
  });
  return isSide(op, lhs) && isSide(op, rhs) && !overlap ? root : nullptr;
}

static Factor beforeWidening(Value value) {
  Operation *cast = value.getDefiningOp();
  if (!isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>(cast))
    return {value};
  return {cast->getOperand(0), isa<arith::ExtUIOp>(cast)};
}

static Type realTypeOf(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

std::optional<Product> tile::matchProduct(KernelOp op) {
  Operation *root = twoSidedRoot(op);
  if (!op.isSum() ||
      !isa_and_nonnull<arith::MulFOp, arith::MulIOp, complex::MulOp>(root))
    return std::nullopt;
  Type total = root->getResult(0).getType();
  Factor lhs = beforeWidening(root->getOperand(0)),
         rhs = beforeWidening(root->getOperand(1));
  if (Type narrow = lhs.value.getType(); narrow == rhs.value.getType()) {
    if (isHalf(narrow) && total == getAccumulatorType(narrow))
      return Product{lhs, rhs, *infoOf(narrow).multiplicand};
    if (total.isInteger(32) && narrow.isInteger(8))
      return Product{lhs, rhs, Multiplicand::I8};
  }
  lhs = {stripZeroImaginary(root->getOperand(0))};
  rhs = {stripZeroImaginary(root->getOperand(1))};
  if (realTypeOf(total).isF64())
    return Product{lhs, rhs, Multiplicand::F64};
  if (realTypeOf(total).isF32() && op.getPrecision() != Precision::IEEE)
    return Product{lhs, rhs, Multiplicand::TF32};
  return std::nullopt;
}

/// Roughly how many instructions `op` takes.
static double weightOf(Operation &op) {
  if (isa<complex::MulOp>(op))
    return llvm::all_of(
               op.getOperands(),
               [](Value value) { return stripZeroImaginary(value) == value; })
               ? 4
               : 2;
  if (isa<arith::ConstantOp, complex::ConstantOp, complex::CreateOp,
          complex::ReOp, complex::ImOp, YieldOp>(op))
    return 0;
  if (isa<arith::MulIOp>(op) && op.getResult(0).getType().isInteger(64))
    return 4;
  if (isa<math::MathDialect>(op.getDialect()) ||
      isa<arith::DivFOp, complex::DivOp>(op))
    return 10;
  return 1;
}

double tile::countInstructions(Block &block) {
  double weight = 0;
  for (Operation &op : block)
    weight += weightOf(op);
  return weight;
}

/// Puts the term's inputs on two sides, where it has them.
static void assignSides(KernelOp op, Problem &problem) {
  MutableArrayRef<Operand> inputs =
      MutableArrayRef(problem.operands).take_front(op.getTermInputs().size());
  if (Operation *root = twoSidedRoot(op)) {
    for (unsigned input :
         sourcesOf(root->getOperand(1), *root->getBlock()).arguments)
      inputs[input].use = Use::Rhs;
    return;
  }
  // Whatever has a parallel loop that the largest input lacks is across from
  // it.
  const Operand *largest =
      llvm::max_element(inputs, [&](const Operand &lhs, const Operand &rhs) {
        return problem.typicalElements(lhs) < problem.typicalElements(rhs);
      });
  for (Operand &input : inputs)
    for (auto [number, loop] : llvm::enumerate(problem.loops))
      if (!loop.summed && input.spans(number) && !largest->spans(number))
        input.use = Use::Rhs;
}

/// The instructions that merge a term into the state. A product takes none to
/// be added, since it becomes a multiply-add.
static double countMergeInstructions(KernelOp op) {
  double count = countInstructions(op.getMerge().front());
  for (auto [place, term] : llvm::enumerate(op.getTermResults()))
    if (op.isSum(place) &&
        isa_and_nonnull<arith::MulFOp, arith::MulIOp, complex::MulOp>(
            term.getDefiningOp()))
      count -= weightOf(*op.getCombiner(place));
  return count;
}

/// Charges the instructions that compute one side of the term, before it meets
/// the other, to the largest input of that side.
static void describePrologue(Value side, Block &term, Problem &problem) {
  DenseSet<Value> needed{side};
  double operations = 0;
  for (Operation &op : llvm::reverse(term))
    if (op.getNumResults() == 1 && needed.contains(op.getResult(0))) {
      operations += weightOf(op);
      needed.insert_range(op.getOperands());
    }
  SmallVector<unsigned> inputs = sourcesOf(side, term).arguments;
  const unsigned *largest =
      llvm::max_element(inputs, [&](unsigned lhs, unsigned rhs) {
        return problem.typicalElements(problem.operands[lhs]) <
               problem.typicalElements(problem.operands[rhs]);
      });
  if (largest != inputs.end())
    problem.operands[*largest].prologueOperations = operations;
}

static void describeTerm(KernelOp op, Problem &problem) {
  TypeRange state = op.getStateTypes();
  problem.accumulatorValues = static_cast<int>(state.size());
  for (Type type : state) {
    // Narrow values do not share a register.
    problem.accumulatorBytes +=
        std::max(byteWidth(type), state.size() > 1 ? 4 : 1);
    problem.doublePrecision |= realTypeOf(type).isF64();
  }
  assignSides(op, problem);

  // What is done to one side alone is shared by many terms.
  Operation *root = twoSidedRoot(op);
  problem.termOperations =
      (root ? weightOf(*root) : countInstructions(op.getTerm().front())) +
      countMergeInstructions(op);
  if (root)
    describeSymmetry(op, root, problem);
  std::optional<Product> product = matchProduct(op);
  if (root)
    for (Value side : {product ? product->lhs.value : root->getOperand(0),
                       product ? product->rhs.value : root->getOperand(1)})
      describePrologue(side, op.getTerm().front(), problem);
  if (product) {
    problem.multiplicand = product->type;
    for (Value factor : {product->lhs.value, product->rhs.value}) {
      int parts = isa<ComplexType>(factor.getType()) ? 2 : 1;
      problem.matrixProducts *= parts;
      for (unsigned input : sourcesOf(factor, op.getTerm().front()).arguments)
        problem.operands[input].parts = parts;
      if (auto input = dyn_cast<BlockArgument>(factor))
        problem.operands[input.getArgNumber()].isFactor = true;
    }
    if (product->type == Multiplicand::TF32 &&
        op.getPrecision() == Precision::TF32x3)
      problem.matrixProducts *= 3;
  }
}

Problem tile::describe(KernelOp op) {
  Problem problem;
  problem.facts = factsOf(op.getSymbols());
  for (Size &extent : toSizes(op.getExtents()))
    problem.loops.push_back({std::move(extent)});
  for (int64_t loop : op.getReductions())
    problem.loops[loop].summed = true;

  Block &epilogue = op.getEpilogue().front();
  size_t termInputs = op.getTermInputs().size(),
         inputs = termInputs + op.getEpilogueInputs().size();
  for (auto [number, buffer] : llvm::enumerate(op.getBuffers())) {
    Operand &operand = problem.operands.emplace_back();
    operand.use = number < termInputs ? Use::Lhs
                  : number < inputs   ? Use::Epilogue
                                      : Use::Output;
    llvm::append_range(operand.strides, toSizes(op.getStrideMap(number)));
    operand.elementBytes =
        byteWidth(cast<BufferType>(buffer.getType()).getElementType());
    operand.alignBytes = alignmentOf(buffer);
    operand.linked = isLink(buffer);
    if (operand.use == Use::Epilogue)
      operand.conditional =
          conditionOf(
              epilogue.getArguments().take_back(inputs - number).front())
              .has_value();
  }
  problem.epilogueOperations = countInstructions(epilogue);
  if (!op.getTerm().empty())
    describeTerm(op, problem);
  else
    problem.doublePrecision = llvm::any_of(epilogue, [](Operation &each) {
      return each.getNumResults() == 1 &&
             realTypeOf(each.getResult(0).getType()).isF64();
    });
  return problem;
}

/// Empty if `op` can be in a chain.
static StringRef findBranching(KernelOp op) {
  ValueRange outputs = op.getOutputs();
  bool writesLink = llvm::any_of(outputs, isLink);
  if (!writesLink && op != op.getLaunch().getLast())
    return "kernels that no link joins";
  if (writesLink && outputs.size() > 1)
    return "a kernel that writes a link and another output";
  if (writesLink && outputs.front().hasNUsesOrMore(3))
    return "a link that is read more than once";
  if (llvm::count_if(op.getBuffers().drop_back(outputs.size()), isLink) > 1)
    return "a kernel that reads several links";
  return "";
}

LogicalResult tile::checkIsChain(LaunchOp launch) {
  for (KernelOp op : launch.getKernels())
    if (StringRef fault = findBranching(op); !fault.empty())
      return emitError(op.getLoc())
             << "launch " << launch.getKernelName() << " has " << fault
             << ", which is not supported: each kernel must feed just the next";
  return success();
}

Chain tile::describe(ArrayRef<KernelOp> kernels) {
  Chain chain;
  for (KernelOp op : kernels)
    chain.kernels.push_back(describe(op));
  for (auto [writer, reader] : llvm::zip(kernels, llvm::drop_begin(kernels)))
    chain.loops.push_back(pairLoops(writer, reader).value_or(Pairs()));
  return chain;
}

ChainSchedule tile::schedulesOf(LaunchOp launch) {
  ChainSchedule schedules;
  for (KernelOp op : launch.getKernels()) {
    if (!op.getScheduleAttr())
      return {};
    schedules.push_back(op.getScheduleAttr().getValue());
  }
  return schedules;
}

static int adjacentBitsOf(ReadOp read) {
  for (OpOperand &use : read->getUses()) {
    StringRef name;
    if (auto product = dyn_cast<MmaOp>(use.getOwner());
        product && !product.getCompensated())
      name = product.getInstruction();
    if (auto product = dyn_cast<WgmmaOp>(use.getOwner());
        product && !product.getCompensated())
      name = product.getInstruction();
    if (const Instruction *instruction = findInstruction(name);
        instruction && use.getOperandNumber() < 2)
      return instruction->adjacentBits(
          use.getOperandNumber() == 0,
          byteWidth(read.getType().getElementType()));
  }
  return 0;
}

/// If TMA could store what `read` gives: the bits of its longest line.
static Bits storedLineOf(ReadOp read) {
  auto store =
      read->hasOneUse() ? dyn_cast<StoreOp>(*read->user_begin()) : nullptr;
  if (!store ||
      llvm::all_of(read->getBlock()->getOps<scf::ForOp>(), [](scf::ForOp loop) {
        return loop.getOps<WgmmaOp>().empty();
      }))
    return {};
  auto target = store.getView().getDefiningOp<ViewOp>();
  View view = target.describe();
  const Shape &shape = read.getType().getLayout().shape;
  SmallVector<SymbolFacts> facts = factsOf(target.getSymbols());
  return takesBoxes(view, shape, facts) ? longestLine(view, shape, facts)
                                        : Bits();
}

SharedUser tile::describeUser(Operation *user, const Target &target) {
  if (auto read = dyn_cast<ReadOp>(user))
    return {.layout = read.getType().getLayout(),
            .allowMatrix = true,
            .adjacentBits = adjacentBitsOf(read),
            .line = storedLineOf(read)};
  if (auto scatter = dyn_cast<ScatterOp>(user))
    return {scatter.getSliceLayout()};
  if (auto write = dyn_cast<WriteOp>(user))
    return {write.getValue().getType().getLayout(), target.hasMatrixStore()};
  auto copy = cast<CopyOp>(user);
  auto source = copy.getView().getDefiningOp<ViewOp>();
  View view = source.describe();
  view.partialVectors = true;
  const Layout &layout = copy.getLayout().getValue();
  SmallVector<SymbolFacts> facts = factsOf(source.getSymbols());
  SharedUser writer{layout, /*allowMatrix=*/false,
                    vectorBits(view, layout, facts)};
  if (!copy->getBlock()->getOps<WgmmaOp>().empty())
    writer.line = longestLine(view, layout.shape, facts);
  return writer;
}

SmallVector<SharedUser, 2> tile::describeUsers(AllocOp alloc,
                                               const Target &target) {
  SmallVector<SharedUser, 2> writers, readers;
  alloc->getBlock()->walk([&](Operation *op) {
    if (!llvm::is_contained(op->getOperands(), alloc.getShared()))
      return;
    if (auto product = dyn_cast<WgmmaOp>(op)) {
      bool isLhs = product.getLhs() == alloc.getShared();
      readers.push_back(
          {(isLhs ? product.getLhsLayout() : product.getRhsLayout()).getValue(),
           /*allowMatrix=*/false, std::nullopt, product.describe(isLhs)});
    }
    if (!isa<CopyOp, WriteOp, ReadOp, ScatterOp>(op))
      return;
    SmallVector<SharedUser, 2> &users = isa<ReadOp>(op) ? readers : writers;
    SharedUser user = describeUser(op, target);
    if (users.empty() || users.back().layout != user.layout)
      users.push_back(std::move(user));
  });
  writers.append(readers);
  return writers;
}
