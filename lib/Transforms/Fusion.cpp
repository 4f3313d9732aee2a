// Nodes are visited with inputs first. A map joins the last kernel that it
// depends on, so all else that it reads is ready by then and no cycle can form.
// A map that cannot join "floats": each reader computes it anew, until one
// finds it cheaper to have it stored.

#include "Fusion.h"

#include "einsum/Dialect/Einsum/IR/ElementTypes.h"
#include "einsum/Transforms/HostFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

/// Kernels unroll their scalar code for each element that a thread holds, so
/// these bound code size and register use.
constexpr int64_t kMaxFusedOps = 128;
constexpr int64_t kMaxFusedLoads = 12;

/// A prologue is computed again for each tile of the other operand, and keeps
/// its operand from being copied asynchronously. Past this many uses of each
/// element, a separate pass over memory costs less.
constexpr double kMaxReuse = 1024;
constexpr double kMaxReuseOfSlowOps = 128;

/// Computing slow ops at this many points takes longer than another launch.
constexpr double kLongMap = 1 << 24;

/// A map with this many times the elements of its largest input is never worth
/// storing.
constexpr double kExpansion = 4;

namespace {
/// What it takes to compute one element from values in memory.
struct Work {
  int64_t ops = 0;
  int64_t loads = 0;
  /// The most elements of any tensor that is loaded.
  double largestLoad = 0;
  bool onlyConverts = true;
  bool hasSlowOps = false;

  Work &operator+=(const Work &other) {
    ops += other.ops;
    loads += other.loads;
    largestLoad = std::max(largestLoad, other.largestLoad);
    onlyConverts &= other.onlyConverts;
    hasSlowOps |= other.hasSlowOps;
    return *this;
  }
  bool fits() const { return ops <= kMaxFusedOps && loads <= kMaxFusedLoads; }
};

struct NodeState {
  /// The last kernel of its phase that it depends on, its own included.
  int lastKernel = TensorNode::kNoKernel;
  /// For a floating map.
  Work work;
};

class Fusion {
public:
  Fusion(ArrayRef<int64_t> typical, FusionOptions options)
      : typical(typical), options(options) {}

  std::vector<KernelGroup> run(TensorGraph &graph) {
    for (TensorNode &node : llvm::reverse(graph.nodes)) {
      if (node.results.empty() && !node.overwrites && !states.contains(&node))
        continue;
      states.try_emplace(&node);
      for (const Access &input : node.inputs)
        states.try_emplace(input.source);
    }
    for (TensorNode &node : graph.nodes)
      if (states.contains(&node))
        visit(node);
    for (KernelGroup &group : kernels)
      leaveWideningToReaders(group);
    // What no slice changes is hoisted out of the loop.
    llvm::stable_sort(kernels, [](const KernelGroup &a, const KernelGroup &b) {
      return a.front()->phase < b.front()->phase;
    });
    for (auto [number, group] : llvm::enumerate(kernels))
      for (TensorNode *node : group)
        node->kernel = static_cast<int>(number);
    return std::move(kernels);
  }

private:
  static bool floats(const TensorNode &node) {
    return node.kind == Kind::Map && node.kernel == TensorNode::kNoKernel;
  }

  static bool mustBeStored(const TensorNode &node) {
    return node.isMaterialized || node.layout || node.overwrites ||
           !node.results.empty();
  }

  double countElements(const TensorNode &node) const {
    return estimateProduct(node.getShape(), typical);
  }

  static Work getOwnWork(const TensorNode &node) {
    // Counting the node too bounds the length of a chain of views.
    Work work{.ops = 1};
    for (Operation &op : *node.body) {
      if (op.hasTrait<OpTrait::ConstantLike>())
        continue;
      ++work.ops;
      work.onlyConverts &=
          isa<CastOpInterface, complex::ConjOp, complex::CreateOp,
              complex::ReOp, complex::ImOp>(op);
      work.hasSlowOps |=
          isa<arith::DivFOp, arith::RemFOp, complex::DivOp, complex::ExpOp>(
              op) ||
          (isa<math::MathDialect>(op.getDialect()) &&
           !isa<math::AbsFOp, math::AbsIOp, math::FmaOp>(op));
    }
    return work;
  }

  Work getWorkToRead(const TensorNode &source) {
    return floats(source)
               ? states[&source].work
               : Work{.loads = 1, .largestLoad = countElements(source)};
  }

  /// Values of the kernel `inside` are at hand and cost nothing.
  Work getWork(const TensorNode &node, std::optional<int> inside = {}) {
    Work work = getOwnWork(node);
    for (const Access &input : node.inputs)
      if (input.source->kernel != inside)
        work += getWorkToRead(*input.source);
    return work;
  }

  void startKernel(TensorNode &root) {
    states[&root].lastKernel = root.kernel = static_cast<int>(kernels.size());
    root.placement = root.getAxes();
    kernels.push_back({&root});
    epilogues.push_back(root.kind == Kind::Map ? getWork(root) : Work());
  }

  void remark(const TensorNode &node, const Twine &message) const {
    if (options.remarks)
      emitRemark(node.loc, message);
  }

  void storeBecause(TensorNode &node, const Twine &reason) {
    remark(node, "not fused into its reader: " + reason);
    startKernel(node);
  }

  /// Gives a kernel to each floating input that `reader` should not compute.
  void storeCostlyInputs(TensorNode &reader) {
    double points = estimateProduct(reader.loops, typical);
    for (const Access &input : reader.inputs) {
      TensorNode &source = *input.source;
      if (!floats(source))
        continue;
      Work work = states[&source].work;
      double elements = countElements(source);
      double limit = work.hasSlowOps ? kMaxReuseOfSlowOps : kMaxReuse;
      bool isFree = work.loads == 0 || (work.onlyConverts && work.loads == 1);
      bool takesLong = reader.kind == Kind::Reduction ||
                       (work.hasSlowOps && points > kLongMap);
      if (takesLong && !isFree && elements < kExpansion * work.largestLoad &&
          points > limit * elements)
        storeBecause(source, "each element is used " +
                                 Twine(std::llround(points / elements)) +
                                 " times, so computing it once is cheaper");
    }
    while (!getWork(reader).fits()) {
      TensorNode *largest = nullptr;
      for (const Access &input : reader.inputs)
        if (floats(*input.source) && states[input.source].work.ops > 1 &&
            (!largest ||
             states[input.source].work.ops > states[largest].work.ops))
          largest = input.source;
      if (!largest)
        return;
      storeBecause(*largest, "the kernel would grow too large");
    }
  }

  /// Returns the placement of `node` in `kernel` if it reads that kernel's
  /// values directly, one to one, and all at the same point.
  AffineMap findPlacement(const TensorNode &node, int kernel) {
    MLIRContext *context = node.loc.getContext();
    AffineMap placement;
    for (auto [source, map] : node.inputs) {
      if (states[source].lastKernel != kernel)
        continue;
      if (source->kernel != kernel)
        return {};
      SmallVector<AffineExpr> axes(node.rank,
                                   getAffineConstantExpr(0, context));
      for (auto [index, extent, position] :
           llvm::zip_equal(map.getResults(), source->getShape(),
                           source->placement.getResults())) {
        if (extent == 1)
          continue;
        auto loop = dyn_cast<AffineDimExpr>(index);
        if (!loop || node.loops[loop.getPosition()] != extent ||
            axes[loop.getPosition()] != 0)
          return {};
        axes[loop.getPosition()] = position;
      }
      for (auto [axis, extent] : llvm::zip_equal(axes, node.getShape()))
        if (axis == 0 && extent != 1)
          return {};
      AffineMap found =
          AffineMap::get(source->placement.getNumDims(), 0, axes, context);
      if (placement && placement != found)
        return {};
      placement = found;
    }
    return placement;
  }

  bool joinEpilogue(TensorNode &node, int kernel) {
    // Joining a map's kernel saves a launch only if the node needs one.
    bool hasReduction = kernels[kernel].front()->kind == Kind::Reduction;
    if (!hasReduction && !mustBeStored(node))
      return false;
    auto decline = [&](StringRef reason) {
      if (hasReduction && mustBeStored(node))
        remark(node,
               "not fused into the epilogue of the reduction that it reads: " +
                   reason);
      return false;
    };
    if (llvm::any_of(node.inputs, [&](const Access &input) {
          return input.source->isMaterialized && input.source->kernel == kernel;
        }))
      return false;
    AffineMap placement = findPlacement(node, kernel);
    if (!placement)
      return decline("its elements do not match that result's one to one");
    Work work = epilogues[kernel];
    work += getWork(node, kernel);
    if (!work.fits())
      return decline("the kernel would grow too large");
    epilogues[kernel] = work;
    node.kernel = kernel;
    node.placement = placement;
    kernels[kernel].push_back(&node);
    return true;
  }

  /// A value that is widened for later kernels alone is stored narrow.
  void leaveWideningToReaders(KernelGroup &group) {
    DenseSet<const TensorNode *> readInside;
    for (size_t place = group.size(); place-- > 1;) {
      TensorNode &node = *group[place];
      if (!mustBeStored(node) && !readInside.contains(&node) &&
          node.inputs.size() == 1 && getOwnWork(node).onlyConverts &&
          countElements(*node.inputs[0].source) == countElements(node) &&
          getElementBytes(node.inputs[0].source->elementType) <
              getElementBytes(node.elementType)) {
        node.kernel = TensorNode::kNoKernel;
        group.erase(group.begin() + static_cast<ptrdiff_t>(place));
        continue;
      }
      for (const Access &input : node.inputs)
        readInside.insert(input.source);
    }
  }

  void visit(TensorNode &node) {
    if (node.kind == Kind::Map || node.kind == Kind::Reduction)
      storeCostlyInputs(node);
    int last = TensorNode::kNoKernel;
    for (const Access &input : node.inputs)
      if (input.source->phase == node.phase)
        last = std::max(last, states[input.source].lastKernel);
    states[&node].lastKernel = last;

    if (node.kind == Kind::Reduction)
      return startKernel(node);
    if (node.kind != Kind::Map ||
        (options.fuse && last != TensorNode::kNoKernel &&
         joinEpilogue(node, last)))
      return;
    Work work = states[&node].work = getWork(node);
    if (mustBeStored(node) ||
        (!options.fuse && work.loads != 0 && !node.body->empty()))
      startKernel(node);
  }

  ArrayRef<int64_t> typical;
  FusionOptions options;
  /// Has an entry for each node that a result depends on.
  DenseMap<const TensorNode *, NodeState> states;
  std::vector<KernelGroup> kernels;
  std::vector<Work> epilogues;
};
} // namespace

std::vector<KernelGroup> einsum::assignKernels(TensorGraph &graph,
                                               ArrayRef<int64_t> typicalSymbols,
                                               FusionOptions options) {
  return Fusion(typicalSymbols, options).run(graph);
}
