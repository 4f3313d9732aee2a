// Booleans add by "or", integers wrap, and floats may round differently.

#include "Additivity.h"

#include "Combiners.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace einsum;
using Kind = TensorNode::Kind;

namespace {
/// How a value depends on the sum of the slices.
enum class Dependence : uint8_t { Zero, Constant, Linear, Other };
using enum Dependence;
} // namespace

static bool isConstant(Dependence value) {
  return value == Zero || value == Constant;
}

static Dependence add(Dependence lhs, Dependence rhs) {
  if (lhs == Zero || rhs == Zero)
    return lhs == Zero ? rhs : lhs;
  return lhs == rhs ? lhs : Other;
}

/// Zero does not hide a factor that is not linear, which could be a NaN.
static Dependence multiply(Dependence lhs, Dependence rhs) {
  if (lhs == Other || rhs == Other || (lhs == Linear && rhs == Linear))
    return Other;
  if (lhs == Zero || rhs == Zero)
    return Zero;
  return lhs == Constant ? rhs : lhs;
}

/// Whether `op` is linear in all of its operands together. Widening an integer
/// is not, since a partial sum may wrap where the whole does not.
static bool isLinearOp(Operation *op) {
  if (op->getResult(0).getType().isInteger(1))
    return isa<arith::OrIOp>(op);
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::ExtFOp,
             arith::TruncFOp, arith::AddIOp, arith::SubIOp, arith::TruncIOp,
             complex::AddOp, complex::SubOp, complex::NegOp, complex::ConjOp,
             complex::CreateOp, complex::ReOp, complex::ImOp>(op);
}

static Dependence apply(Operation *op, ArrayRef<Dependence> operands) {
  Value result = op->getResult(0);
  if (operands.empty())
    return isIdentity(result, tile::Combiner::Add) ? Zero : Constant;
  if (isLinearOp(op))
    return llvm::accumulate(operands, Zero, add);
  if (isa<arith::MulFOp, arith::MulIOp, complex::MulOp>(op) ||
      (isa<arith::AndIOp>(op) && result.getType().isInteger(1)))
    return multiply(operands[0], operands[1]);
  if (isa<math::FmaOp>(op))
    return add(multiply(operands[0], operands[1]), operands[2]);
  if (isa<arith::DivFOp, complex::DivOp>(op) && operands[1] == Constant)
    return operands[0];
  if (isa<arith::SelectOp>(op) && isConstant(operands[0]))
    return add(operands[1], operands[2]);
  if (isa<CastOpInterface>(op) && operands[0] == Zero)
    return Zero;
  return llvm::all_of(operands, isConstant) ? Constant : Other;
}

namespace {
class Analysis {
public:
  /// Takes the scalar arguments with the numbers in `zeros` to be zero.
  Analysis(const HostArguments &host, ArrayRef<int64_t> zeros) : host(host) {
    for (int64_t number : zeros)
      scalars[host.arguments[number].buffer] = Zero;
  }

  /// What all the results that are not zero have in common.
  Dependence run(const TensorGraph &graph) {
    for (const TensorNode &node : graph.nodes) {
      nodes[&node] = visit(node);
      // The slices are summed in the memory of that input.
      if (node.kind == Kind::Total)
        nodes[node.inputs.front().source] = Linear;
    }
    // A result that no node writes is an argument that is left as it was.
    SmallVector<Dependence> results(host.results.size(), Constant);
    for (const TensorNode &node : graph.nodes)
      for (unsigned number : node.results)
        results[number] = nodes.at(&node);
    return llvm::accumulate(results, Zero, add);
  }

private:
  Dependence get(Value scalar) const {
    return scalars.lookup_or(scalar, Constant);
  }

  Dependence visit(const TensorNode &node) {
    if (node.kind == Kind::Argument)
      return Constant;
    if (node.kind == Kind::Total)
      return Linear;
    if (node.kind == Kind::Reshape || node.kind == Kind::Slice)
      return nodes.at(node.inputs.front().source);
    for (auto [input, argument] :
         llvm::zip_equal(node.inputs, node.body->getArguments()))
      scalars[argument] = nodes.at(input.source);
    for (Operation &op : *node.body)
      scalars[op.getResult(0)] =
          apply(&op, llvm::map_to_vector(op.getOperands(), [&](Value operand) {
            return get(operand);
          }));
    Dependence term = get(node.value);
    tile::Combiner sum = node.elementType.isInteger(1) ? tile::Combiner::Or
                                                       : tile::Combiner::Add;
    if (node.kind == Kind::Map || node.combiner == sum)
      return term;
    return isConstant(term) ? Constant : Other;
  }

  const HostArguments &host;
  DenseMap<Value, Dependence> scalars;
  DenseMap<const TensorNode *, Dependence> nodes;
};
} // namespace

std::optional<SmallVector<int64_t>>
einsum::findAdditiveCondition(const TensorGraph &graph,
                              const HostArguments &host) {
  SmallVector<int64_t> zeros;
  if (Analysis(host, zeros).run(graph) == Linear)
    return zeros;
  for (auto [number, argument] : llvm::enumerate(host.arguments))
    if (!isa<tile::BufferType>(argument.buffer.getType()))
      zeros.push_back(static_cast<int64_t>(number));
  // Frees each scalar in turn that the results do not need to be zero.
  for (int64_t number : SmallVector<int64_t>(zeros)) {
    SmallVector<int64_t> fewer = zeros;
    llvm::erase(fewer, number);
    if (llvm::is_contained({Zero, Linear}, Analysis(host, fewer).run(graph)))
      zeros = std::move(fewer);
  }
  if (Analysis(host, zeros).run(graph) != Linear)
    return std::nullopt;
  return zeros;
}
