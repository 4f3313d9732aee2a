// A greedy search over cuts. Each is tried on a copy of the function, whose
// workspace is then measured exactly, with every chunk at its least.
//
// One cut may free no memory at all: a value with two readers stays whole until
// both compute it in slices. So while no cut fits, progress is measured by the
// bytes that kernels read from the workspace, which every useful cut lowers.

#include "ChainKernels.h"
#include "Chunks.h"
#include "Parts.h"

#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Host/HostFunction.h"
#include "einsum/Host/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

namespace einsum {
#define GEN_PASS_DEF_SLICETOFITPASS
#include "einsum/Host/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;
using tile::LaunchOp;

/// With no limit, slicing must divide the workspace by at least this. If it
/// cannot meet the budget, it may take this much more than its least.
constexpr double kLeastGain = 8, kSlack = 1.25;
/// A value below this share of the limit is computed whole, before the loop,
/// unless it needs a larger one.
constexpr double kSmallShare = 0.125;
/// Chunks leave this share of the limit to the partial sums of split-K.
constexpr double kPartialSumShare = 1.0 / 64;
/// Run-time extents are planned for until the function's own tensors have this
/// many bytes, which fill the largest GPUs.
constexpr double kLargestCall = 0x1p37;
/// A cut that is not needed must save this share of the modelled time.
constexpr double kWorthwhile = 0.2;

/// These bound a round of the search: the values to free, and for each the
/// exits to try.
constexpr size_t kMaxValues = 4, kMaxExits = 8;
/// Once its trials have copied this many launches, a round takes the first exit
/// that helps. At the second number the search ends.
constexpr int64_t kWideEffort = 6000, kMaxEffort = 18000;

namespace {
/// A value for each `index` argument.
using Call = SmallVector<int64_t>;

/// A copy of the function with some cuts, measured for one call.
struct Trial {
  Trial(OwningOpRef<func::FuncOp> copy, const Call &call)
      : owner(std::make_shared<OwningOpRef<func::FuncOp>>(std::move(copy))),
        function(**owner), workspace(function) {
    measure(call);
  }

  void measure(const Call &call) {
    least = workspace.place(bind(function, call, 1));
    reads = 0;
    for (const Workspace::Buffer &buffer : workspace.buffers)
      reads += buffer.bytes * buffer.reads;
  }

  std::shared_ptr<OwningOpRef<func::FuncOp>> owner;
  func::FuncOp function;
  Workspace workspace;
  /// With chunks of 1: the workspace, and the bytes that kernels read from it.
  double least = 0, reads = 0;
  /// Whether the search that ended here ran out of effort.
  bool isCutShort = false;
};

class Search {
public:
  /// Values of at most `small` bytes are left whole.
  Search(const Target &target, const Call &call, double limit, double small,
         bool mayBeShared)
      : target(target), call(call), limit(limit), small(small),
        mayBeShared(mayBeShared) {}

  /// The first trial that fits, or else the leanest.
  Trial reduce(Trial trial);
  /// Adds cuts to a trial that fits, for as long as they make it much faster.
  Trial speedUp(Trial trial, double unsliced);
  Bindings fit(Trial &trial) const;

private:
  double estimate(Trial &trial) const {
    return estimateCall(trial.function, fit(trial), target);
  }
  std::vector<Trial> tryCuts(Trial &trial, const Bindings &bindings);

  const Target &target;
  const Call &call;
  double limit, small;
  bool mayBeShared;
  int64_t effort = 0;
};
} // namespace

Bindings Search::fit(Trial &trial) const {
  Bindings least = bind(trial.function, call, 1);
  // A trial that does not fit is judged as if memory were plentiful.
  double bytes = trial.workspace.place(least);
  return fitChunks(trial.function, trial.workspace, least,
                   bytes > limit
                       ? bytes * 256
                       : std::max(bytes, limit * (1 - kPartialSumShare)));
}

static bool readsAny(LaunchOp launch, const DenseSet<Value> &buffers) {
  for (tile::KernelOp kernel : launch.getKernels())
    for (Value input :
         kernel.getBuffers().drop_back(kernel.getOutputs().size()))
      if (buffers.contains(getWholeBuffer(input)))
        return true;
  return false;
}

/// The first launches that follow from `value`, and write less to the
/// workspace.
static SmallVector<LaunchOp> findExits(Value value,
                                       const DenseMap<Value, double> &bytes) {
  SmallVector<LaunchOp> exits;
  DenseSet<Value> following = {value};
  for (LaunchOp launch : value.getParentBlock()->getOps<LaunchOp>()) {
    if (exits.size() == kMaxExits || !readsAny(launch, following))
      continue;
    double written = 0;
    for (Value output : launch.getLast().getOutputs()) {
      following.insert(output);
      written += findWriter(output) ? bytes.lookup(output) : 0;
    }
    if (written < bytes.lookup(value))
      exits.push_back(launch);
  }
  return exits;
}

/// The trials that compute, in slices, one of the largest values at the peak.
std::vector<Trial> Search::tryCuts(Trial &trial, const Bindings &bindings) {
  trial.workspace.place(bindings);
  DenseMap<Value, double> bytes;
  for (Workspace::Buffer &buffer : trial.workspace.buffers)
    bytes[buffer.op] = buffer.bytes;
  // A launch that reads a large value may be repeated even if its own output is
  // small. Else the large value would be stored for it.
  SmallVector<LaunchOp> launches = tile::launchesOf(trial.function);
  DenseSet<Value> heavy;
  DenseSet<Operation *> repeatable;
  for (LaunchOp launch : launches) {
    OperandRange outputs = launch.getLast().getOutputs();
    if (readsAny(launch, heavy) || llvm::any_of(outputs, [&](Value output) {
          return bytes.lookup(output) > small;
        })) {
      repeatable.insert(launch);
      heavy.insert_range(llvm::make_filter_range(outputs, findWriter));
    }
  }

  std::vector<Trial> trials;
  DenseSet<std::pair<Operation *, unsigned>> tried;
  Symbols symbols(trial.function);
  size_t values = 0;
  for (const Workspace::Buffer *buffer : trial.workspace.getPeak()) {
    Value value = buffer->op->getResult(0);
    LaunchOp writer = findWriter(value);
    if (!writer || values++ >= kMaxValues)
      continue;
    for (LaunchOp exit : findExits(value, bytes)) {
      if (effort > kWideEffort && llvm::any_of(trials, [&](const Trial &next) {
            return next.reads < trial.reads;
          }))
        return trials;
      for (unsigned loop : llvm::seq(exit.getLast().getNumLoops())) {
        if (effort > kMaxEffort || tried.contains({exit, loop}) ||
            llvm::none_of(
                findParts({exit, loop}, symbols,
                          [&](LaunchOp launch) {
                            return repeatable.contains(launch);
                          }),
                [&](const Part &part) { return part.launch == writer; }))
          continue;
        tried.insert({exit, loop});
        effort += std::ssize(launches);

        OwningOpRef<func::FuncOp> copy = trial.function.clone();
        SmallVector<LaunchOp> twins = tile::launchesOf(*copy);
        DenseSet<Operation *> repeatableTwins;
        for (auto [launch, twin] : llvm::zip_equal(launches, twins))
          if (repeatable.contains(launch))
            repeatableTwins.insert(twin);
        Symbols own(*copy);
        LaunchLoop cut{twins[llvm::find(launches, exit) - launches.begin()],
                       loop};
        buildLoop(findParts(cut, own,
                            [&](LaunchOp launch) {
                              return repeatableTwins.contains(launch);
                            }),
                  own, value.getLoc(), mayBeShared);
        trials.emplace_back(std::move(copy), call);
      }
    }
  }
  return trials;
}

Trial Search::reduce(Trial trial) {
  trial.measure(call);
  Trial leanest = trial;
  while (trial.least > limit) {
    std::vector<Trial> trials = tryCuts(trial, bind(trial.function, call, 1));
    bool anyFits = false;
    double gain = 0;
    for (const Trial &next : trials) {
      anyFits |= next.least <= limit;
      gain = std::max(gain, trial.reads - next.reads);
      if (next.least <= leanest.least)
        leanest = next;
    }
    Trial *best = nullptr;
    double fastest = HUGE_VAL;
    for (Trial &next : trials) {
      if (anyFits ? next.least > limit
                  : gain <= 0 ||
                        trial.reads - next.reads < (1 - kSmallShare) * gain)
        continue;
      if (double seconds = estimate(next); !best || seconds < fastest)
        std::tie(best, fastest) = std::pair(&next, seconds);
    }
    if (!best) {
      leanest.isCutShort = effort > kMaxEffort;
      return leanest;
    }
    trial = *best;
  }
  return trial;
}

Trial Search::speedUp(Trial trial, double unsliced) {
  for (double seconds = estimate(trial);
       (1 - kWorthwhile) * seconds > unsliced;) {
    std::vector<Trial> trials = tryCuts(trial, fit(trial));
    Trial *best = nullptr;
    seconds *= 1 - kWorthwhile;
    for (Trial &next : trials)
      if (double own = next.least <= limit ? estimate(next) : HUGE_VAL;
          own < seconds)
        std::tie(best, seconds) = std::pair(&next, own);
    if (!best)
      break;
    trial = *best;
  }
  return trial;
}

/// The largest calls to plan for: one with all run-time extents large, and one
/// for each extent with that one alone large.
static SmallVector<Call> getLargeCalls(func::FuncOp function,
                                       const Call &typical) {
  Call most = typical;
  SmallVector<size_t> extents;
  for (auto [number, symbol] : llvm::enumerate(getSymbols(function)))
    if (auto parameter = Parameter::read(cast<BlockArgument>(symbol));
        parameter && !parameter->isStride) {
      most[number] =
          parameter->max.value_or(static_cast<int64_t>(kLargestCall));
      extents.push_back(number);
    }
  SmallVector<Call> calls;
  auto addCall = [&](ArrayRef<size_t> growing) {
    Call call = typical, next = typical;
    do {
      call = next;
      for (size_t number : growing)
        next[number] = std::min((2 * call[number]) + 1, most[number]);
    } while (next != call && countOwnBytes(function, next) <= kLargestCall);
    if (call != typical && !llvm::is_contained(calls, call))
      calls.push_back(call);
  };
  addCall(extents);
  for (size_t number : extents)
    addCall(number);
  return calls;
}

static std::string formatBytes(double bytes) {
  return llvm::formatv("{0:F0}", bytes);
}

namespace {
class Slicer {
public:
  Slicer(func::FuncOp function, bool chains)
      : function(function), machine(findMachine(function)), chains(chains),
        typical(getTypicalValues(getSymbols(function))), workspace(function),
        bytes(workspace.place({})) {
    function.walk([&](scf::ForOp loop) {
      mayBeShared &= !loop->hasAttr(tile::slicesAttrName);
    });
  }

  LogicalResult meetLimit(int64_t limit);
  void keepSmall();

private:
  Search search(const Call &call, double limit, double small) const {
    return {*machine.target, call, limit, small, mayBeShared};
  }
  Trial start() { return {function.clone(), typical}; }
  std::optional<Trial> startUnchained();
  size_t fitLargeCalls(Trial &trial, double limit);
  Trial findLeanest(double limit);
  Trial chain(Trial trial, double budget);
  LogicalResult refuse(Trial &leanest, int64_t limit);
  void finishLoops(Trial &trial, double limit, bool isBinding);
  void apply(Trial trial, double limit, bool isBinding);

  func::FuncOp function;
  Machine machine;
  bool chains;
  Call typical;
  Workspace workspace;
  double bytes;
  /// Slices that the order has made are the ones that calls share.
  bool mayBeShared = true;
  /// Whether the chains were broken, and so are to be made anew.
  bool isUnchained = false;
};
} // namespace

/// A chain may stand in the way of a cut: one that sums a row, and then reads
/// the row again, needs it whole. Gives nothing if there is no chain to break.
std::optional<Trial> Slicer::startUnchained() {
  OwningOpRef<func::FuncOp> copy = function.clone();
  if (!chains || !breakChains(*copy))
    return std::nullopt;
  return Trial(std::move(copy), typical);
}

/// Adds the cuts that large calls need. Gives the number that still do not fit.
size_t Slicer::fitLargeCalls(Trial &trial, double limit) {
  size_t refused = 0;
  for (const Call &call : getLargeCalls(function, typical)) {
    trial.measure(call);
    Trial next = search(call, limit, kSmallShare * limit).reduce(trial);
    refused += next.least > limit;
    // Cuts slow the other calls, so they must make this one fit, or much
    // smaller.
    if (next.least <= limit || next.least * kLeastGain <= trial.least)
      trial = next;
  }
  return refused;
}

Trial Slicer::chain(Trial trial, double budget) {
  OwningOpRef<func::FuncOp> copy = trial.function.clone();
  if (chains)
    chainKernels(*copy, machine, budget, /*onlyInLoops=*/!isUnchained);
  return {std::move(copy), typical};
}

LogicalResult Slicer::refuse(Trial &leanest, int64_t limit) {
  leanest.measure(typical);
  const Workspace::Buffer &largest = *leanest.workspace.getPeak().front();
  Location loc = largest.op->getLoc();
  auto name = dyn_cast<NameLoc>(loc);
  function->setAttr(kSmallestLimitAttrName,
                    Builder(function).getF64FloatAttr(leanest.least));
  return emitError(loc)
         << "'" << function.getName() << "' cannot meet the memory limit of "
         << limit << " bytes: the "
         << (name ? name.getName().strref() : "value")
         << " that is computed here needs "
         << formatBytes(std::max<double>(largest.bytes, tile::scratchAlignment))
         << " bytes"
         << (isa<scf::ForOp>(largest.op->getParentOp()) ? " in each slice" : "")
         << (leanest.isCutShort ? "; the function is too long to try all cuts"
                                : "")
         << "; the smallest limit that it can meet is "
         << formatBytes(leanest.least);
}

/// Chooses the steps of the new loops, after any more cuts that save time.
void Slicer::finishLoops(Trial &trial, double limit, bool isBinding) {
  Search last = search(typical, limit, kSmallShare * limit);
  trial = last.speedUp(trial, estimateCall(function, {}, *machine.target));
  Bindings bindings = last.fit(trial);
  bool isRunTime = llvm::any_of(
      trial.workspace.buffers, std::mem_fn(&Workspace::Buffer::hasRunTimeSize));
  for (tile::ChunkOp chunk : trial.function.getOps<tile::ChunkOp>()) {
    chunk.setTypical(bindings.get(chunk));
    isRunTime |= isa<BlockArgument>(chunk.getExtent());
  }
  isRunTime &= isBinding;
  // Each reader now has its own copy of a value, and links may take them all.
  if (!isRunTime &&
      llvm::all_of(trial.function.getOps<scf::ForOp>(), mayLinkAll))
    if (Trial chained = chain(trial, limit);
        chained.workspace.place(bind(chained.function, typical, INT64_MAX)) <=
        limit) {
      trial = chained;
      bindings = bind(trial.function, typical, INT64_MAX);
    }

  trial.function.walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
    int64_t trips = llvm::divideCeilSigned(bindings.get(loop.getUpperBound()),
                                           bindings.get(loop.getStep()));
    if (!loop.getStep().getDefiningOp<tile::ChunkOp>() ||
        (trips == 1 && !isRunTime))
      return;
    InFlightDiagnostic remark = emitRemark(loop.getLoc(), "computed in ");
    if (isRunTime)
      remark << "as many slices as each call needs";
    else
      remark << trips << " slices";
    remark << ", to keep the workspace small";
    if (loop->hasAttr(tile::slicesAttrName))
      function->setAttr(tile::slicedForTargetAttrName,
                        UnitAttr::get(function.getContext()));
  });
  if (!isRunTime)
    fixChunks(trial.function, bindings);
}

/// Gives the function the body of `trial`.
void Slicer::apply(Trial trial, double limit, bool isBinding) {
  bool isSliced = !trial.function.getOps<tile::ChunkOp>().empty();
  if (isSliced)
    finishLoops(trial, limit, isBinding);
  // A link can keep the inputs of its writer alive for longer.
  if (isSliced || isUnchained)
    if (Trial chained = chain(trial, limit);
        chained.workspace.place({}) <= limit)
      trial = chained;
  function.getBody().takeBody(trial.function.getBody());
  nameLaunches(function);
}

/// With no value left whole for being small, the cuts come in one order
/// whatever the limit. So the least that they reach is a limit that can be met.
Trial Slicer::findLeanest(double limit) {
  auto reduce = [&](const Trial &first) {
    Trial trial = search(typical, limit, 0).reduce(first);
    if (trial.least > limit)
      if (Trial chained = chain(trial, 0); chained.least < trial.least)
        return chained;
    return trial;
  };
  isUnchained = false;
  Trial trial = reduce(start());
  std::optional<Trial> apart = trial.least > limit && !trial.isCutShort
                                   ? startUnchained()
                                   : std::nullopt;
  if (!apart)
    return trial;
  isUnchained = true;
  apart = reduce(*apart);
  return apart->least < trial.least ? *apart : trial;
}

LogicalResult Slicer::meetLimit(int64_t bytesAllowed) {
  function->setAttr(tile::memoryLimitAttrName,
                    Builder(function).getI64IntegerAttr(bytesAllowed));
  auto limit = static_cast<double>(bytesAllowed);
  bool grows = llvm::any_of(workspace.buffers,
                            std::mem_fn(&Workspace::Buffer::hasRunTimeSize));
  if (bytes <= limit && !grows)
    return success();

  Trial trial = start();
  if (size_t refused = grows ? fitLargeCalls(trial, limit) : 0)
    if (std::optional<Trial> apart = startUnchained();
        apart && fitLargeCalls(*apart, limit) < refused)
      std::tie(trial, isUnchained) = std::pair(*apart, true);
  trial = search(typical, limit, kSmallShare * limit).reduce(trial);
  if (trial.least > limit)
    trial = findLeanest(limit);
  if (trial.least > limit)
    return refuse(trial, bytesAllowed);
  apply(trial, limit, /*isBinding=*/true);
  return success();
}

void Slicer::keepSmall() {
  if (bytes <= getUsualBudget(function))
    return;
  Trial trial = search(typical, kDefaultBudget, kSmallShare * kDefaultBudget)
                    .reduce(start());
  if (trial.least <= kDefaultBudget || trial.least * kLeastGain <= bytes)
    return apply(trial, std::max(kDefaultBudget, kSlack * trial.least),
                 /*isBinding=*/false);
  emitRemark(workspace.getPeak().front()->op->getLoc())
      << "stored whole: no later kernel with a smaller result can take it in "
         "bands of one index";
}

namespace {
struct SliceToFit : einsum::impl::SliceToFitPassBase<SliceToFit> {
  using Base::Base;
  void runOnOperation() override {
    if (getOperation().isExternal())
      return;
    Slicer slicer(getOperation(), chains);
    if (memoryLimit < 0)
      slicer.keepSmall();
    else if (failed(slicer.meetLimit(memoryLimit)))
      signalPassFailure();
  }
};
} // namespace
