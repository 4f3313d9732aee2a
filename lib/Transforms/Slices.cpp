#include "Slices.h"

#include "Combiners.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

TensorNode &einsum::addSlice(TensorGraph &graph, TensorNode &whole,
                             ArrayRef<AffineExpr> shape,
                             ArrayRef<SliceMove> moves) {
  TensorNode &slice =
      graph.add(Kind::Slice, whole.loc, whole.elementType, shape);
  whole.isMaterialized = true;
  slice.inputs.push_back({&whole, AffineMap()});
  slice.moves.assign(moves);
  return slice;
}

TensorNode &einsum::addSlice(TensorGraph &graph, TensorNode &whole,
                             ArrayRef<AffineExpr> shape,
                             ArrayRef<int64_t> periods) {
  SmallVector<SliceMove> moves;
  for (auto [axis, period] : llvm::enumerate(periods)) {
    if (period == 0)
      continue;
    int64_t part = cast<AffineConstantExpr>(shape[axis]).getValue();
    int64_t extent = cast<AffineConstantExpr>(whole.loops[axis]).getValue();
    moves.push_back({static_cast<unsigned>(axis), period, extent / part, part});
  }
  return addSlice(graph, whole, shape, moves);
}

/// Makes `source` an input of `node`, which has its shape.
static Value readInPlace(TensorNode &node, TensorNode &source) {
  node.inputs.push_back({&source, node.getAxes()});
  return node.body->addArgument(source.elementType, node.loc);
}

TensorNode &einsum::addTotal(TensorGraph &graph, TensorNode &part,
                             ArrayRef<AffineExpr> shape,
                             ArrayRef<int64_t> periods, bool overlap) {
  Location loc = part.loc;
  Type type = part.elementType;
  OpBuilder b(loc.getContext());
  TensorNode &zero = graph.add(Kind::Map, loc, type, shape);
  b.setInsertionPointToEnd(zero.body);
  zero.value = createZero(b, loc, type);

  TensorNode &place = addSlice(graph, zero, part.getShape(), periods);
  TensorNode *written = &part;
  if (overlap) {
    written = &graph.add(Kind::Map, loc, type, part.getShape());
    b.setInsertionPointToEnd(written->body);
    Value before = readInPlace(*written, place);
    written->value = createAdd(b, loc, before, readInPlace(*written, part));
  }
  written->overwrites = &place;

  TensorNode &total = graph.add(Kind::Total, loc, type, shape);
  total.inputs = {{&zero, AffineMap()}, {written, AffineMap()}};
  return total;
}

void einsum::setResult(TensorGraph &graph, TensorNode &node, unsigned number,
                       const HostArguments &host) {
  if (node.kind == Kind::Map || node.kind == Kind::Reduction)
    return node.results.push_back(number);
  // Slices are summed in the result's own buffer, unless it is an argument's.
  if (node.kind == Kind::Total) {
    TensorNode &zero = *node.inputs.front().source;
    if (zero.results.empty() && !zero.layout &&
        llvm::none_of(host.arguments, [&](const Storage &argument) {
          return argument.buffer == host.results[number].buffer;
        }))
      return zero.results.push_back(number);
  }
  TensorNode &copy =
      graph.add(Kind::Map, node.loc, node.elementType, node.getShape());
  copy.value = readInPlace(copy, node);
  copy.results.push_back(number);
}

LogicalResult einsum::assignPhases(TensorGraph &graph) {
  using Phase = TensorNode::Phase;
  Phase outside = Phase::Before;
  for (TensorNode &node : graph.nodes) {
    bool isInside = node.kind == Kind::Slice || node.overwrites ||
                    llvm::any_of(node.inputs, [](const Access &input) {
                      return input.source->phase == Phase::Inside;
                    });
    if (node.kind == Kind::Total)
      node.phase = outside = Phase::After;
    else
      node.phase = isInside ? Phase::Inside : outside;
    if (node.phase == Phase::Inside &&
        (outside == Phase::After || !node.results.empty()))
      return emitError(node.loc,
                       "a value that depends on the slice must end in the "
                       "function's one einsum.sum_slices");
  }
  return success();
}
