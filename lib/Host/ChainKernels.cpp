// Kernels are visited in order, so a chain grows by one kernel at its end. Both
// sides of each decision are priced by the search that will schedule them.

#include "ChainKernels.h"

#include "Parts.h"
#include "Workspace.h"

#include "einsum/Dialect/Einsum/IR/Machine.h"
#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Host/HostFunction.h"
#include "einsum/Host/Passes.h"
#include "einsum/Schedule/Key.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace einsum {
#define GEN_PASS_DEF_CHAINKERNELSPASS
#include "einsum/Host/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;
using tile::KernelOp;
using KernelChain = SmallVector<KernelOp, 1>;

static KernelChain chainOf(KernelOp last) {
  return last.getLaunch().getKernels();
}

/// The model is rough, so a chain must take at most this share of the time
/// apart. One that keeps the workspace within its budget may take longer.
constexpr double kClearGain = 0.95, kBearableLoss = 1.5;

/// The search takes long. In a function with more kernels than this, it is kept
/// for values of at least these bytes.
constexpr size_t kFewKernels = 32;
constexpr double kLargeLink = 1 << 22;
/// The most kernels in one launch.
constexpr size_t kMaxChainLength = 8;
/// The tilings to price for a first answer.
constexpr int kEffort = 4;

/// Takes the facts that the fast variant will have.
static void assumeUsualCall(Chain &chain) {
  for (Problem &problem : chain.kernels) {
    for (Operand &operand : problem.operands)
      operand.alignBytes = std::max(operand.alignBytes, vectorBytes);
    for (SymbolFacts &fact : problem.facts)
      fact.multipleOf = std::lcm(fact.multipleOf,
                                 std::gcd(fact.typical, int64_t{vectorBytes}));
  }
}

/// Whether anything after `chain`, up to `reader`, writes what the chain uses.
static bool isOverwritten(const KernelChain &chain, KernelOp reader) {
  for (Operation *op = chain.back()->getParentOp();
       op != reader->getParentOp();) {
    op = op->getNextNode();
    for (KernelOp earlier : chain)
      for (Value used : earlier.getBuffers())
        if (writesTo(op, used))
          return true;
  }
  return false;
}

static std::string formatSeconds(double seconds) {
  if (seconds < 1e-3)
    return llvm::formatv("{0:f1} us", seconds * 1e6);
  return llvm::formatv("{0:f1} ms", seconds * 1e3);
}

namespace {
class Chainer {
public:
  /// A value above `budget` bytes is linked even at some cost.
  Chainer(func::FuncOp function, const Machine &machine, double budget)
      : function(function), machine(machine), budget(budget),
        symbols(function) {
    function.walk([&](KernelOp op) { kernels.push_back(op); });
    Workspace workspace(function);
    workspace.place({});
    for (Workspace::Buffer &buffer : workspace.buffers)
      sizes[buffer.op] = buffer.bytes;
  }

  void run(bool onlyInLoops);
  void remark();

private:
  void shareSymbols(KernelOp writer, KernelOp reader);
  StringRef findObstacle(KernelOp writer, KernelOp reader);
  double price(Chain chain);
  /// Of the chains that end with some kernels.
  struct Times {
    double together = 0, apart = 0;
  };
  Times compare(ArrayRef<KernelOp> ends);
  /// Links the two if that pays.
  void weigh(KernelOp writer, KernelOp reader, double bytes);
  void visit(KernelOp reader);

  func::FuncOp function;
  Machine machine;
  double budget;
  Symbols symbols;
  SmallVector<KernelOp> kernels;
  /// The typical bytes of each scratch buffer.
  DenseMap<Value, double> sizes;
  llvm::StringMap<double> prices;
  /// Why each of these kernels does not feed another.
  llvm::MapVector<KernelOp, std::string> declined;
  /// For a kernel, one that could feed it a large value, but at a loss.
  DenseMap<KernelOp, KernelOp> runnersUp;
};
} // namespace

/// Gives the kernels of both launches one list of symbols.
void Chainer::shareSymbols(KernelOp writer, KernelOp reader) {
  if (llvm::equal(writer.getSymbols(), reader.getSymbols()))
    return;
  KernelChain both = chainOf(writer);
  both.append(chainOf(reader));
  std::vector<KernelShape> shapes = getShapes(both, symbols);
  setShapes(both, shapes, symbols);
}

/// Empty if the two could be chained, and else why they cannot.
StringRef Chainer::findObstacle(KernelOp writer, KernelOp reader) {
  Value buffer = writer.getOutputs().front();
  if (writer.getOutputs().size() > 1)
    return "its kernel stores other values too";
  if (llvm::any_of(buffer.getUsers(), [&](Operation *user) {
        return isa<KernelOp>(user) && user != writer && user != reader;
      }))
    return "several kernels read it";
  if (!llvm::all_of(buffer.getUsers(), llvm::IsaPred<KernelOp>))
    return "a part of it is read on its own";
  if (writer.getLaunch()->getBlock() != reader.getLaunch()->getBlock())
    return "it is the same in every slice, so it is computed once";
  if (reader.getFeeder())
    return "that kernel already takes another value from a chain";
  if (writer.getSplitLoop() || reader.getSplitLoop() ||
      writer.getScheduleAttr() || reader.getScheduleAttr())
    return "the kernels already have schedules";
  shareSymbols(writer, reader);
  if (!tile::pairLoops(writer, reader))
    return "it is read twice, or under another shape";
  KernelChain chain = chainOf(writer);
  if (chain.size() >= kMaxChainLength)
    return "the chain would grow too long";
  if (isOverwritten(chain, reader))
    return "what it is computed from is overwritten by then";
  return "";
}

/// Infinite if no schedule fits.
double Chainer::price(Chain chain) {
  assumeUsualCall(chain);
  auto [entry, isNew] =
      prices.try_emplace(keyOf(chain, machine, /*maySplit=*/true), HUGE_VAL);
  if (isNew)
    if (auto ranked = rankChainSchedules(chain, machine, {}, kEffort);
        !ranked.empty())
      entry->second = ranked.front().estimate.seconds;
  return entry->second;
}

/// The chains that end with each of `ends`, as one.
static Chain describeJoined(ArrayRef<KernelOp> ends) {
  KernelChain joined;
  for (KernelOp end : ends)
    joined.append(chainOf(end));
  Chain chain = tile::describe(joined);
  for (size_t place = 1; place < joined.size(); ++place) {
    OperandRange buffers = joined[place].getBuffers();
    auto input = llvm::find(buffers, joined[place - 1].getOutputs().front());
    chain.kernels[place].operands[input - buffers.begin()].linked = true;
    chain.kernels[place - 1].operands.back().linked = true;
  }
  return chain;
}

Chainer::Times Chainer::compare(ArrayRef<KernelOp> ends) {
  Times times{price(describeJoined(ends))};
  for (KernelOp end : ends)
    times.apart += price(describeJoined(end));
  return times;
}

static void link(KernelOp writer, KernelOp reader) {
  Operation *scratch = writer.getOutputs().front().getDefiningOp();
  tile::LaunchOp emptied = writer.getLaunch();
  Block *body = reader->getBlock();
  body->getOperations().splice(body->begin(),
                               emptied.getBody()->getOperations());
  emptied.erase();
  OpBuilder builder(writer);
  scratch->replaceAllUsesWith(tile::LinkOp::create(
      builder, scratch->getLoc(), scratch->getResult(0).getType()));
  scratch->erase();
}

void Chainer::weigh(KernelOp writer, KernelOp reader, double bytes) {
  double share = bytes > budget ? kBearableLoss : kClearGain;
  Times times = compare({writer, reader});
  // Two links can pay where neither does alone, since the value between them
  // was laid out for memory.
  KernelOp earlier = runnersUp.lookup(writer);
  if (times.together >= share * times.apart && earlier && !writer.getFeeder() &&
      !isOverwritten(chainOf(earlier), reader) &&
      llvm::equal(earlier.getSymbols(), reader.getSymbols()) &&
      chainOf(earlier).size() + 1 < kMaxChainLength)
    if (Times all = compare({earlier, writer, reader});
        all.together < share * all.apart) {
      link(earlier, writer);
      declined.erase(earlier);
      times = all;
    }
  if (times.together < share * times.apart)
    return link(writer, reader);

  if (bytes >= kLargeLink)
    runnersUp.try_emplace(reader, writer);
  declined[writer] =
      std::isfinite(times.together)
          ? llvm::formatv("one launch is modelled at {0}, and separate ones, "
                          "which pass {1:f0} bytes through memory, at {2}",
                          formatSeconds(times.together), bytes,
                          formatSeconds(times.apart))
                .str()
          : "no tile of the two kernels together fits the chip";
}

void Chainer::visit(KernelOp reader) {
  if (llvm::is_contained(reader.getExtents().getResults(), 0))
    return;
  // The largest value has most to gain.
  SmallVector<std::pair<double, KernelOp>> writers;
  for (Value input : reader.getBuffers())
    if (tile::LaunchOp launch = findWriter(input);
        launch &&
        launch->isBeforeInBlock(
            launch->getBlock()->findAncestorOpInBlock(*reader)) &&
        !launch.getLast().getReductions().empty() &&
        !input.getDefiningOp()->hasAttr(kMaterializedAttrName) &&
        !llvm::is_contained(llvm::make_second_range(writers), launch.getLast()))
      writers.emplace_back(sizes.lookup(input), launch.getLast());
  llvm::stable_sort(writers, [](const auto &lhs, const auto &rhs) {
    return lhs.first > rhs.first;
  });
  for (auto [bytes, writer] : writers) {
    if (llvm::is_contained(writer.getExtents().getResults(), 0))
      continue;
    StringRef obstacle = findObstacle(writer, reader);
    if (obstacle.empty() && kernels.size() > kFewKernels &&
        bytes < kLargeLink && bytes <= budget)
      obstacle = "it is small, in a function with many kernels";
    if (obstacle.empty())
      weigh(writer, reader, bytes);
    else
      declined[writer] = obstacle;
  }
}

void Chainer::run(bool onlyInLoops) {
  for (KernelOp reader : kernels)
    if (!onlyInLoops || reader.getLaunch()->getParentOp() != function)
      visit(reader);
  if (tile::launchesOf(function).size() < kernels.size())
    nameLaunches(function);
}

void Chainer::remark() {
  for (auto &[writer, reason] : declined)
    emitRemark(writer.getLoc())
        << "not chained with the kernel that reads it: " << reason;
}

void einsum::chainWithinLoops(func::FuncOp function, const Machine &machine,
                              double budget) {
  Chainer(function, machine, budget).run(/*onlyInLoops=*/true);
}

namespace {
struct ChainKernels : einsum::impl::ChainKernelsPassBase<ChainKernels> {
  using ChainKernelsPassBase::ChainKernelsPassBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    FailureOr<Machine> machine = findMachine(function, target);
    if (failed(machine) ||
        llvm::any_of(tile::launchesOf(function), [](tile::LaunchOp launch) {
          return failed(tile::checkIsChain(launch));
        }))
      return signalPassFailure();
    Chainer chainer(function, *machine,
                    memoryLimit < 0 ? kDefaultBudget
                                    : static_cast<double>(memoryLimit));
    chainer.run(/*onlyInLoops=*/false);
    chainer.remark();
  }
};
} // namespace
