// Verifies the dialect's attributes on the ops and arguments of other dialects.

#include "einsum/Dialect/Tile/IR/SharedMemory.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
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

static LogicalResult verifySharedLoop(Operation *op, NamedAttribute attribute) {
  // (H1)
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop || !isa<UnitAttr>(attribute.getValue()))
    return op->emitOpError() << "expects " << slicesAttrName
                             << " to be a unit attribute of an scf.for";
  // (H2)
  auto isShared = [](Operation &other) {
    return isa<scf::ForOp>(other) && other.hasAttr(slicesAttrName);
  };
  Operation *parent = op->getParentOp();
  if (!isa<FunctionOpInterface>(parent) &&
      (!isShared(*parent) || llvm::count_if(*op->getBlock(), isShared) != 1))
    return op->emitOpError()
           << "has " << slicesAttrName
           << ", so it must be directly in the function, or the only such "
              "loop directly in another";
  // (H3)
  if (llvm::any_of(op->getOperands(), dependsOnCounter))
    return op->emitOpError() << "has " << slicesAttrName
                             << ", so its bounds and step may depend on no "
                                "loop's counter";
  return success();
}

/// Checks the fields of `tile.parameter`, which TileHostOps.td lists.
static LogicalResult verifyParameter(FunctionOpInterface function,
                                     unsigned number, DictionaryAttr fields) {
  auto refuse = [&] {
    return function.emitOpError() << "expects the " << parameterAttrName
                                  << " of argument " << number << " to ";
  };
  Type type = function.getArgumentTypes()[number];
  bool isBuffer = isa<BufferType>(type), isSymbol = type.isIndex();
  // (H6)
  if (!isBuffer && !isSymbol && !isElementType(type))
    return refuse() << "be on a buffer, a scalar or an index";
  Type element = isBuffer ? cast<BufferType>(type).getElementType() : type;
  auto isSizes = [&](Attribute value) {
    auto map = dyn_cast<AffineMapAttr>(value);
    return map && map.getValue().getNumDims() == 0 &&
           map.getValue().getNumSymbols() ==
               llvm::count_if(function.getArgumentTypes(),
                              llvm::IsaPred<IndexType>);
  };
  // (H7)
  for (NamedAttribute field : fields) {
    Attribute value = field.getValue();
    auto integer = dyn_cast<IntegerAttr>(value);
    auto isFrom = [&](int64_t least, int64_t most = INT64_MAX) {
      return integer && integer.getType().isSignlessInteger(64) &&
             least <= integer.getInt() && integer.getInt() <= most;
    };
    StringRef name = field.getName();
    bool applies = false, isValid = false;
    StringRef expected;
    auto describe = [&](StringRef known, bool on, StringRef kind, bool valid) {
      if (name == known)
        std::tie(applies, expected, isValid) = std::tie(on, kind, valid);
    };
    describe("name", true, "a string", isa<StringAttr>(value));
    describe("argument", !isSymbol, "an i64 place", isFrom(0, INT32_MAX));
    describe("result", isBuffer, "an i64 place", isFrom(0, INT32_MAX));
    describe("unsigned", element.isInteger() && !element.isInteger(1),
             "a unit attribute", isa<UnitAttr>(value));
    describe("align", isBuffer, "an i64 power of two",
             isFrom(1) && llvm::isPowerOf2_64(integer.getInt()));
    for (StringRef sizes : {"shape", "strides"})
      describe(sizes, isBuffer, "a map over the index arguments",
               isSizes(value));
    for (StringRef flag : {"stride", "open"})
      describe(flag, isSymbol, "a unit attribute", isa<UnitAttr>(value));
    for (StringRef bound : {"min", "max"})
      describe(bound, isSymbol, "an i64", isFrom(INT64_MIN));
    describe("multiple_of", isSymbol, "a positive i64", isFrom(1));
    if (!applies)
      return refuse() << "have no field '" << name << "'";
    if (!isValid)
      return refuse() << "have " << expected << " as its '" << name << "'";
  }
  // (H8)
  auto rankOf = [&](StringRef name) {
    auto map = fields.getAs<AffineMapAttr>(name);
    return map ? int64_t{map.getValue().getNumResults()} : -1;
  };
  if (rankOf("shape") != rankOf("strides"))
    return refuse() << "have a stride for each axis of its shape";
  return success();
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == residentAttrName)
    return verifyInteger(op, attribute, 32, 1, maxResidentBlocks);
  if (name == sharedBudgetAttrName)
    return verifyInteger(op, attribute, 32, 0, INT32_MAX);
  if (name == stagesAttrName)
    return verifyInteger(op, attribute, 32, 1, maxStages);
  if (name == pairedAxisAttrName)
    return verifyPairedAxis(op, attribute);
  if (name == slicesAttrName)
    return verifySharedLoop(op, attribute);
  // (H4)
  if (name == sliceCountAttrName)
    return verifyInteger(op, attribute, 64, 1, INT64_MAX);
  if (name == memoryLimitAttrName)
    return verifyInteger(op, attribute, 64, 0, INT64_MAX);
  // (H5)
  if (name == partialOnlyAttrName || name == overlapsAttrName ||
      name == inTeamAttrName || name == joinsAttrName ||
      name == besideAttrName || name == slicedForTargetAttrName ||
      name == narrowAttrName || name == inLoopAttrName)
    return verifyKind<UnitAttr>(op, attribute, "a unit attribute");
  if (name == additiveAttrName)
    return verifyAdditive(op, attribute.getValue());
  if (name == kernelNameAttrName || name == scheduleAttrName)
    return verifyKind<StringAttr>(op, attribute, "a string");
  if (name == unsplitAttrName)
    return verifyKind<ScheduleAttr>(op, attribute, "a schedule");
  return success();
}

LogicalResult TileDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned number,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  if (name == parameterAttrName) {
    if (failed(verifyKind<DictionaryAttr>(op, attribute, "a dictionary")))
      return failure();
    return verifyParameter(cast<FunctionOpInterface>(op), number,
                           cast<DictionaryAttr>(attribute.getValue()));
  }
  if (name == alignAttrName || name == multipleOfAttrName)
    return verifyInteger(op, attribute, 64, 1, INT64_MAX);
  if (name == typicalAttrName)
    return verifyInteger(op, attribute, 64, 0, INT64_MAX);
  return success();
}
