// Copies each launch into a function of its own, whose arguments are what the
// plan knows about: addresses, sizes and the call's scalars.

#include "HostValues.h"
#include "einsum/Dialect/Tile/IR/Tile.h"
#include "einsum/Target/Plan/TranslateToPlan.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace einsum;

namespace {
class Outliner {
public:
  Outliner(tile::LaunchOp launch, const HostValues &values)
      : launch(launch), values(values), b(launch.getContext()),
        function(func::FuncOp::create(b, b.getUnknownLoc(), "launch",
                                      b.getFunctionType({}, {}))) {}

  FailureOr<plan::Step> run() {
    b.setInsertionPointToEnd(function->addEntryBlock());
    SetVector<Value> captured;
    getUsedValuesDefinedAbove(launch.getBodyRegion(), captured);
    for (Value value : captured)
      if (failed(import(value)))
        return failure();
    b.clone(*launch, mapping);
    func::ReturnOp::create(b, b.getUnknownLoc());
    function->setType(
        b.getFunctionType(function->front().getArgumentTypes(), {}));
    function->setAllArgAttrs(facts);
    if (Attribute narrow = launch->getParentOfType<func::FuncOp>()->getAttr(
            tile::narrowAttrName))
      (*function)->setAttr(tile::narrowAttrName, narrow);
    llvm::raw_string_ostream os(step.ir);
    function->print(os, OpPrintingFlags().useLocalScope().assumeVerified());
    return std::move(step);
  }

private:
  /// Makes `value` an argument, or copies the ops that compute it.
  LogicalResult import(Value value) {
    if (mapping.contains(value))
      return success();
    NamedAttrList known;
    if (isa<tile::BufferType>(value.getType())) {
      FailureOr<plan::Address> address = values.getAddress(value);
      if (failed(address))
        return failure();
      step.arguments.push_back(plan::Argument::pointer(*address));
      known.set(tile::alignAttrName,
                b.getI64IntegerAttr(tile::alignmentOf(value)));
    } else if (std::optional<unsigned> scalar = values.findScalar(value)) {
      step.arguments.push_back(plan::Argument::scalar(*scalar));
    } else if (std::optional<plan::Expr> size = values.findInteger(value);
               size && value.getType().isIndex()) {
      step.arguments.push_back(plan::Argument::i64(*size));
      SymbolFacts symbol = tile::factsOf(value).front();
      known.set(tile::typicalAttrName,
                b.getI64IntegerAttr(std::max<int64_t>(symbol.typical, 0)));
      known.set(tile::multipleOfAttrName,
                b.getI64IntegerAttr(symbol.multipleOf));
      // This tells an extent from a stride.
      if (symbol.narrowExtent)
        known.set(tile::parameterAttrName, b.getDictionaryAttr({}));
    } else {
      Operation *op = value.getDefiningOp();
      if (!op)
        return values.getInteger(value);
      for (Value operand : op->getOperands())
        if (failed(import(operand)))
          return failure();
      b.clone(*op, mapping);
      return success();
    }
    mapping.map(value, function->front().addArgument(value.getType(),
                                                     b.getUnknownLoc()));
    facts.push_back(known.getDictionary(b.getContext()));
    return success();
  }

  tile::LaunchOp launch;
  const HostValues &values;
  OpBuilder b;
  OwningOpRef<func::FuncOp> function;
  IRMapping mapping;
  SmallVector<DictionaryAttr> facts;
  plan::Step step;
};
} // namespace

FailureOr<std::vector<plan::Step>>
einsum::translateSteps(func::FuncOp function) {
  HostValues values(function);
  std::vector<plan::Step> steps;
  for (tile::LaunchOp launch : tile::launchesOf(function)) {
    FailureOr<plan::Step> step = Outliner(launch, values).run();
    if (failed(step))
      return failure();
    steps.push_back(std::move(*step));
  }
  return steps;
}
