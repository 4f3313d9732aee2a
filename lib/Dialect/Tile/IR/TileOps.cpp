#include "Verifiers.h"

using namespace mlir;
using namespace einsum;
using namespace einsum::tile;

/// Old files have `combiner NAME` instead, which `upgrade` spells out.
static OptionalParseResult parseIdentity(OpAsmParser &parser,
                                         ArrayAttr &identity) {
  if (succeeded(parser.parseOptionalKeyword("identity")))
    return parser.parseAttribute(identity);
  if (failed(parser.parseOptionalKeyword("combiner")))
    return std::nullopt;
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  identity = parser.getBuilder().getStrArrayAttr(name);
  return success();
}

static void printIdentity(OpAsmPrinter &printer, Operation *,
                          ArrayAttr identity) {
  printer << "identity " << identity;
}

static ParseResult parsePrecision(OpAsmParser &parser, IntegerAttr &number) {
  SMLoc place = parser.getCurrentLocation();
  std::string name;
  if (parser.parseKeywordOrString(&name))
    return failure();
  std::optional<Precision> precision = symbolizePrecision(name);
  if (!precision)
    return parser.emitError(place) << "unknown precision '" << name << "'";
  number = parser.getBuilder().getI32IntegerAttr(static_cast<int>(*precision));
  return success();
}

static void printPrecision(OpAsmPrinter &printer, Operation *,
                           IntegerAttr number) {
  printer.printKeywordOrString(
      stringifyPrecision(static_cast<Precision>(number.getInt())));
}

#define GET_OP_CLASSES
#include "einsum/Dialect/Tile/IR/TileOps.cpp.inc"

LogicalResult tile::verifySizes(Operation *op, StringRef what, AffineMap map,
                                ValueRange symbols, size_t count) {
  if (map.getNumDims() != 0 || map.getNumSymbols() != symbols.size())
    return op->emitOpError() << "expects " << what << " over no dimensions and "
                             << symbols.size() << " symbols";
  if (map.getNumResults() != count)
    return op->emitOpError() << "expects " << count << " " << what
                             << ", but has " << map.getNumResults();
  if (!llvm::all_of(map.getResults(),
                    [](AffineExpr expr) { return toSize(expr).has_value(); }))
    return op->emitOpError()
           << "expects " << what << " made of sums and products";
  return success();
}

LogicalResult tile::verifyRange(Operation *op, StringRef what, int64_t value,
                                int64_t least, int64_t most) {
  if (value < least || value > most)
    return op->emitOpError()
           << "expects " << what << " from " << least << " to " << most;
  return success();
}

Type tile::elementTypeOf(Value value) {
  return llvm::TypeSwitch<Type, Type>(value.getType())
      .Case<BufferType, ViewType, SharedType, RegistersType>(
          [](auto type) { return type.getElementType(); });
}

SmallVector<Type> tile::elementTypesOf(ValueRange values) {
  return llvm::map_to_vector(values, elementTypeOf);
}

YieldOp tile::yieldOf(Region &region) {
  return region.empty() || region.front().empty()
             ? nullptr
             : dyn_cast<YieldOp>(region.front().back());
}

LogicalResult tile::verifyScalarRegion(Operation *op, StringRef name,
                                       Region &region, TypeRange arguments,
                                       TypeRange results) {
  if (!llvm::equal(region.getArgumentTypes(), arguments))
    return op->emitOpError()
           << "expects its " << name << " to take (" << arguments << ")";
  YieldOp yield = yieldOf(region);
  if (!yield || !llvm::equal(yield.getOperandTypes(), results))
    return op->emitOpError()
           << "expects its " << name << " to yield (" << results << ")";
  return success();
}
