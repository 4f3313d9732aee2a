// Verifies the dialect's attributes on the ops and arguments of other dialects.

#include "einsum/Dialect/Tile/IR/Tile.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

/// Checks for a signless integer of `width` bits.
static LogicalResult verifyInteger(Operation *op, NamedAttribute attribute,
                                   unsigned width, int64_t least,
                                   int64_t most) {
  auto integer = dyn_cast<IntegerAttr>(attribute.getValue());
  if (integer && integer.getType().isSignlessInteger(width) &&
      least <= integer.getInt() && integer.getInt() <= most)
    return success();
  InFlightDiagnostic error = op->emitOpError();
  error << "expects " << attribute.getName().getValue() << " to be an i"
        << width;
  if (most == INT64_MAX)
    return error << " of at least " << least;
  return error << " from " << least << " to " << most;
}

template <typename Kind>
static LogicalResult verifyKind(Operation *op, NamedAttribute attribute,
                                StringRef kind) {
  if (isa<Kind>(attribute.getValue()))
    return success();
  return op->emitOpError() << "expects " << attribute.getName().getValue()
                           << " to be " << kind;
}

static LogicalResult verifyPairedAxis(Operation *loop,
                                      NamedAttribute attribute) {
  int64_t axes = maxAxes;
  loop->walk([&](CopyOp copy) {
    axes = std::min<int64_t>(axes, std::ssize(copy.getTiles()));
  });
  return verifyInteger(loop, attribute, 32, 0, axes - 1);
}

static LogicalResult verifyAdditive(Operation *op, Attribute value) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  auto numbers = dyn_cast<DenseI64ArrayAttr>(value);
  if (function && numbers &&
      llvm::all_of(numbers.asArrayRef(), [&](int64_t number) {
        return 0 <= number && number < function.getNumArguments() &&
               isElementType(function.getArgumentTypes()[number]);
      }))
    return success();
  return op->emitOpError() << "expects " << additiveAttrName
                           << " to list scalar arguments";
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == residentAttrName)
    return verifyInteger(op, attribute, 32, 1, maxResidentBlocks);
  if (name == stagesAttrName)
    return verifyInteger(op, attribute, 32, 1, maxStages);
  if (name == pairedAxisAttrName)
    return verifyPairedAxis(op, attribute);
  if (name == slicesAttrName)
    return verifyInteger(op, attribute, 64, 1, INT64_MAX);
  if (name == additiveAttrName)
    return verifyAdditive(op, attribute.getValue());
  if (name == kernelNameAttrName || name == scheduleAttrName)
    return verifyKind<StringAttr>(op, attribute, "a string");
  if (name == unsplitAttrName)
    return verifyKind<ScheduleAttr>(op, attribute, "a schedule");
  return success();
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == parameterAttrName)
    return verifyKind<DictionaryAttr>(op, attribute, "a dictionary");
  if (name == alignAttrName || name == multipleOfAttrName)
    return verifyInteger(op, attribute, 64, 1, INT64_MAX);
  if (name == typicalAttrName)
    return verifyInteger(op, attribute, 64, 0, INT64_MAX);
  return success();
}
