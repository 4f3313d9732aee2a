#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Dialect/Tile/Transforms/Passes.h"
#include "einsum/Schedule/Key.h"
#include "einsum/Schedule/Select.h"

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
static void widenSum(KernelOp op) {
  Type narrow = op.getAccumulatorType();
  if (!narrow || op.getCombiner() != Combiner::Add ||
      op.getReductions().empty() || narrow.isInteger(1) ||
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

  Value term = yield->getOperand(0);
  Operation *root = term.getDefiningOp();
  if (isa_and_nonnull<arith::MulFOp, arith::MulIOp>(root)) {
    Value lhs = widen(root->getOperand(0)), rhs = widen(root->getOperand(1));
    yield->setOperand(
        0, isFloat ? Value(arith::MulFOp::create(builder, loc, lhs, rhs))
                   : arith::MulIOp::create(builder, loc, lhs, rhs));
    if (root->use_empty())
      root->erase();
  } else {
    yield->setOperand(0, widen(term));
  }

  BlockArgument total = op.getEpilogue().getArgument(0);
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
  LogicalResult applyOption(KernelOp op);
  FailureOr<Schedule> search(KernelOp op, const Problem &problem,
                             const Machine &machine);
  LogicalResult select(KernelOp op, const Machine &machine);

  ScheduleAdvisor advisor;
};
} // namespace

LogicalResult SelectSchedule::applyOption(KernelOp op) {
  for (StringRef entry : llvm::split(schedule.getValue(), ';')) {
    auto [name, rest] = llvm::getToken(entry);
    bool isNamed = name.consume_back(":");
    if (entry.trim().empty() || (isNamed && name != op.getKernelName()))
      continue;
    std::string error;
    std::optional<Schedule> parsed =
        Schedule::parse(isNamed ? rest : entry, &error);
    if (!parsed)
      return emitError(op.getLoc(), error);
    op.setScheduleAttr(ScheduleAttr::get(op.getContext(), *parsed));
  }
  return success();
}

static FailureOr<Schedule> complete(KernelOp op, const Problem &problem,
                                    const Machine &machine) {
  const Schedule &given = op.getScheduleAttr().getValue();
  std::string fault = checkSchedule(problem, given, machine);
  if (fault.empty() && given.hasThreads())
    return given;
  if (fault.empty()) {
    auto stated = [](int count) {
      return count > 1 ? std::optional(count) : std::nullopt;
    };
    Pinned pinned{stated(given.stages), given.split, stated(given.resident),
                  stated(given.cluster)};
    if (auto candidate = completeSchedule(problem, machine, given, pinned))
      return candidate->schedule;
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

FailureOr<Schedule> SelectSchedule::search(KernelOp op, const Problem &problem,
                                           const Machine &machine) {
  Pinned pinned;
  if (!splitK || op.getSplitLoop())
    pinned.split = 1;
  std::vector<Candidate> ranked = rankSchedules(problem, machine, pinned);
  if (ranked.empty())
    return emitError(op.getLoc()) << "kernel " << op.getKernelName()
                                  << " needs more registers than a thread has";
  remarkOnScalarProduct(op, problem, *machine.target);
  if (!advisor)
    return ranked.front().schedule;

  std::vector<std::string> texts;
  texts.reserve(ranked.size());
  for (const Candidate &candidate : ranked)
    texts.push_back(candidate.schedule.str());
  std::string key = keyOf(problem, machine, /*maySplit=*/!pinned.split);
  std::string advice = advisor(key, texts);
  if (advice.empty())
    return ranked.front().schedule;
  std::string fault;
  std::optional<Schedule> advised = Schedule::parse(advice, &fault);
  if (advised)
    fault = advised->hasThreads() ? checkSchedule(problem, *advised, machine)
                                  : "it does not place its threads";
  if (advised && fault.empty())
    return *advised;
  return emitError(op.getLoc()) << "kernel " << op.getKernelName()
                                << " cannot have the tuned schedule " << key
                                << ": " << fault << "; tune it again";
}

LogicalResult SelectSchedule::select(KernelOp op, const Machine &machine) {
  if (failed(applyOption(op)))
    return failure();
  widenSum(op);
  Problem problem = describe(op);
  FailureOr<Schedule> chosen = op.getScheduleAttr()
                                   ? complete(op, problem, machine)
                                   : search(op, problem, machine);
  if (failed(chosen))
    return failure();
  op.setScheduleAttr(ScheduleAttr::get(op.getContext(), *chosen));
  return success();
}

void SelectSchedule::runOnOperation() {
  FailureOr<Machine> machine =
      findMachine(getOperation(), target, maxSharedBytes);
  if (failed(machine))
    return signalPassFailure();
  machine->warpgroups = hopper;
  for (KernelOp op : getOperation().getOps<KernelOp>())
    if (failed(select(op, *machine)))
      return signalPassFailure();
}

std::unique_ptr<Pass>
tile::createSelectSchedulePass(SelectSchedulePassOptions options,
                               ScheduleAdvisor advisor) {
  auto pass = std::make_unique<SelectSchedule>(std::move(options));
  pass->advisor = std::move(advisor);
  return pass;
}
