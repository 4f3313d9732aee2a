// A cut names an "exit" node, and one of its loops. The exit is computed a
// chunk of that loop at a time, and so, going backwards, is each large value
// that it needs. In exp(dist(x, y)) @ v, cutting the rows of the product leaves
// only a band of the matrix of distances. Cuts are judged by fusing a copy of
// the graph.

#include "ChainKernels.h"
#include "Fusion.h"
#include "Slices.h"
#include "einsum/Transforms/HostFunction.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

/// With no limit, a workspace is sliced down to the default budget if it is
/// larger, and is this many times the function's own tensors.
constexpr double kDwarfing = 32;
/// With no limit, a cut must divide the workspace by at least this. One that
/// cannot meet the budget may take this much more than its least.
constexpr double kLeastGain = 8;
constexpr double kSlack = 1.25;
/// A value below this share of the budget is computed whole, before the loop,
/// unless it needs a larger one.
constexpr double kSmallShare = 0.125;
/// These bound the search.
constexpr unsigned kMaxExits = 8;
constexpr size_t kMaxParts = 4;
constexpr int64_t kMaxTrialDivisor = 1 << 20;

/// The divisors of `extent` but itself, in rising order.
static SmallVector<int64_t> getChunks(int64_t extent) {
  SmallVector<int64_t> chunks = {1};
  for (int64_t n = 2; n * n <= extent && n <= kMaxTrialDivisor; ++n)
    if (extent % n == 0)
      chunks.append({n, extent / n});
  llvm::sort(chunks);
  return chunks;
}

/// The node whose memory `node` is a view of.
static TensorNode *getOwner(TensorNode *node) {
  while (node->kind == Kind::Reshape || node->kind == Kind::Slice ||
         node->kind == Kind::Total)
    node = node->inputs.front().source;
  return node;
}

/// The last kernel that needs each value that crosses between kernels.
static llvm::MapVector<TensorNode *, int>
findLastUses(ArrayRef<KernelGroup> kernels) {
  auto isInside = [](const KernelGroup &group) {
    return group.front()->phase == TensorNode::Phase::Inside;
  };
  int loopEnd = static_cast<int>(
      kernels.rend() - llvm::find_if(llvm::reverse(kernels), isInside));
  llvm::MapVector<TensorNode *, int> lastUses;
  for (int kernel = 0; kernel < std::ssize(kernels); ++kernel) {
    llvm::SmallSetVector<TensorNode *, 8> computed;
    computed.insert_range(kernels[kernel]);
    auto use = [&](TensorNode *source) {
      source = getOwner(source);
      if (source->kernel == TensorNode::kNoKernel || source->kernel >= kernel)
        computed.insert(source);
      else if (source->phase == TensorNode::Phase::Before &&
               isInside(kernels[kernel]))
        lastUses[source] = loopEnd - 1;
      else
        lastUses[source] = kernel;
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (size_t next = 0; next < computed.size(); ++next) {
      for (const Access &input : computed[next]->inputs)
        use(input.source);
      if (computed[next]->overwrites)
        use(computed[next]->overwrites);
    }
  }
  return lastUses;
}

/// How far each index that `map` gives moves with one step of `loop`.
static SmallVector<int64_t, 4> getSteps(AffineMap map, unsigned loop) {
  SmallVector<int64_t> point(map.getNumDims());
  SmallVector<int64_t, 4> origin = map.compose(point);
  point[loop] = 1;
  SmallVector<int64_t, 4> steps = map.compose(point);
  for (auto [step, start] : llvm::zip_equal(steps, origin))
    step -= start;
  return steps;
}

namespace {
/// What the slices need of a node: at position i of the loop that is cut, the
/// elements at `start + step * i` of the node's own `loop`.
struct Part {
  unsigned loop = 0;
  int64_t start = 0, step = 1;
  /// The node that computes one chunk of it, once there is one.
  TensorNode *node = nullptr;

  bool operator==(const Part &other) const {
    return loop == other.loop && start == other.start && step == other.step;
  }

  /// One of the node's reads, with i in place of `loop`.
  AffineMap restrict(AffineMap map) const {
    AffineExpr position = getAffineDimExpr(loop, map.getContext());
    return map.replace(position, position * step + start, map.getNumDims(), 0);
  }

  /// The part of its source that one of the node's reads needs. There is none
  /// unless just one axis moves with `loop`, and with no other loop.
  std::optional<Part> follow(AffineMap map) const {
    map = restrict(map);
    SmallVector<int64_t> zeros(map.getNumDims());
    std::optional<Part> found;
    for (auto [axis, move] : llvm::enumerate(getSteps(map, loop))) {
      if (move == 0)
        continue;
      for (unsigned other = 0; other < map.getNumDims(); ++other)
        if (found ||
            (other != loop && map.getResult(axis).isFunctionOfDim(other)))
          return std::nullopt;
      found = Part{static_cast<unsigned>(axis), map.compose(zeros)[axis], move};
    }
    return found;
  }
};

struct Cut {
  const TensorNode *exit = nullptr;
  unsigned loop = 0;
  int64_t chunk = 1;

  int64_t getExtent() const {
    return cast<AffineConstantExpr>(exit->loops[loop]).getValue();
  }
};

struct Workspace {
  double bytes = 0;
  /// The place of its largest value among the nodes.
  size_t largest = 0;
};

class Slicer {
public:
  Slicer(const TensorGraph &graph, const HostArguments &host,
         std::optional<int64_t> limit, bool fuse)
      : graph(graph), host(host), typical(getTypicalValues(host.symbols)),
        budget(limit ? static_cast<double>(*limit) : kDefaultBudget),
        hasLimit(limit.has_value()), fuse(fuse) {}

  std::optional<TensorGraph>
  run(function_ref<bool(TensorGraph, double)> fitsWhole) {
    if (!mayNeedSlices())
      return std::nullopt;
    findHeavyNodes();
    Workspace whole = measure(*copy({}));
    if (whole.bytes <= getThreshold() || fitsWhole(*copy({}), getThreshold()))
      return std::nullopt;
    const TensorNode &largest = graph.nodes[whole.largest];
    std::optional<Cut> cut =
        findBestCut(whole.largest, whole.bytes / (hasLimit ? 1 : kLeastGain));
    if (!cut) {
      emitRemark(largest.loc)
          << "stored whole: no static index runs from it to a smaller value";
      return std::nullopt;
    }
    emitRemark(largest.loc) << "computed in " << cut->getExtent() / cut->chunk
                            << " slices, to keep the workspace small";
    return copy(*cut);
  }

private:
  double getBytes(const TensorNode &node) const {
    return estimateProduct(node.getShape(), typical) *
           (node.elementType.isIndex() ? sizeof(int64_t)
                                       : tile::byteWidth(node.elementType));
  }

  double getThreshold() const {
    double own = 0;
    for (const TensorNode &node : graph.nodes)
      if (node.kind == Kind::Argument || !node.results.empty())
        own += getBytes(node);
    return hasLimit ? budget : std::max(budget, kDwarfing * own);
  }

  /// Spares most functions a second round of fusion.
  bool mayNeedSlices() const {
    double all = 0;
    for (const TensorNode &node : graph.nodes) {
      if (node.kind == Kind::Slice)
        return false;
      all += getBytes(node);
    }
    return all > getThreshold();
  }

  Workspace measure(TensorGraph trial) const {
    std::vector<KernelGroup> kernels =
        assignKernels(trial, typical, {.fuse = fuse, .remarks = false});
    std::vector<double> changes(kernels.size() + 1);
    llvm::MapVector<TensorNode *, int> lastUses = findLastUses(kernels);
    Workspace workspace;
    double most = 0;
    for (auto [place, node] : llvm::enumerate(trial.nodes)) {
      if (!lastUses.contains(&node) || (!node.results.empty() && !node.layout))
        continue;
      double bytes = getBytes(node);
      changes[node.kernel] += bytes;
      changes[lastUses[&node] + 1] -= bytes;
      if (bytes > most)
        std::tie(most, workspace.largest) = std::pair(bytes, place);
    }
    double live = 0;
    for (double change : changes)
      workspace.bytes = std::max(workspace.bytes, live += change);
    return workspace;
  }

  /// The cuts with chunks of 1 at the first values that follow from a node.
  SmallVector<Cut> getCandidates(size_t start) const {
    SmallVector<Cut> cuts;
    DenseSet<const TensorNode *> following = {&graph.nodes[start]};
    unsigned exits = 0;
    for (const TensorNode &node : llvm::drop_begin(graph.nodes, start + 1)) {
      if (llvm::none_of(node.inputs, [&](const Access &input) {
            return following.contains(input.source);
          }))
        continue;
      following.insert(&node);
      if ((node.kind != Kind::Reduction && node.results.empty()) ||
          (node.results.empty() &&
           getBytes(node) >= getBytes(graph.nodes[start])))
        continue;
      for (auto [loop, extent] : llvm::enumerate(node.loops)) {
        auto constant = dyn_cast<AffineConstantExpr>(extent);
        if (constant && constant.getValue() > 1 &&
            (loop < node.rank || (node.combiner == tile::Combiner::Add &&
                                  !node.elementType.isInteger(1))))
          cuts.push_back({&node, static_cast<unsigned>(loop)});
      }
      if (++exits == kMaxExits)
        break;
    }
    return cuts;
  }

  /// The cut that comes nearest the budget, among those that take less than
  /// `bound`. Ties go to the least repeated work, and then the fewest slices.
  std::optional<Cut> findBestCut(size_t largest, double bound) const {
    std::optional<Cut> best;
    std::tuple<double, size_t, int64_t> bestScore;
    for (Cut cut : getCandidates(largest)) {
      std::optional<TensorGraph> finest = copy(cut);
      double least = finest ? measure(std::move(*finest)).bytes : bound;
      if (least >= bound)
        continue;
      double target = std::max(budget, least * (hasLimit ? 1 : kSlack));
      SmallVector<int64_t> chunks = getChunks(cut.getExtent());
      cut.chunk = *std::prev(std::partition_point(
          chunks.begin() + 1, chunks.end(), [&](int64_t chunk) {
            return measure(*copy({cut.exit, cut.loop, chunk})).bytes <= target;
          }));
      std::tuple score(target, countRepeats(cut), cut.getExtent() / cut.chunk);
      if (!best || score < bestScore)
        std::tie(best, bestScore) = std::pair(cut, score);
    }
    return best;
  }

  bool isLarge(const TensorNode &node) const {
    return getBytes(node) > kSmallShare * budget;
  }

  static bool floats(const TensorNode &node) {
    return node.kind == Kind::Map && !node.isMaterialized && !node.layout;
  }

  void findHeavyNodes() {
    for (const TensorNode &node : graph.nodes)
      if ((node.kind == Kind::Map || node.kind == Kind::Reduction) &&
          node.results.empty() &&
          ((isLarge(node) && !floats(node)) ||
           llvm::any_of(node.inputs, [&](const Access &input) {
             return heavy.contains(input.source);
           })))
        heavy.insert(&node);
  }

  bool isComputedInSlices(const TensorNode &node) const {
    return heavy.contains(&node) || (floats(node) && node.results.empty());
  }

  using Parts = DenseMap<const TensorNode *, SmallVector<Part, 1>>;

  /// The parts of each node that is computed in slices. A value that is read
  /// along two axes, or under two views, has a part for each. Reads past
  /// the first `kMaxParts` such parts need it whole.
  Parts propagate(const Cut &cut) const {
    Parts parts;
    if (cut.exit)
      parts[cut.exit] = {Part{cut.loop}};
    for (const TensorNode &node : llvm::reverse(graph.nodes)) {
      for (const Part &part : parts.lookup(&node)) {
        for (const Access &input : node.inputs) {
          std::optional<Part> read = part.follow(input.map);
          if (!read || !isComputedInSlices(*input.source))
            continue;
          SmallVector<Part, 1> &known = parts[input.source];
          if (known.size() < kMaxParts && !llvm::is_contained(known, *read))
            known.push_back(*read);
        }
      }
    }
    return parts;
  }

  /// How many parts of reductions `cut` computes beyond one of each.
  size_t countRepeats(const Cut &cut) const {
    size_t repeats = 0;
    for (const auto &[node, parts] : propagate(cut))
      repeats += node->kind == Kind::Reduction ? parts.size() - 1 : 0;
    return repeats;
  }

  static SmallVector<int64_t> getPeriods(const TensorNode &node,
                                         unsigned loop) {
    SmallVector<int64_t> periods(node.rank);
    if (loop < node.rank)
      periods[loop] = 1;
    return periods;
  }

  using Copies = DenseMap<const TensorNode *, TensorNode *>;

  /// What `part` of a reader reads in place of `input`: a part of the source if
  /// that is computed, and else the whole, from where the slice starts.
  static Access redirect(TensorGraph &result, const Access &input,
                         const Part &part, const Cut &cut, const Copies &wholes,
                         const Parts &parts) {
    MLIRContext *context = input.map.getContext();
    AffineExpr position = getAffineDimExpr(part.loop, context);
    AffineMap map = part.restrict(input.map);
    std::optional<Part> read = part.follow(input.map);
    for (const Part &computed : parts.lookup(input.source)) {
      if (read != computed)
        continue;
      SmallVector<AffineExpr> indices(map.getResults());
      indices[computed.loop] = position;
      return {computed.node,
              AffineMap::get(map.getNumDims(), 0, indices, context)};
    }
    TensorNode *whole = wholes.at(input.source);
    SmallVector<AffineExpr> shape(whole->getShape());
    SmallVector<SliceMove> moves;
    for (auto [axis, step] : llvm::enumerate(getSteps(map, part.loop))) {
      if (step != 0)
        moves.push_back({static_cast<unsigned>(axis), 1,
                         cut.getExtent() / cut.chunk, step * cut.chunk});
      if (map.getResult(axis) == position)
        shape[axis] = getAffineConstantExpr(cut.chunk, context);
    }
    return {moves.empty() ? whole : &addSlice(result, *whole, shape, moves),
            map};
  }

  /// Adds the node that computes one chunk of `part` of `node`.
  static TensorNode &addPart(TensorGraph &result, TensorNode node,
                             const Part &part, const Cut &cut,
                             const Copies &wholes, const Parts &parts) {
    MLIRContext *context = node.loc.getContext();
    AffineExpr extent = getAffineConstantExpr(cut.chunk, context);
    for (Access &input : node.inputs) {
      input = redirect(result, input, part, cut, wholes, parts);
      if (cut.chunk == 1)
        input.map = input.map.replace(getAffineDimExpr(part.loop, context),
                                      extent - 1, input.map.getNumDims(), 0);
    }
    node.loops[part.loop] = extent;
    node.isMaterialized |= node.layout.has_value();
    node.layout.reset();
    node.results.clear();
    return result.nodes.emplace_back(std::move(node));
  }

  /// A copy of the graph with `cut` applied, if it has an exit. The nodes that
  /// are computed in slices also stay whole, in case others read them.
  std::optional<TensorGraph> copy(const Cut &cut) const {
    Parts parts = propagate(cut);
    TensorGraph result{.bodies = graph.bodies};
    Copies wholes;
    for (const TensorNode &node : graph.nodes) {
      if (auto found = parts.find(&node); found != parts.end())
        for (Part &part : found->second)
          part.node = &addPart(result, node, part, cut, wholes, parts);
      if (&node != cut.exit) {
        TensorNode &whole = result.nodes.emplace_back(node);
        for (Access &input : whole.inputs)
          input.source = wholes.at(input.source);
        wholes[&node] = &whole;
        continue;
      }
      TensorNode &part = *parts.at(&node).front().node;
      part.isMaterialized = false;
      TensorNode &total =
          addTotal(result, part, node.getShape(), getPeriods(node, cut.loop),
                   cut.loop >= node.rank);
      total.inputs.front().source->layout = node.layout;
      for (unsigned number : node.results)
        setResult(result, total, number, host);
      wholes[&node] = &total;
      result.slices = cut.getExtent() / cut.chunk;
    }
    if (failed(assignPhases(result)))
      return std::nullopt;
    return result;
  }

  const TensorGraph &graph;
  const HostArguments &host;
  SmallVector<int64_t> typical;
  double budget;
  bool hasLimit;
  bool fuse;
  /// The large values in the workspace, and what is computed from them. The
  /// maxima of a large matrix's rows are small, but would keep it whole.
  DenseSet<const TensorNode *> heavy;
};
} // namespace

void einsum::sliceToFit(TensorGraph &graph, const HostArguments &host,
                        std::optional<int64_t> limit, bool fuse,
                        function_ref<bool(TensorGraph, double)> fitsWhole) {
  if (std::optional<TensorGraph> sliced =
          Slicer(graph, host, limit, fuse).run(fitsWhole))
    graph = std::move(*sliced);
}
