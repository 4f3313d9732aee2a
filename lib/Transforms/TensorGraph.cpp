#include "TensorGraph.h"

#include "Combiners.h"
#include "Slices.h"
#include "Supported.h"
#include "einsum/Transforms/HostFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

SmallVector<AffineExpr> einsum::getShape(const ExtentAnalysis &extents,
                                         Value tensor) {
  SmallVector<AffineExpr> shape;
  MLIRContext *context = tensor.getContext();
  int64_t rank = cast<RankedTensorType>(tensor.getType()).getRank();
  for (unsigned axis = 0; axis < rank; ++axis) {
    Extent extent = extents.getExtent(tensor, axis);
    shape.push_back(extent.isStatic()
                        ? getAffineConstantExpr(extent.value, context)
                        : getAffineSymbolExpr(extent.symbol, context));
  }
  return shape;
}

AffineMap TensorNode::getAxes() const {
  MLIRContext *context = loc.getContext();
  SmallVector<AffineExpr> axes;
  for (auto [axis, extent] : llvm::enumerate(getShape()))
    axes.push_back(extent == 1 ? getAffineConstantExpr(0, context)
                               : getAffineDimExpr(axis, context));
  return AffineMap::get(loops.size(), 0, axes, context);
}

TensorNode &TensorGraph::add(Kind kind, Location loc, Type type,
                             ArrayRef<AffineExpr> shape) {
  TensorNode &node = nodes.emplace_back(
      TensorNode{kind, loc, getSignlessType(type), llvm::to_vector(shape),
                 static_cast<unsigned>(shape.size())});
  node.body = &bodies->emplaceBlock();
  return node;
}

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

static bool isScalarDialect(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect,
                         complex::ComplexDialect>(op->getDialect());
}

namespace {
class GraphReader {
public:
  GraphReader(func::FuncOp function, const ExtentAnalysis &extents,
              HostArguments &host, TensorGraph &graph)
      : function(function), extents(extents), host(host), graph(graph),
        b(function.getContext()) {}

  LogicalResult run() {
    for (auto [argument, storage] :
         llvm::zip_equal(function.getArguments(), host.arguments))
      if (isTensor(argument))
        begin(Kind::Argument, argument).storage = storage;
    for (Operation &op : function.front())
      if (failed(readOp(&op)))
        return failure();
    return assignPhases(graph);
  }

private:
  /// Adds a node. Until the next one, `b` and `read` add to its body.
  TensorNode &begin(Kind kind, Location loc, Type type,
                    ArrayRef<AffineExpr> shape) {
    current = &graph.add(kind, loc, type, shape);
    b.setInsertionPointToEnd(current->body);
    copies.clear();
    pending.clear();
    return *current;
  }

  /// Adds the node of `tensor`.
  TensorNode &begin(Kind kind, Value tensor) {
    TensorNode &node =
        begin(kind, tensor.getLoc(), getElementTypeOrSelf(tensor.getType()),
              getShape(extents, tensor));
    nodes[tensor] = &node;
    return node;
  }

  /// The element of `source` at `indices`, which are over the current loops.
  Value read(TensorNode *source, ArrayRef<AffineExpr> indices) {
    AffineExpr zero = b.getAffineConstantExpr(0);
    SmallVector<AffineExpr> loops;
    for (auto [loop, extent] : llvm::enumerate(current->loops))
      loops.push_back(extent == 1 ? zero : b.getAffineDimExpr(loop));
    SmallVector<AffineExpr> axes;
    for (auto [index, extent] : llvm::zip_equal(indices, source->getShape()))
      axes.push_back(extent == 1 ? zero : index.replaceDims(loops));
    Access access{source,
                  AffineMap::get(loops.size(), 0, axes, b.getContext())};
    if (auto *known = llvm::find(current->inputs, access);
        known != current->inputs.end())
      return current->body->getArgument(known - current->inputs.begin());
    current->inputs.push_back(access);
    return current->body->addArgument(source->elementType, current->loc);
  }

  Value readInPlace(TensorNode *source) {
    return read(source, b.getMultiDimIdentityMap(source->rank).getResults());
  }

  TensorNode &addCopy(TensorNode *source, Location loc) {
    TensorNode &copy = begin(Kind::Map, loc, source->elementType,
                             llvm::to_vector(source->getShape()));
    copy.value = readInPlace(source);
    return copy;
  }

  /// The copy of a scalar that no scalar op computes, or null after an error.
  Value importLeaf(Value scalar) {
    if (auto argument = dyn_cast<BlockArgument>(scalar)) {
      if (argument.getOwner() == &function.front())
        return host.arguments[argument.getArgNumber()].buffer;
      if (auto it = pending.find(scalar); it != pending.end())
        return read(it->second.source, it->second.map.getResults());
      emitError(scalar.getLoc(),
                "a result that depends on the running value of another "
                "reduction, as argmax does, is not supported");
      return {};
    }
    Operation *op = scalar.getDefiningOp();
    if (isa<tensor::DimOp, tensor::ExtractOp>(op) &&
        !nodes.contains(op->getOperand(0))) {
      emitUnsupported(op) << " on a tensor that is made inside a linalg op";
      return {};
    }
    if (auto dim = dyn_cast<tensor::DimOp>(op)) {
      std::optional<int64_t> axis = dim.getConstantIndex();
      TensorNode *source = nodes.at(dim.getSource());
      if (axis && *axis >= 0 && *axis < source->rank) {
        AffineExpr size = source->loops[*axis];
        if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
          return host.symbols[symbol.getPosition()];
        return arith::ConstantIndexOp::create(
            b, op->getLoc(), cast<AffineConstantExpr>(size).getValue());
      }
    }
    if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
      if (extract.getIndices().empty())
        return read(nodes.at(extract.getTensor()), {});
      emitUnsupported(op) << " except on a tensor of rank 0";
      return {};
    }
    emitUnsupported(op) << " in a kernel, whose scalar ops must come from the "
                           "arith, math and complex dialects";
    return {};
  }

  /// Copies the ops that compute `root` into the current body. Returns null
  /// after an error.
  Value import(Value root) {
    SmallVector<Value> stack = {root};
    while (!stack.empty()) {
      Value scalar = stack.back();
      Operation *op = scalar.getDefiningOp();
      if (copies.contains(scalar)) {
        stack.pop_back();
      } else if (!op || !isScalarDialect(op)) {
        Value leaf = importLeaf(scalar);
        if (!leaf)
          return {};
        copies.map(scalar, leaf);
      } else if (failed(checkScalarOp(op))) {
        return {};
      } else {
        size_t depth = stack.size();
        for (Value operand : llvm::reverse(op->getOperands()))
          if (!copies.contains(operand))
            stack.push_back(operand);
        if (stack.size() == depth)
          b.clone(*op, copies);
      }
    }
    return copies.lookup(root);
  }

  LogicalResult setValue(Value scalar) {
    current->value = import(scalar);
    return success(current->value != nullptr);
  }

  LogicalResult readOp(Operation *op) {
    if (failed(checkTensorResults(op)) || failed(readByKind(op)))
      return failure();
    if (op->hasAttr(kMaterializeAttrName))
      for (Value tensor : llvm::make_filter_range(op->getResults(), isTensor))
        nodes.at(tensor)->isMaterialized = true;
    std::optional<ArrayRef<int64_t>> strides = getResultStrides(op);
    if (strides && llvm::all_of(*strides, [](int64_t s) { return s >= 0; }))
      nodes.at(op->getResult(0))->layout = llvm::map_to_vector(
          *strides, [&](int64_t s) { return b.getAffineConstantExpr(s); });
    return success();
  }

  LogicalResult readByKind(Operation *op) {
    // Scalars are copied into each body that uses them.
    if (isa<tensor::DimOp, tensor::ExtractOp>(op) ||
        (isScalarDialect(op) && llvm::none_of(op->getResults(), isTensor)))
      return success();
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<linalg::LinalgOp, arith::ConstantOp, tensor::EmptyOp,
              tensor::CastOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
              tensor::ExtractSliceOp, SliceOp, SumSlicesOp, func::ReturnOp>(
            [&](auto known) { return readKnown(known); })
        .Case<tensor::SplatOp, tensor::FromElementsOp>(
            [&](Operation *) -> LogicalResult {
              if (isa<tensor::FromElementsOp>(op) && op->getNumOperands() != 1)
                return emitUnsupported(op) << " except with one element";
              begin(Kind::Map, op->getResult(0));
              return setValue(op->getOperand(0));
            })
        .Default([&](Operation *) -> LogicalResult {
          if (isScalarDialect(op) && op->hasTrait<OpTrait::Elementwise>())
            return readElementwise(op);
          if (isa_and_present<EinsumDialect>(op->getDialect()))
            return op->emitOpError("must be converted to linalg first");
          return emitUnsupported(op)
                 << ": a function may hold einsum ops, structured linalg ops, "
                    "element-wise arith and math ops, reshapes and slices";
        });
  }

  LogicalResult readElementwise(Operation *op) {
    for (OpResult result : op->getResults()) {
      TensorNode &node = begin(Kind::Map, result);
      OperationState scalar(op->getLoc(), op->getName());
      for (Value operand : op->getOperands())
        scalar.addOperands(isTensor(operand) ? readInPlace(nodes.at(operand))
                                             : import(operand));
      if (llvm::is_contained(scalar.operands, Value()))
        return failure();
      for (Type type : op->getResultTypes())
        scalar.addTypes(getElementTypeOrSelf(type));
      scalar.propertiesAttr = op->getPropertiesAsAttribute();
      Operation *copy = b.create(scalar);
      if (failed(checkScalarOp(copy)))
        return failure();
      node.value = copy->getResult(0);
    }
    return success();
  }

  LogicalResult readKnown(arith::ConstantOp op) {
    auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
    if (!splat)
      return emitUnsupported(op) << " for a tensor whose elements differ: pass "
                                    "the tensor as an argument";
    TensorNode &node = begin(Kind::Map, op);
    node.value = createConstant(b, node.loc, node.elementType,
                                splat.getSplatValue<Attribute>());
    return success();
  }

  /// Undefined elements read as zero.
  LogicalResult readKnown(tensor::EmptyOp op) {
    TensorNode &node = begin(Kind::Map, op);
    node.value = createZero(b, node.loc, node.elementType);
    return success();
  }

  LogicalResult readKnown(tensor::CastOp op) {
    TensorNode *source = nodes.at(op.getSource());
    nodes[op] = source;
    return success();
  }

  /// Whether only axes of extent 1 come and go between the two shapes.
  static bool addsOnlyUnitAxes(ArrayRef<ReassociationIndices> groups,
                               ArrayRef<AffineExpr> expanded) {
    return llvm::all_of(groups, [&](ArrayRef<int64_t> group) {
      return llvm::count_if(
                 group, [&](int64_t axis) { return expanded[axis] != 1; }) <= 1;
    });
  }

  LogicalResult readKnown(tensor::ExpandShapeOp op) {
    TensorNode *source = nodes.at(op.getSrc());
    TensorNode &node = begin(Kind::Map, op);
    SmallVector<AffineExpr> indices;
    for (const ReassociationIndices &group : op.getReassociationIndices()) {
      AffineExpr index = b.getAffineConstantExpr(0);
      for (int64_t axis : group)
        index = index * node.loops[axis] + b.getAffineDimExpr(axis);
      indices.push_back(index);
    }
    if (!llvm::all_of(indices, isLinear))
      return emitUnsupported(op) << " where it splits a run-time extent";
    node.value = read(source, indices);
    return success();
  }

  LogicalResult readKnown(tensor::CollapseShapeOp op) {
    TensorNode *source = nodes.at(op.getSrc());
    SmallVector<ReassociationIndices, 4> groups = op.getReassociationIndices();
    if (addsOnlyUnitAxes(groups, source->getShape())) {
      SmallVector<AffineExpr> indices(source->rank, b.getAffineConstantExpr(0));
      for (auto [loop, group] : llvm::enumerate(groups))
        for (int64_t axis : group)
          indices[axis] = b.getAffineDimExpr(loop);
      TensorNode &node = begin(Kind::Map, op);
      node.value = read(source, indices);
      return success();
    }
    SmallVector<AffineExpr> dense =
        getDenseStrides(source->getShape(), b.getContext());
    if (source->kind != Kind::Argument || source->storage.strides != dense) {
      source = &addCopy(source, op.getLoc());
      source->layout = dense;
    }
    begin(Kind::Reshape, op).inputs.push_back({source, AffineMap()});
    return success();
  }

  /// The least value that `extent` can have.
  int64_t getLeast(AffineExpr extent) const {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(extent))
      return extents.getSymbols()[symbol.getPosition()].min;
    return cast<AffineConstantExpr>(extent).getValue();
  }

  /// Checks that `size` indices from `start`, `step` apart, are within
  /// `extent`.
  LogicalResult checkRange(Operation *op, unsigned axis, AffineExpr extent,
                           int64_t start, AffineExpr size, int64_t step) const {
    if (size == 0 || (size == extent && start == 0 && step == 1))
      return success();
    auto count = dyn_cast<AffineConstantExpr>(size);
    if (!count)
      return emitUnsupported(op) << " with a run-time size on axis " << axis
                                 << ", unless it takes the whole axis";
    std::optional<int64_t> last =
        llvm::checkedMulAdd(count.getValue() - 1, step, start);
    if (last && std::min(start, *last) >= 0 &&
        std::max(start, *last) < getLeast(extent))
      return success();
    InFlightDiagnostic error = emitError(op->getLoc());
    if (isa<AffineConstantExpr>(extent))
      return error << "the slice reaches outside axis " << axis
                   << ", whose extent is " << getLeast(extent);
    return error << "the slice may reach outside axis " << axis
                 << ", whose run-time extent may be " << getLeast(extent)
                 << ": promise more with #einsum.hint<min = ...>";
  }

  LogicalResult readKnown(tensor::ExtractSliceOp op) {
    auto starts = getConstantIntValues(op.getMixedOffsets());
    auto steps = getConstantIntValues(op.getMixedStrides());
    if (!starts || !steps)
      return emitUnsupported(op) << " except with constant offsets and strides";
    TensorNode *source = nodes.at(op.getSource());
    TensorNode &node = begin(Kind::Map, op);
    llvm::SmallBitVector isDropped = op.getDroppedDims();
    SmallVector<AffineExpr> indices;
    unsigned loop = 0;
    for (auto [axis, extent, start, step] :
         llvm::enumerate(source->getShape(), *starts, *steps)) {
      AffineExpr size = b.getAffineConstantExpr(1);
      AffineExpr index = b.getAffineConstantExpr(start);
      if (!isDropped[axis]) {
        size = node.loops[loop];
        index = index + b.getAffineDimExpr(loop++) * step;
      }
      if (failed(checkRange(op, axis, extent, start, size, step)))
        return failure();
      indices.push_back(index);
    }
    // The offsets of an empty slice may be anything.
    node.value = llvm::is_contained(node.loops, 0)
                     ? createZero(b, node.loc, node.elementType)
                     : read(source, indices);
    return success();
  }

  LogicalResult readKnown(SliceOp op) {
    TensorNode &slice = addSlice(graph, *nodes.at(op.getWhole()),
                                 getShape(extents, op), op.getPeriods());
    slice.loc = op.getLoc();
    nodes[op] = &slice;
    return success();
  }

  LogicalResult readKnown(SumSlicesOp op) {
    TensorNode &total =
        addTotal(graph, *nodes.at(op.getPart()), getShape(extents, op),
                 op.getPeriods(), /*overlap=*/true);
    nodes[op] = &total;
    graph.slices = static_cast<int64_t>(op.getCount());
    return success();
  }

  /// The strides of `op`'s source, if its result has `strides`.
  SmallVector<AffineExpr> expandStrides(tensor::CollapseShapeOp op,
                                        ArrayRef<AffineExpr> strides) {
    ArrayRef<AffineExpr> shape = nodes.at(op.getSrc())->getShape();
    SmallVector<AffineExpr> expanded(shape.size());
    for (auto [group, outer] :
         llvm::zip_equal(op.getReassociationIndices(), strides)) {
      AffineExpr stride = outer;
      for (int64_t axis : llvm::reverse(group))
        expanded[axis] = std::exchange(stride, stride * shape[axis]);
    }
    return expanded;
  }

  LogicalResult readKnown(func::ReturnOp op) {
    for (auto [number, result] : llvm::enumerate(op.getOperands())) {
      Storage &storage = host.results[number];
      Value tensor = result;
      if (nodes.at(tensor)->storage.buffer == storage.buffer)
        continue;
      // Merging axes takes no copy if the result is written under the old
      // shape.
      while (nodes.at(tensor)->kind == Kind::Reshape &&
             tensor.getDefiningOp<tensor::CollapseShapeOp>()) {
        auto collapse = tensor.getDefiningOp<tensor::CollapseShapeOp>();
        storage.strides = expandStrides(collapse, storage.strides);
        tensor = collapse.getSrc();
      }
      setResult(graph, *nodes.at(tensor), number, host);
    }
    return success();
  }

  LogicalResult readKnown(linalg::LinalgOp op) {
    if (!op.hasPureTensorSemantics())
      return emitUnsupported(op) << " except on tensors";
    SmallVector<AffineExpr> loops(op.getNumLoops());
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isTensor(operand.get()))
        continue;
      for (auto [index, extent] :
           llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                           nodes.at(operand.get())->getShape()))
        if (auto loop = dyn_cast<AffineDimExpr>(index))
          loops[loop.getPosition()] = extent;
    }
    for (OpOperand &operand : op->getOpOperands())
      if (isTensor(operand.get()) &&
          failed(checkIndexing(op, operand, nodes.at(operand.get())->getShape(),
                               loops)))
        return failure();
    for (OpResult result : op->getResults())
      if (failed(readLinalgResult(op, result, loops)))
        return failure();
    return success();
  }

  /// Makes the block arguments of `op` readable in the current body. `renamed`
  /// holds each of its loops as one of the current node's.
  LogicalResult bindOperands(linalg::LinalgOp op,
                             ArrayRef<AffineExpr> renamed) {
    for (OpOperand &operand : op->getOpOperands()) {
      // The body of linalg.map may have no argument for its result.
      if (operand.getOperandNumber() >= op.getBlock()->getNumArguments())
        break;
      Value argument = op.getBlock()->getArgument(operand.getOperandNumber());
      if (!isTensor(operand.get())) {
        if (!import(operand.get()))
          return failure();
        copies.map(argument, copies.lookup(operand.get()));
      } else if (current->kind == Kind::Map || op.isDpsInput(&operand)) {
        pending[argument] = {
            nodes.at(operand.get()),
            op.getMatchingIndexingMap(&operand).replaceDimsAndSymbols(
                renamed, {}, current->loops.size(), 0)};
      }
    }
    return success();
  }

  LogicalResult readLinalgResult(linalg::LinalgOp op, OpResult result,
                                 ArrayRef<AffineExpr> loops) {
    OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
    TensorNode &node = begin(Kind::Map, result);
    SmallVector<AffineExpr> renamed(loops.size());
    for (auto [axis, index] :
         llvm::enumerate(op.getMatchingIndexingMap(init).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (loop && !renamed[loop.getPosition()])
        renamed[loop.getPosition()] = b.getAffineDimExpr(axis);
      else if (node.loops[axis] != 1)
        return emitUnsupported(op) << " where it writes only part of a result";
    }
    for (auto [name, extent] : llvm::zip_equal(renamed, loops)) {
      if (name)
        continue;
      name = b.getAffineDimExpr(node.loops.size());
      node.loops.push_back(extent);
    }

    // Nothing is written by a loop that runs no times.
    if (llvm::is_contained(ArrayRef(node.loops).drop_front(node.rank), 0)) {
      node.loops.truncate(node.rank);
      node.value = readInPlace(nodes.at(init->get()));
      return success();
    }
    if (node.loops.size() > node.rank)
      node.kind = Kind::Reduction;
    if (failed(bindOperands(op, renamed)))
      return failure();
    Value yielded = op.getMatchingYieldValue(init)->get();
    return node.kind == Kind::Map ? setValue(yielded)
                                  : readReduction(op, result, yielded);
  }

  LogicalResult readReduction(linalg::LinalgOp op, OpResult result,
                              Value yielded) {
    OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
    std::optional<Accumulation> sum =
        matchAccumulation(yielded, op.getMatchingBlockArgument(init));
    if (!sum)
      return emitUnsupported(op)
             << " with this body: a reduction must combine its running value "
                "with one term, by add, mul, and, or, max or min";

    TensorNode &total = *current;
    Type resultType = total.elementType;
    if (sum->combiner == tile::Combiner::Add)
      total.elementType = getAccumulatorType(resultType);
    total.combiner = sum->combiner;
    total.precision = einsum::getPrecision(op);
    Location loc = total.loc;
    auto widen = [&](Value value) -> Value {
      if (value.getType() == total.elementType)
        return value;
      return arith::ExtFOp::create(b, loc, total.elementType, value);
    };
    for (Value factor : sum->factors) {
      Value value = import(factor);
      if (!value)
        return failure();
      value = widen(value);
      total.value = total.value
                        ? arith::MulFOp::create(b, loc, total.value, value)
                        : value;
    }

    // The initial value, the sign and the narrowing are left to an epilogue.
    TensorNode *initial = nodes.at(init->get());
    bool startsAtIdentity = init->get().getDefiningOp<tensor::EmptyOp>() ||
                            (initial->kind == Kind::Map &&
                             isIdentity(initial->value, sum->combiner));
    if (startsAtIdentity && !sum->subtracts && resultType == total.elementType)
      return success();
    TensorNode &node = begin(Kind::Map, result);
    Value value = readInPlace(&total);
    if (sum->subtracts)
      value = arith::NegFOp::create(b, loc, value);
    if (!startsAtIdentity)
      value = b.create(loc, b.getStringAttr(sum->opName),
                       {widen(readInPlace(initial)), value}, total.elementType)
                  ->getResult(0);
    node.value = resultType == total.elementType
                     ? value
                     : arith::TruncFOp::create(b, loc, resultType, value);
    return success();
  }

  func::FuncOp function;
  const ExtentAnalysis &extents;
  HostArguments &host;
  TensorGraph &graph;
  OpBuilder b;
  DenseMap<Value, TensorNode *> nodes;

  TensorNode *current = nullptr;
  /// The scalars that the current body has a copy of.
  IRMapping copies;
  /// Block arguments of a linalg op, which become inputs once they are used.
  DenseMap<Value, Access> pending;
};
} // namespace

LogicalResult einsum::readTensorGraph(func::FuncOp function,
                                      const ExtentAnalysis &extents,
                                      HostArguments &host, TensorGraph &graph) {
  return GraphReader(function, extents, host, graph).run();
}
