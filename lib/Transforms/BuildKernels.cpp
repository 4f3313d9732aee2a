// Kernels are built from the last to the first. By the time one is built, it is
// known which of its values later kernels read, and which arguments they still
// need.

#include "BuildKernels.h"

#include "ChainKernels.h"
#include "einsum/Transforms/HostFunction.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

/// Spells any name as a PTX identifier, and different names differently.
static std::string getIdentifier(StringRef name) {
  std::string identifier;
  for (char c : name) {
    bool isPlain = llvm::isAlpha(c) || c == '_' ||
                   (llvm::isDigit(c) && !identifier.empty());
    identifier +=
        isPlain ? std::string(1, c) : "$" + llvm::toHex(StringRef(&c, 1));
  }
  return identifier;
}

/// The elements of `storage` that `indices` lie past its first.
static AffineExpr getOffset(const Storage &storage, ArrayRef<int64_t> indices) {
  AffineExpr offset = getAffineConstantExpr(0, storage.buffer.getContext());
  for (auto [index, stride] : llvm::zip_equal(indices, storage.strides))
    offset = offset + stride * index;
  return offset;
}

/// The indices that `map` gives where all its loops are 0.
static SmallVector<int64_t, 4> getOrigin(AffineMap map) {
  return map.compose(SmallVector<int64_t>(map.getNumDims()));
}

/// The strides, for each loop of `map`, of a read of `storage` through it.
static Storage applyMap(const Storage &storage, AffineMap map) {
  Storage result{storage.buffer};
  SmallVector<int64_t, 4> origin = getOrigin(map);
  SmallVector<int64_t> step(map.getNumDims());
  for (int64_t &loop : step) {
    loop = 1;
    SmallVector<int64_t, 4> indices = map.compose(step);
    for (auto [index, start] : llvm::zip_equal(indices, origin))
      index -= start;
    result.strides.push_back(getOffset(storage, indices));
    loop = 0;
  }
  return result;
}

/// The loops of `root`, with each reduced one turned round that `reads` only
/// run backwards along. A reduction may take its terms in any order, and values
/// that are read forwards can move in vectors and be chained.
static AffineMap orientLoops(const TensorNode &root,
                             ArrayRef<AffineMap> reads) {
  MLIRContext *context = root.loc.getContext();
  SmallVector<AffineExpr> loops;
  for (auto [loop, extent] : llvm::enumerate(root.loops)) {
    SmallVector<int64_t> point(root.loops.size());
    point[loop] = 1;
    bool rises = false, falls = false;
    for (AffineMap read : reads)
      for (auto [next, first] :
           llvm::zip_equal(read.compose(point), getOrigin(read))) {
        rises |= next > first;
        falls |= next < first;
      }
    AffineExpr index = getAffineDimExpr(loop, context);
    bool turns =
        loop >= root.rank && falls && !rises && isa<AffineConstantExpr>(extent);
    loops.push_back(turns ? extent - 1 - index : index);
  }
  return AffineMap::get(loops.size(), 0, loops, context);
}

namespace {
/// A region in the making, and the operand behind each of its arguments.
struct ScalarRegion {
  std::unique_ptr<Block> block = std::make_unique<Block>();
  SmallVector<Storage> inputs;
  /// The indices of each value that is read from memory.
  SmallVector<AffineMap> reads;
  DenseMap<std::pair<TensorNode *, AffineMap>, Value> values;

  Value load(Storage input, Type type, Location loc) {
    inputs.push_back(std::move(input));
    return block->addArgument(type, loc);
  }
};

class KernelBuilder {
public:
  KernelBuilder(func::FuncOp function, const HostArguments &host)
      : body(function.front()), host(host), context(function.getContext()) {
    for (const Storage &argument : host.arguments)
      sources.insert(argument.buffer);
    OpBuilder b = OpBuilder::atBlockEnd(&body);
    func::ReturnOp::create(b, function.getLoc());
  }

  void build(const KernelGroup &group) {
    TensorNode &root = *group.front();
    if (llvm::is_contained(root.getShape(), 0))
      return;
    kernel = root.kernel;
    ScalarRegion term;
    ScalarRegion epilogue;
    if (root.kind == Kind::Reduction) {
      AffineMap loops =
          AffineMap::getMultiDimIdentityMap(root.loops.size(), context);
      Value value = compute(term, root, loops);
      if (AffineMap turned = orientLoops(root, term.reads); turned != loops) {
        term = ScalarRegion();
        value = compute(term, root, turned);
      }
      yield(term, value, root.loc);
      epilogue.block->addArgument(root.elementType, root.loc);
    }
    SmallVector<std::pair<TensorNode *, Value>> stored;
    for (TensorNode *node : group) {
      if (node->overwrites)
        node->storage = getStorage(*node->overwrites);
      if (node->storage.buffer || !node->results.empty())
        stored.emplace_back(node, evaluate(epilogue, *node, node->placement));
    }
    if (stored.empty())
      return;

    for (const Storage &input : term.inputs)
      stillNeeded.insert(getWholeBuffer(input.buffer));
    SmallVector<Storage> outputs;
    SmallVector<Value> values;
    for (auto [node, value] : stored) {
      for (const Storage &storage : getDestinations(*node, epilogue)) {
        outputs.push_back(applyMap(storage, node->placement));
        values.push_back(value);
      }
    }
    for (const Storage &input : epilogue.inputs)
      stillNeeded.insert(getWholeBuffer(input.buffer));
    yield(epilogue, values, root.loc);

    OpBuilder b = OpBuilder::atBlockBegin(&body);
    tile::KernelOp op =
        create(b, root.loc, root.loops, root.rank, term, epilogue, outputs);
    if (root.combiner != tile::Combiner::Add)
      op.setIdentityAttr(b.getStrArrayAttr(
          StringRef(tile::combinerNames[static_cast<int>(root.combiner)])));
    if (root.precision != Precision::IEEE)
      op.setPrecision(root.precision);
  }

  /// Names the kernels, and defines each buffer just before its first user.
  void finish(StringRef functionName) {
    std::string prefix = getIdentifier(functionName) + "_";
    unsigned count = 0;
    for (tile::KernelOp op : llvm::to_vector(body.getOps<tile::KernelOp>())) {
      op.setKernelName(prefix + std::to_string(count++));
      for (Value buffer : op.getBuffers())
        place(buffer, op);
    }
    // A kernel that turned out to store nothing leaves its buffers unused.
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
      if (isa<tile::OffsetOp, tile::SliceOp>(op) && op.use_empty())
        op.erase();
  }

private:
  AffineMap getSizeMap(ArrayRef<AffineExpr> sizes) const {
    return AffineMap::get(0, host.symbols.size(), sizes, context);
  }

  void place(Value buffer, Operation *user) {
    Operation *op = buffer.getDefiningOp();
    if (!op || !placed.insert(op).second)
      return;
    op->moveBefore(user);
    if (Value outer = getOuterBuffer(buffer))
      place(outer, op);
  }

  static void yield(ScalarRegion &region, ValueRange values, Location loc) {
    OpBuilder b(loc.getContext());
    b.setInsertionPointToEnd(region.block.get());
    tile::YieldOp::create(b, loc, values);
  }

  Storage allocateScratch(const TensorNode &node) {
    SmallVector<AffineExpr> strides =
        node.layout.value_or(getDenseStrides(node.getShape(), context));
    AffineExpr elements = getAffineConstantExpr(1, context);
    for (auto [extent, stride] : llvm::zip_equal(node.getShape(), strides))
      elements =
          node.layout ? elements + (extent - 1) * stride : elements * extent;
    OpBuilder b = OpBuilder::atBlockBegin(&body);
    auto scratch = tile::ScratchOp::create(
        b, node.loc, tile::BufferType::get(context, node.elementType),
        host.symbols, getSizeMap(elements), Value());
    if (node.isMaterialized)
      scratch->setAttr(kMaterializedAttrName, b.getUnitAttr());
    return {scratch, strides};
  }

  Storage getSliceStorage(const TensorNode &slice) {
    Storage storage = getStorage(*slice.inputs.front().source);
    SmallVector<int64_t> periods;
    SmallVector<int64_t> parts;
    SmallVector<AffineExpr> steps;
    for (const SliceMove &move : slice.moves) {
      periods.push_back(move.period);
      parts.push_back(move.parts);
      steps.push_back(storage.strides[move.axis] * move.step);
    }
    OpBuilder b(context);
    b.setInsertionPointAfterValue(storage.buffer);
    storage.buffer = tile::SliceOp::create(
        b, slice.loc, storage.buffer.getType(), storage.buffer, host.symbols,
        periods, parts, getSizeMap(steps));
    return storage;
  }

  /// Where kernels read `node`. A result's buffer serves, unless it is also an
  /// argument's: that one may turn out to be written late.
  const Storage &getStorage(TensorNode &node) {
    if (node.storage.buffer)
      return node.storage;
    if (node.kind == Kind::Reshape)
      return node.storage = {getStorage(*node.inputs.front().source).buffer,
                             getDenseStrides(node.getShape(), context)};
    if (node.kind == Kind::Slice)
      return node.storage = getSliceStorage(node);
    if (node.kind == Kind::Total)
      return node.storage = getStorage(*node.inputs.front().source);
    for (unsigned result : node.results)
      if (!node.layout && !sources.contains(host.results[result].buffer))
        return node.storage = host.results[result];
    return node.storage = allocateScratch(node);
  }

  /// The operand for a read of `node` through `map`.
  Storage getOperand(TensorNode &node, AffineMap map) {
    const Storage &storage = getStorage(node);
    Storage operand = applyMap(storage, map);
    AffineExpr offset = getOffset(storage, getOrigin(map));
    if (offset == 0)
      return operand;
    OpBuilder b(context);
    b.setInsertionPointAfterValue(storage.buffer);
    operand.buffer = tile::OffsetOp::create(
        b, node.loc, storage.buffer.getType(), storage.buffer, host.symbols,
        getSizeMap(offset));
    return operand;
  }

  /// Copies the body of `node` into `region`. `map` takes the kernel's loops to
  /// the node's.
  Value compute(ScalarRegion &region, TensorNode &node, AffineMap map) {
    IRMapping copies;
    for (auto [input, argument] :
         llvm::zip_equal(node.inputs, node.body->getArguments()))
      copies.map(argument,
                 evaluate(region, *input.source, input.map.compose(map)));
    for (Operation &op : *node.body)
      region.block->push_back(op.clone(copies));
    return copies.lookupOrDefault(node.value);
  }

  /// The element of `node` that `map` picks for each point of the kernel.
  Value evaluate(ScalarRegion &region, TensorNode &node, AffineMap map) {
    if (node.kind == Kind::Reduction && node.kernel == kernel)
      return region.block->getArgument(0);
    if (Value known = region.values.lookup({&node, map}))
      return known;
    bool isInMemory =
        node.kind != Kind::Map ||
        (node.kernel != TensorNode::kNoKernel && node.kernel < kernel);
    if (isInMemory)
      region.reads.push_back(map);
    Value value = isInMemory ? region.load(getOperand(node, map),
                                           node.elementType, node.loc)
                             : compute(region, node, map);
    return region.values[{&node, map}] = value;
  }

  /// Whether the current kernel would overwrite elements of `result` that it or
  /// a later kernel has yet to read.
  bool wouldClobber(const Storage &result, const TensorNode &node,
                    const ScalarRegion &epilogue) const {
    if (!sources.contains(result.buffer))
      return false;
    Storage written = applyMap(result, node.placement);
    return stillNeeded.contains(result.buffer) ||
           llvm::any_of(epilogue.inputs, [&](const Storage &input) {
             return getWholeBuffer(input.buffer) == written.buffer &&
                    (input.buffer != written.buffer ||
                     input.strides != written.strides);
           });
  }

  SmallVector<Storage> getDestinations(TensorNode &node,
                                       const ScalarRegion &epilogue) {
    SmallVector<Storage> destinations;
    for (unsigned number : node.results) {
      const Storage &result = host.results[number];
      if (wouldClobber(result, node, epilogue))
        copyAtTheEnd(node, result);
      else if (result.buffer != node.storage.buffer)
        destinations.push_back(result);
    }
    if (node.storage.buffer)
      destinations.push_back(node.storage);
    return destinations;
  }

  void copyAtTheEnd(TensorNode &node, const Storage &result) {
    emitRemark(node.loc) << "not written in place: the argument that it goes "
                            "into is still being read, so a last kernel copies "
                            "it there";
    if (!node.storage.buffer)
      node.storage = allocateScratch(node);
    ScalarRegion term;
    ScalarRegion epilogue;
    yield(epilogue, epilogue.load(node.storage, node.elementType, node.loc),
          node.loc);
    OpBuilder b = OpBuilder::atBlockTerminator(&body);
    create(b, node.loc, node.getShape(), node.rank, term, epilogue, result);
  }

  tile::KernelOp create(OpBuilder &b, Location loc, ArrayRef<AffineExpr> loops,
                        unsigned parallelLoops, ScalarRegion &term,
                        ScalarRegion &epilogue, ArrayRef<Storage> outputs) {
    SmallVector<AffineMap> strides;
    auto addOperands = [&](ArrayRef<Storage> operands) {
      return llvm::map_to_vector(operands, [&](const Storage &operand) {
        strides.push_back(getSizeMap(operand.strides));
        return operand.buffer;
      });
    };
    SmallVector<Value> termInputs = addOperands(term.inputs);
    SmallVector<Value> epilogueInputs = addOperands(epilogue.inputs);
    SmallVector<Value> outputBuffers = addOperands(outputs);
    auto op = tile::KernelOp::create(
        b, loc, "", host.symbols, getSizeMap(loops),
        llvm::to_vector(llvm::seq<int64_t>(parallelLoops, loops.size())),
        strides, termInputs, epilogueInputs, outputBuffers);
    if (!term.block->empty())
      op.getTerm().push_back(term.block.release());
    op.getEpilogue().push_back(epilogue.block.release());
    return op;
  }

  Block &body;
  const HostArguments &host;
  MLIRContext *context;
  /// The buffers of the arguments as written.
  DenseSet<Value> sources;
  /// The buffers that are read after the current kernel starts to write.
  DenseSet<Value> stillNeeded;
  DenseSet<Operation *> placed;
  int kernel = TensorNode::kNoKernel;
};
} // namespace

void einsum::buildKernels(func::FuncOp function, const HostArguments &host,
                          ArrayRef<KernelGroup> groups) {
  KernelBuilder builder(function, host);
  for (const KernelGroup &group : llvm::reverse(groups))
    builder.build(group);
  builder.finish(function.getName());
  (void)tile::upgrade(function);
}
