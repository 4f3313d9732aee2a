// Brings the IR that releases 0.1 and 0.2 wrote to today's form. It has not
// been verified yet, so what is malformed is left for the verifier.

#include "Verifiers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;
using Kind = arith::AtomicRMWKind;

/// Upstream's name for the combiner `name` on a real `type`.
static std::optional<Kind> findKind(StringRef name, Type type) {
  llvm::StringSwitch<std::optional<Kind>> kinds(name);
  if (isa<FloatType>(type))
    return kinds.Case("add", Kind::addf)
        .Case("mul", Kind::mulf)
        .Case("max", Kind::maximumf)
        .Case("min", Kind::minimumf)
        .Case("maxnum", Kind::maxnumf)
        .Case("minnum", Kind::minnumf)
        .Default(std::nullopt);
  return kinds.Case("add", Kind::addi)
      .Case("mul", Kind::muli)
      .Case("and", Kind::andi)
      .Case("or", Kind::ori)
      .Case("max", Kind::maxs)
      .Case("min", Kind::mins)
      .Case("maxu", Kind::maxu)
      .Case("minu", Kind::minu)
      .Default(std::nullopt);
}

/// Spells out `combiner NAME`, which the parser leaves in the place of the
/// identity, and which was `add` by default.
static LogicalResult expandCombiner(KernelOp op) {
  StringRef name = "add";
  if (ArrayAttr stated = op.getIdentityAttr()) {
    if (stated.size() != 1 || !isa<StringAttr>(stated[0]))
      return success();
    name = cast<StringAttr>(stated[0]);
    op.removeIdentityAttr();
  }
  TypeRange state = op.getStateTypes();
  if (state.size() != 1 || !isElementType(state[0]))
    return success();

  Type type = state[0];
  auto complex = dyn_cast<ComplexType>(type);
  Type real = complex ? complex.getElementType() : type;
  std::optional<Kind> kind = findKind(name, real);
  if (!kind || (complex && kind != Kind::addf && kind != Kind::mulf))
    return op.emitOpError() << "cannot combine " << type << " by " << name;

  Location loc = op.getLoc();
  OpBuilder builder(op.getContext());
  Attribute identity = arith::getIdentityValueAttr(*kind, real, builder, loc);
  if (complex)
    identity = builder.getArrayAttr({identity, builder.getZeroAttr(real)});
  op.setIdentityAttr(builder.getArrayAttr(identity));

  Block *merge =
      builder.createBlock(&op.getMerge(), {}, {type, type}, {loc, loc});
  Value lhs = merge->getArgument(0), rhs = merge->getArgument(1), merged;
  if (!complex)
    merged = arith::getReductionOp(*kind, builder, loc, lhs, rhs);
  else if (kind == Kind::addf)
    merged = complex::AddOp::create(builder, loc, lhs, rhs);
  else
    merged = complex::MulOp::create(builder, loc, lhs, rhs);
  YieldOp::create(builder, loc, merged);
  return success();
}

/// Moves `op` into a new launch, with its links and the kernels that feed it.
static void wrapInLaunch(KernelOp op) {
  OpBuilder builder(op);
  Block *outer = op->getBlock();
  Block *body = LaunchOp::create(builder, op.getLoc()).getBody();
  for (Value operand : op->getOperands()) {
    auto link = operand.getDefiningOp<LinkOp>();
    if (!link || link->getBlock() == body)
      continue;
    if (link->getBlock() == outer) {
      link->moveBefore(body, body->end());
    } else if (auto feeding = dyn_cast<LaunchOp>(link->getParentOp());
               feeding && feeding->getBlock() == outer) {
      body->getOperations().splice(body->begin(),
                                   link->getBlock()->getOperations());
      feeding.erase();
    }
  }
  op->moveBefore(body, body->end());
}

LogicalResult tile::upgrade(Operation *root) {
  SmallVector<KernelOp> bare;
  root->walk([&](KernelOp op) {
    if (op != root && !isa<LaunchOp>(op->getParentOp()) &&
        op->getNumRegions() == 3 && op.getMerge().empty())
      bare.push_back(op);
  });
  for (KernelOp op : bare) {
    op.getContext()
        ->loadDialect<arith::ArithDialect, complex::ComplexDialect>();
    if (failed(expandCombiner(op)))
      return failure();
    wrapInLaunch(op);
  }
  return upgradeSlices(root);
}
