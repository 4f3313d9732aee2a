#include "Additivity.h"
#include "BuildKernels.h"
#include "ChainKernels.h"
#include "LogSumExp.h"
#include "Slices.h"
#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Transforms/HostFunction.h"
#include "einsum/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace einsum {
#define GEN_PASS_DEF_FORMKERNELSPASS
#include "einsum/Transforms/Passes.h.inc"
} // namespace einsum

using namespace mlir;
using namespace einsum;

static LogicalResult checkSignature(func::FuncOp function) {
  auto check = [&](Type type, const Twine &what,
                   bool mayBeScalar) -> LogicalResult {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!isSupportedElementType(
            tensor && !tensor.getEncoding() ? tensor.getElementType() : type))
      return emitError(function.getLoc())
             << what << " has the type " << type
             << ", which is not supported: use a ranked tensor of f16, bf16, "
                "f32, f64, complex<f32>, complex<f64>, i1 or 8- to 64-bit "
                "integers";
    if (!tensor && !mayBeScalar)
      return emitError(function.getLoc())
             << what << " is the scalar " << type
             << ", but results stay on the GPU: return a tensor of rank 0";
    if (llvm::Error error = tensor ? checkShape(tensor.getShape(), what)
                                   : llvm::Error::success())
      return emitError(function.getLoc(), llvm::toString(std::move(error)));
    return success();
  };
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
    if (failed(check(type, "argument " + Twine(number), true)))
      return failure();
  for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
    if (failed(check(type, "result " + Twine(number), false)))
      return failure();
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return emitError(function.getLoc(),
                     "a function with several blocks is not supported");
  return success();
}

static void decomposeSoftmax(func::FuncOp function) {
  for (auto op : llvm::to_vector(function.getOps<linalg::SoftmaxOp>())) {
    OpBuilder b(op);
    if (!op.hasPureTensorSemantics())
      continue;
    if (auto parts = op.decomposeOperation(b); succeeded(parts)) {
      op->replaceAllUsesWith(*parts);
      op.erase();
    }
  }
}

static void describeSlices(func::FuncOp function, const TensorGraph &graph,
                           const HostArguments &host) {
  Builder b(function);
  if (auto zeros = findAdditiveCondition(graph, host))
    function->setAttr(tile::additiveAttrName, b.getDenseI64ArrayAttr(*zeros));
  else
    emitRemark(function.getLoc(), "calls cannot share the slices: not every "
                                  "result is linear in their sum");
}

namespace {
/// Declares the host function. It takes the arguments as written, then the
/// results that need a buffer, then the run-time extents, then the strides.
class SignatureBuilder {
public:
  SignatureBuilder(func::FuncOp source, const ExtentAnalysis &extents)
      : source(source), extents(extents), b(source.getContext()) {}

  OwningOpRef<func::FuncOp> build(HostArguments &host) {
    for (const ExtentSymbol &symbol : extents.getSymbols())
      addExtent(symbol);
    for (BlockArgument argument : source.getArguments()) {
      unsigned number = argument.getArgNumber();
      addValue(argument, Port::argument(source, number),
               {.name = getArgumentName(number), .argument = number});
    }
    SmallVector<size_t> resultEntries;
    for (OpOperand &result : source.front().back().getOpOperands())
      resultEntries.push_back(addResult(result));

    OwningOpRef<func::FuncOp> function = createFunction();
    SmallVector<Storage> storage;
    for (auto [entry, argument] : llvm::zip(values, function->getArguments()))
      storage.push_back({argument, entry.strides});
    host.arguments.assign(storage.begin(),
                          storage.begin() + source.getNumArguments());
    for (size_t entry : resultEntries)
      host.results.push_back(storage[entry]);
    host.symbols = getSymbols(*function);
    return function;
  }

private:
  struct Entry {
    Type type;
    Parameter parameter;
    NamedAttrList facts;
    SmallVector<AffineExpr> shape, strides;
  };

  std::string getArgumentName(unsigned number) const {
    StringRef name = Port::argument(source, number).getName();
    return name.empty() ? "arg" + std::to_string(number) : name.str();
  }

  AffineExpr addSymbol(Parameter parameter, int64_t typicalValue) {
    Entry &entry = symbols.emplace_back(b.getIndexType(), std::move(parameter));
    entry.facts.set(tile::typicalAttrName, b.getI64IntegerAttr(typicalValue));
    if (entry.parameter.multipleOf != 1)
      entry.facts.set(tile::multipleOfAttrName,
                      b.getI64IntegerAttr(entry.parameter.multipleOf));
    typical.push_back(typicalValue);
    return b.getAffineSymbolExpr(symbols.size() - 1);
  }

  void addExtent(const ExtentSymbol &symbol) {
    Parameter parameter{.name = getArgumentName(symbol.argument) + "_extent" +
                                std::to_string(symbol.axis),
                        .multipleOf = symbol.multipleOf};
    if (symbol.min > 0)
      parameter.min = symbol.min;
    if (symbol.max < kMaxElements)
      parameter.max = symbol.max;
    addSymbol(std::move(parameter), symbol.typical);
  }

  /// A run-time stride is typically that of a dense tensor: a column-major one
  /// if the first stride is 1, and otherwise a row-major one.
  int64_t getTypicalStride(ArrayRef<AffineExpr> shape,
                           ArrayRef<int64_t> strides, size_t axis) const {
    ArrayRef<AffineExpr> faster = strides.front() == 1
                                      ? shape.take_front(axis)
                                      : shape.drop_front(axis + 1);
    return static_cast<int64_t>(std::clamp(estimateProduct(faster, typical),
                                           1.0,
                                           static_cast<double>(kMaxElements)));
  }

  void addValue(Value value, const Port &port, Parameter parameter) {
    Type element = getSignlessType(getElementTypeOrSelf(value.getType()));
    parameter.isUnsigned = port.getUserElementType().isUnsignedInteger();
    Entry &entry = values.emplace_back(element, std::move(parameter));
    if (!isa<TensorType>(value.getType()))
      return;
    entry.type = tile::BufferType::get(b.getContext(), element);
    entry.parameter.alignment = port.getAlignment();
    entry.facts.set(tile::alignAttrName,
                    b.getI64IntegerAttr(port.getAlignment()));
    entry.shape = getShape(extents, value);
    std::optional<ArrayRef<int64_t>> strides = port.getStrides();
    if (!strides) {
      entry.strides = getDenseStrides(entry.shape, b.getContext());
      return;
    }
    for (auto [axis, stride] : llvm::enumerate(*strides))
      entry.strides.push_back(
          ShapedType::isStatic(stride)
              ? b.getAffineConstantExpr(stride)
              : addSymbol({.name = entry.parameter.name + "_stride" +
                                   std::to_string(axis),
                           .isStride = true},
                          getTypicalStride(entry.shape, *strides, axis)));
  }

  /// Returns the place of its buffer in `values`.
  size_t addResult(OpOperand &result) {
    unsigned number = result.getOperandNumber();
    Port port = Port::result(source, number);
    if (std::optional<unsigned> into = port.getInto()) {
      values[*into].parameter.result = number;
      return *into;
    }
    std::string name = port.getName().str();
    if (name.empty())
      name = source.getNumResults() == 1 ? "result"
                                         : "result" + std::to_string(number);
    addValue(result.get(), port, {.name = std::move(name), .result = number});
    return values.size() - 1;
  }

  func::FuncOp createFunction() {
    SmallVector<Type> types;
    SmallVector<DictionaryAttr> attributes;
    for (Entry &entry : llvm::concat<Entry>(values, symbols)) {
      if (isa<tile::BufferType>(entry.type)) {
        entry.parameter.shape =
            AffineMap::get(0, symbols.size(), entry.shape, b.getContext());
        entry.parameter.strides =
            AffineMap::get(0, symbols.size(), entry.strides, b.getContext());
      }
      entry.facts.push_back(entry.parameter.toAttribute(b));
      types.push_back(entry.type);
      attributes.push_back(entry.facts.getDictionary(b.getContext()));
    }
    auto function =
        func::FuncOp::create(source.getLoc(), source.getName(),
                             b.getFunctionType(types, {}), {}, attributes);
    function.addEntryBlock();
    return function;
  }

  func::FuncOp source;
  const ExtentAnalysis &extents;
  Builder b;
  std::vector<Entry> values;
  std::vector<Entry> symbols;
  SmallVector<int64_t> typical;
};

struct FormKernels : einsum::impl::FormKernelsPassBase<FormKernels> {
  using FormKernelsPassBase::FormKernelsPassBase;

  /// Whether all the scratch buffers of `graph` take at most `bytes`, once its
  /// kernels are chained. It leaves `function` empty again.
  bool fitsInChains(func::FuncOp function, const HostArguments &host,
                    TensorGraph graph, double bytes) {
    if (!machine)
      return false;
    SmallVector<int64_t> typical = getTypicalValues(host.symbols);
    Block &body = function.front();
    buildKernels(function, host, assignKernels(graph, typical, {fuse, false}));
    chainKernels(function, {*machine,
                            memoryLimit < 0 ? kDefaultBudget
                                            : static_cast<double>(memoryLimit),
                            /*remarks=*/false});
    for (tile::ScratchOp scratch : body.getOps<tile::ScratchOp>())
      bytes -= estimate(scratch.getElements().getResult(0), typical) *
               static_cast<double>(getBufferElementBytes(scratch));
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
      op.erase();
    return bytes >= 0;
  }

  LogicalResult addHostFunction(func::FuncOp source) {
    if (failed(checkSignature(source)))
      return failure();
    decomposeSoftmax(source);
    expandLogSumExp(source);
    FailureOr<ExtentAnalysis> extents = ExtentAnalysis::run(source);
    if (failed(extents))
      return failure();
    HostArguments host;
    OwningOpRef<func::FuncOp> function =
        SignatureBuilder(source, *extents).build(host);
    TensorGraph graph;
    if (failed(readTensorGraph(source, *extents, host, graph)))
      return failure();
    sliceToFit(graph, host,
               memoryLimit < 0 ? std::nullopt
                               : std::optional<int64_t>(memoryLimit),
               fuse, [&](TensorGraph whole, double bytes) {
                 return fitsInChains(*function, host, std::move(whole), bytes);
               });
    if (graph.slices != 1)
      (*function)->setAttr(tile::slicesAttrName,
                           Builder(source).getI64IntegerAttr(graph.slices));
    buildKernels(*function, host,
                 assignKernels(graph, getTypicalValues(host.symbols), {fuse}));
    if (graph.slices != 1)
      describeSlices(*function, graph, host);
    OpBuilder(source).insert(function.release());
    return success();
  }

  void runOnOperation() override {
    if (!chainTarget.empty() &&
        !(machine = tile::findMachine(getOperation(), chainTarget)))
      return signalPassFailure();
    SmallVector<Operation *> sources =
        llvm::to_vector(llvm::make_pointer_range(*getOperation().getBody()));
    for (Operation *op : sources) {
      auto function = dyn_cast<func::FuncOp>(op);
      if (!function) {
        emitError(op->getLoc())
            << "'" << op->getName() << "' is not supported outside a function";
        return signalPassFailure();
      }
      if (function.isPublic() && failed(addHostFunction(function)))
        return signalPassFailure();
    }
    for (Operation *op : sources)
      op->erase();
  }

  std::optional<Machine> machine;
};
} // namespace
