#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Schedule/Key.h"
#include "einsum/Schedule/Team.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

namespace einsum::tile {
#define GEN_PASS_DEF_SELECTSCHEDULEPASS
#include "einsum/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace einsum::tile

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

/// Makes a sum of halves a sum of f32, which loses less, and a sum of short
/// integers one of i32, which wraps to the same bits. Matrix instructions have
/// those two.
static void widenSum(KernelOp op, unsigned place) {
  Type narrow = op.getStateTypes()[place];
  if (!op.isSum(place) || op.getReductions().empty() || narrow.isInteger(1) ||
      byteWidth(narrow) >= 4)
    return;
  Operation *yield = op.getTerm().front().getTerminator();
  OpBuilder builder(yield);
  Location loc = op.getLoc();
  bool isFloat = isa<FloatType>(narrow);
  Type wide = isFloat ? Type(builder.getF32Type()) : builder.getI32Type();
  auto widen = [&](Value value) -> Value {
    if (isFloat)
      return arith::ExtFOp::create(builder, loc, wide, value);
    if (auto zeroExtended = value.getDefiningOp<arith::ExtUIOp>())
      return arith::ExtUIOp::create(builder, loc, wide, zeroExtended.getIn());
    return builder.createOrFold<arith::ExtSIOp>(loc, wide, value);
  };

  Value term = yield->getOperand(place);
  Operation *root = term.getDefiningOp();
  if (isa_and_nonnull<arith::MulFOp, arith::MulIOp>(root)) {
    Value lhs = widen(root->getOperand(0)), rhs = widen(root->getOperand(1));
    yield->setOperand(
        place, isFloat ? Value(arith::MulFOp::create(builder, loc, lhs, rhs))
                       : arith::MulIOp::create(builder, loc, lhs, rhs));
    if (root->use_empty())
      root->erase();
  } else {
    yield->setOperand(place, widen(term));
  }

  Operation *add = op.getCombiner(place);
  for (Value value :
       {add->getOperand(0), add->getOperand(1), Value(add->getResult(0))})
    value.setType(wide);
  SmallVector<Attribute> identity(op.getIdentityAttr().getValue());
  identity[place] = builder.getZeroAttr(wide);
  op.setIdentityAttr(builder.getArrayAttr(identity));

  BlockArgument total = op.getEpilogue().getArgument(place);
  total.setType(wide);
  builder.setInsertionPointToStart(total.getOwner());
  Value rounded =
      isFloat ? Value(arith::TruncFOp::create(builder, loc, narrow, total))
              : arith::TruncIOp::create(builder, loc, narrow, total);
  total.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

namespace {
struct SelectSchedule : tile::impl::SelectSchedulePassBase<SelectSchedule> {
  using Base::Base;
  void runOnOperation() override;
  FailureOr<ChainSchedule> findGiven(ArrayRef<KernelOp> kernels);
  FailureOr<ChainSchedule> search(ArrayRef<KernelOp> kernels,
                                  const Chain &chain, const Machine &machine);
  LogicalResult checkSumOverride(KernelOp op, const Schedule &chosen);
  LogicalResult select(LaunchOp launch, const Machine &machine);

  ScheduleAdvisor advisor;
};
} // namespace

/// The schedules of the option, or else of the kernels. Empty if there are
/// none.
FailureOr<ChainSchedule> SelectSchedule::findGiven(ArrayRef<KernelOp> kernels) {
  KernelOp op = kernels.back();
  ChainSchedule given;
  for (KernelOp kernel : kernels)
    if (kernel.getScheduleAttr())
      given.push_back(kernel.getScheduleAttr().getValue());
  for (StringRef entry : llvm::split(schedule.getValue(), ';')) {
    auto [name, text] = splitOverride(entry);
    if (entry.trim().empty() || (!name.empty() && name != op.getKernelName()))
      continue;
    std::string error;
    std::optional<ChainSchedule> parsed = parseChainSchedule(text, &error);
    if (!parsed)
      return emitError(op.getLoc(), error);
    given = std::move(*parsed);
  }
  return given;
}

static FailureOr<ChainSchedule> complete(KernelOp op, const Chain &chain,
                                         const ChainSchedule &given,
                                         const Machine &machine) {
  std::string fault = checkChainSchedule(chain, given, machine);
  const Schedule &last = given.back();
  if (fault.empty() && last.hasThreads())
    return given;
  if (fault.empty()) {
    auto stated = [](int count) {
      return count > 1 ? std::optional(count) : std::nullopt;
    };
    Pinned pinned{stated(last.stages), last.split, stated(last.resident),
                  stated(last.cluster)};
    if (auto candidate = completeChainSchedule(chain, machine, given, pinned))
      return candidate->schedules;
    fault = "no placement of threads fits its tile to the instruction, the "
            "registers and the shared memory";
  }
  return emitError(op.getLoc()) << "kernel " << op.getKernelName()
                                << " cannot have this schedule: " << fault;
}

/// Says why a large product does not get the chip's matrix instructions.
static void remarkOnScalarProduct(KernelOp op, const Problem &problem,
                                  const Target &target) {
  if (!problem.multiplicand || op.getReductions().empty() ||
      llvm::any_of(allInstructions(), [&](const Instruction &instruction) {
        return instruction.type == problem.multiplicand &&
               instruction.runsOn(target);
      }))
    return;
  const Instruction *missing =
      llvm::find_if(allInstructions(), [&](const Instruction &instruction) {
        return instruction.type == problem.multiplicand;
      });
  emitRemark(op.getLoc()) << target.name << " has no matrix instruction for "
                          << missing->name.rsplit('.').second << ", so kernel "
                          << op.getKernelName() << " uses plain multiply-adds";
}

FailureOr<ChainSchedule> SelectSchedule::search(ArrayRef<KernelOp> kernels,
                                                const Chain &chain,
                                                const Machine &machine) {
  KernelOp op = kernels.back();
  Pinned pinned;
  if (!splitK || op.getSplitLoop() || op.getLaunch()->hasAttr(inTeamAttrName))
    pinned.split = 1;
  std::vector<ChainCandidate> ranked =
      rankChainSchedules(chain, machine, pinned);
  if (ranked.empty())
    return emitError(op.getLoc()) << "kernel " << op.getKernelName()
                                  << " needs more registers than a thread has";
  for (auto [kernel, problem] : llvm::zip_equal(kernels, chain.kernels))
    remarkOnScalarProduct(kernel, problem, *machine.target);
  if (!advisor)
    return ranked.front().schedules;

  std::vector<std::string> texts;
  texts.reserve(ranked.size());
  for (const ChainCandidate &candidate : ranked)
    texts.push_back(printChainSchedule(candidate.schedules));
  std::string key = keyOf(chain, machine, /*maySplit=*/!pinned.split);
  std::string advice = advisor(key, texts);
  if (advice.empty())
    return ranked.front().schedules;
  std::string fault;
  std::optional<ChainSchedule> advised = parseChainSchedule(advice, &fault);
  // A symmetric kernel has the key of any other with its sizes.
  if (advised && advised->back().mirrored &&
      chain.kernels.back().mirror.empty())
    return ranked.front().schedules;
  if (advised)
    fault = advised->back().hasThreads()
                ? checkChainSchedule(chain, *advised, machine)
                : "it does not place its threads";
  if (advised && fault.empty())
    return *advised;
  return emitError(op.getLoc()) << "kernel " << op.getKernelName()
                                << " cannot have the tuned schedule " << key
                                << ": " << fault << "; tune it again";
}

/// Checks the entries of the option for the kernel that splitting `op` adds.
LogicalResult SelectSchedule::checkSumOverride(KernelOp op,
                                               const Schedule &chosen) {
  std::string sumName = (op.getKernelName() + sumKernelSuffix).str();
  for (StringRef entry : llvm::split(schedule.getValue(), ';')) {
    auto [name, text] = splitOverride(entry);
    if (name != sumName || op.getSplitLoop())
      continue;
    if (chosen.split == 1)
      return emitError(op.getLoc())
             << "the schedule is for '" << name << "', but kernel "
             << op.getKernelName() << " does not split its sum";
    if (std::optional<Schedule> given = Schedule::parse(text);
        given && given->split > 1)
      return emitError(op.getLoc())
             << "kernel " << name << " adds up the parts of a split sum, and "
             << "cannot split it again";
  }
  return success();
}

LogicalResult SelectSchedule::select(LaunchOp launch, const Machine &machine) {
  if (failed(checkIsChain(launch)))
    return failure();
  SmallVector<KernelOp, 1> kernels = launch.getKernels();
  FailureOr<ChainSchedule> chosen = findGiven(kernels);
  if (failed(chosen))
    return failure();
  for (KernelOp op : kernels)
    for (unsigned place : llvm::seq<unsigned>(op.getStateTypes().size()))
      widenSum(op, place);
  Chain chain = describe(kernels);
  chosen = chosen->empty() ? search(kernels, chain, machine)
                           : complete(kernels.back(), chain, *chosen, machine);
  if (failed(chosen) ||
      failed(checkSumOverride(kernels.back(), chosen->back())))
    return failure();
  // Warps that a step has no use for repeat the others.
  if (launch->hasAttr(inTeamAttrName))
    for (Schedule &own : *chosen)
      own.warps.resize(std::max<size_t>(own.warps.size(), teamWarpBits));
  for (auto [op, own] : llvm::zip_equal(kernels, *chosen))
    KernelOp(op).setScheduleAttr(ScheduleAttr::get(&getContext(), own));
  return success();
}

void SelectSchedule::runOnOperation() {
  FailureOr<Machine> machine =
      findMachine(getOperation(), target, maxSharedBytes);
  if (failed(machine))
    return signalPassFailure();
  machine->warpgroups &= hopper;
  for (LaunchOp launch : launchesOf(getOperation()))
    if (failed(select(launch, launch->hasAttr(inTeamAttrName) ? teamOn(*machine)
                                                              : *machine)))
      return signalPassFailure();
}

std::unique_ptr<Pass>
tile::createSelectSchedulePass(SelectSchedulePassOptions options,
                               ScheduleAdvisor advisor) {
  auto pass = std::make_unique<SelectSchedule>(std::move(options));
  pass->advisor = std::move(advisor);
  return pass;
}
