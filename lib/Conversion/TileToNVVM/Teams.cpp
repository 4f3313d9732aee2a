#include "Teams.h"

#include "Words.h"
#include "einsum/Schedule/Team.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

namespace {
struct Step {
  gpu::LaunchFuncOp launch;
  /// Its blocks, and those of the steps beside it that come before.
  int64_t blocks, before;
  LLVM::LLVMFuncOp function;
};
using Team = SmallVector<Step>;
} // namespace

/// Gives a function that takes the block's number after the kernel's
/// parameters. Its name is a hash of its code, so that equal steps have one
/// function even if they are lowered in different modules.
static LLVM::LLVMFuncOp makeCallable(LLVM::LLVMFuncOp kernel,
                                     SymbolTable &kernels) {
  Builder b(kernel);
  Block &entry = kernel.getBody().front();
  Value block = entry.addArgument(b.getI32Type(), kernel.getLoc());
  kernel.walk([&](NVVM::BlockIdXOp id) {
    id.replaceAllUsesWith(block);
    id.erase();
  });
  kernels.remove(kernel);
  kernel.setFunctionType(
      LLVM::LLVMFunctionType::get(kernel.getFunctionType().getReturnType(),
                                  llvm::to_vector(entry.getArgumentTypes())));
  kernel->setDiscardableAttrs(b.getDictionaryAttr({}));
  kernel.setNoInline(true);
  kernel.setConvergent(true);
  kernel.setSymName("step");
  std::string text;
  llvm::raw_string_ostream os(text);
  kernel->print(os, OpPrintingFlags().assumeVerified().useLocalScope());
  kernel.setSymName("einsum_step_" + llvm::utohexstr(llvm::xxh3_64bits(text),
                                                     /*LowerCase=*/true, 16));
  if (auto equal = kernels.lookup<LLVM::LLVMFuncOp>(kernel.getSymName())) {
    kernel.erase();
    return equal;
  }
  kernels.insert(kernel);
  return kernel;
}

/// The team's blocks take a step's blocks in turn, from `first` to `end`.
static void callInTurn(Emitter &emitter, const Step &step, Values arguments,
                       Value first, Value end, int64_t teamBlocks) {
  Region &region = *emitter.getBlock()->getParent();
  Block *body = &region.emplaceBlock(), *exit = &region.emplaceBlock();
  auto branch = [&](Value block) {
    LLVM::CondBrOp::create(
        emitter, emitter.compare(LLVM::ICmpPredicate::slt, block, end), body,
        block, exit, ValueRange());
  };
  branch(first);
  emitter.inScope([&] {
    emitter.setInsertionPointToStart(body);
    Value block = body->addArgument(end.getType(), emitter.getLoc());
    arguments.push_back(block);
    LLVM::CallOp::create(emitter, step.function, arguments);
    // What comes next uses the same shared memory.
    if (constantOf(
            gpu::LaunchFuncOp(step.launch).getDynamicSharedMemorySize()) != 0)
      NVVM::Barrier0Op::create(emitter);
    branch(emitter.add(block, emitter.i32(teamBlocks)));
  });
  emitter.setInsertionPointToStart(exit);
}

/// The first argument of `entry` is the one step to run, or 0. Gives the host's
/// values for the arguments that it adds.
static Values buildBody(ArrayRef<Step> steps, Block &entry, int64_t blocks) {
  Emitter emitter(steps.back().launch, entry);
  llvm::MapVector<Value, Value> parameters;
  if (steps.front().launch->hasAttr(overlapsAttrName)) {
    emitter.assembly("griddepcontrol.wait;", {}, {});
    emitter.assembly("griddepcontrol.launch_dependents;", {}, {});
  }
  auto isOnly = [&](size_t number) {
    return emitter.compare(LLVM::ICmpPredicate::eq, entry.getArgument(0),
                           emitter.i32(static_cast<int64_t>(number)));
  };
  Value rank = NVVM::BlockIdXOp::create(emitter, emitter.getI32Type());
  for (auto [place, step] : llvm::enumerate(steps)) {
    auto [launch, count, before, function] = step;
    if (place > 0 && before == 0 && blocks > 1) {
      NVVM::ClusterArriveOp::create(emitter, emitter.getUnitAttr());
      NVVM::ClusterWaitOp::create(emitter, emitter.getUnitAttr());
    } else if (place > 0 && before == 0) {
      NVVM::Barrier0Op::create(emitter);
    }
    Values arguments;
    for (auto [operand, type] : llvm::zip_first(launch.getKernelOperands(),
                                                function.getArgumentTypes())) {
      Value &parameter = parameters[operand];
      if (!parameter)
        parameter = entry.addArgument(type, launch.getLoc());
      arguments.push_back(parameter);
    }
    Value runs = LLVM::OrOp::create(emitter, isOnly(0), isOnly(place + 1));
    callInTurn(
        emitter, step, arguments,
        emitter.bitAnd(emitter.sub(rank, emitter.i32(before)), blocks - 1),
        LLVM::SelectOp::create(emitter, runs, emitter.i32(count),
                               emitter.i32(0)),
        blocks);
  }
  LLVM::ReturnOp::create(emitter, ValueRange());
  return Values(parameters.keys());
}

static void join(Team &steps, SymbolTable &kernels, int64_t mostBlocks) {
  gpu::LaunchFuncOp first = steps.front().launch;
  NamedAttrList attributes(
      kernels.lookup(first.getKernelName())->getDiscardableAttrDictionary());
  int64_t blocks = 1, sharedBytes = 0;
  for (Step &step : steps) {
    blocks = std::max(blocks, step.before + step.blocks);
    sharedBytes = std::max(
        sharedBytes,
        constantOf(step.launch.getDynamicSharedMemorySize()).value_or(0));
    step.function = makeCallable(
        kernels.lookup<LLVM::LLVMFuncOp>(step.launch.getKernelName()), kernels);
  }
  blocks = std::min<int64_t>(llvm::PowerOf2Ceil(blocks), mostBlocks);

  ImplicitLocOpBuilder b(first.getLoc(), first.getContext());
  Type none = LLVM::LLVMVoidType::get(b.getContext());
  auto kernel = LLVM::LLVMFuncOp::create(
      b, first.getKernelName(),
      LLVM::LLVMFunctionType::get(none, b.getI32Type()));
  kernels.insert(kernel);
  kernel->setDiscardableAttrs(attributes);
  Block &entry = *kernel.addEntryBlock(b);
  Values arguments = buildBody(steps, entry, blocks);
  kernel.setFunctionType(LLVM::LLVMFunctionType::get(
      none, llvm::to_vector(entry.getArgumentTypes())));

  b.setInsertionPoint(steps.back().launch);
  arguments.insert(
      arguments.begin(),
      arith::IndexCastOp::create(b, b.getI32Type(),
                                 OnlyStepOp::create(b, b.getIndexType())));
  gpu::KernelDim3 grid = first.getGridSizeOperandValues();
  grid.x = arith::ConstantIndexOp::create(b, blocks);
  auto launch = gpu::LaunchFuncOp::create(
      b, first.getKernel(), grid, first.getBlockSizeOperandValues(),
      arith::ConstantIntOp::create(b, sharedBytes, 32), arguments, nullptr,
      ValueRange(), blocks > 1 ? std::optional(grid) : std::nullopt);
  if (Attribute overlaps = first->getAttr(overlapsAttrName))
    launch->setAttr(overlapsAttrName, overlaps);
  for (Step &step : steps)
    step.launch.erase();
}

LogicalResult tile::joinTeams(ModuleOp top, SymbolTable &kernels,
                              const Machine &machine) {
  constexpr int threads = warpSize << teamWarpBits;
  SmallVector<Team> teams;
  gpu::LaunchFuncOp last;
  WalkResult walked = top.walk([&](gpu::LaunchFuncOp launch) -> WalkResult {
    gpu::LaunchFuncOp previous = std::exchange(last, launch);
    if (!launch->hasAttr(inTeamAttrName))
      return WalkResult::advance();
    int64_t blocks = constantOf(launch.getGridSizeX()).value_or(0);
    bool joins = launch->hasAttr(joinsAttrName);
    if (blocks < 1 || blocks > INT32_MAX / 2 || launch.hasClusterSize() ||
        constantOf(launch.getBlockSizeX()) != threads ||
        (joins && !(previous && previous->hasAttr(inTeamAttrName) &&
                    previous->getBlock() == launch->getBlock())))
      return LogicalResult(emitError(launch.getLoc())
                           << "a step of a team needs a constant grid with no "
                              "clusters, blocks of "
                           << threads
                           << " threads, and a step before it if it joins one");
    if (!joins)
      teams.emplace_back();
    Team &steps = teams.back();
    bool isBeside = joins && launch->hasAttr(besideAttrName);
    steps.push_back({launch, blocks,
                     isBeside ? steps.back().before + steps.back().blocks : 0});
    return WalkResult::advance();
  });
  if (walked.wasInterrupted())
    return failure();
  for (Team &steps : teams)
    join(steps, kernels, teamOn(machine).target->multiprocessors);
  return success();
}
