// Interprets a function as its author wrote it, one op at a time.

#include "Expected.h"
#include "einsum/Check/Evaluator.h"
#include "einsum/Check/Roundoff.h"
#include "einsum/Registration/Dialects.h"
#include "einsum/Registration/Source.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

namespace einsum::run {
namespace {

using mlir::Value;
using plan::ScalarOp;

/// The most elements of one value, and the most work in one op.
constexpr double maxElements = 1 << 24, maxPoints = 1 << 27, maxCost = 1e10;

ElementType typeOf(Value value) {
  mlir::Type type = mlir::getElementTypeOrSelf(value);
  using enum ElementType;
  if (auto complex = llvm::dyn_cast<mlir::ComplexType>(type))
    return complex.getElementType().isF32() ? C64 : C128;
  if (auto integer = llvm::dyn_cast<mlir::IntegerType>(type))
    for (ElementType candidate : {Bool, I8, I16, I32, I64, U8, U16, U32, U64})
      if (precisionOf(candidate) == static_cast<int>(integer.getWidth()) &&
          (candidate == Bool || isUnsigned(candidate) == integer.isUnsigned()))
        return candidate;
  if (type.isF16() || type.isBF16())
    return type.isF16() ? F16 : BF16;
  if (type.isF32() || type.isF64())
    return type.isF32() ? F32 : F64;
  return I64;
}

std::string nameOf(mlir::Operation *op) {
  std::string name = op->getName().getStringRef().str();
  if (auto compare = llvm::dyn_cast<mlir::arith::CmpFOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = llvm::dyn_cast<mlir::arith::CmpIOp>(op))
    return name + "." + stringifyEnum(compare.getPredicate()).str();
  return name;
}

Number numberOf(mlir::Attribute attribute, ElementType type) {
  if (auto real = llvm::dyn_cast<mlir::FloatAttr>(attribute))
    return {real.getValueAsDouble()};
  if (auto integer = llvm::dyn_cast<mlir::IntegerAttr>(attribute))
    return {.integer = wrapTo(integer.getValue().getZExtValue(), type)};
  auto parts = llvm::cast<mlir::ArrayAttr>(attribute);
  return {{numberOf(parts[0], type).value.real(),
           numberOf(parts[1], type).value.real()}};
}

plan::Step::Precision precisionIn(mlir::Operation *op, llvm::StringRef name) {
  auto text = op->getAttrOfType<mlir::StringAttr>(name);
  using enum plan::Step::Precision;
  if (!text || text == "ieee")
    return IEEE;
  return text == "tf32" ? TF32 : TF32x3;
}

Status cannot(mlir::Operation *op, const std::string &cause) {
  return refuse("the reference cannot follow " + nameOf(op) + ": " + cause);
}

Field fieldOf(Shape shape, std::vector<Number> numbers) {
  auto shared = std::make_shared<std::vector<Number>>(std::move(numbers));
  return {View::rowMajor(std::move(shape)),
          [shared](int64_t offset) { return (*shared)[offset]; }};
}

Field splat(Shape shape, const Number &number) {
  return {{shape, Shape(shape.size())}, [number](int64_t) { return number; }};
}

/// A scalar stands for itself at every index.
Number elementOf(const Field &field, const Shape &index) {
  return field.at(field.view.offsetOf(index));
}

/// An op's region, or its one scalar operation, as a scalar program.
struct Body {
  plan::ScalarProgram program;
  llvm::DenseMap<Value, unsigned> places;
  std::vector<Number> captured;
};

class Interpreter {
public:
  Interpreter(Effort effort, double truncatedTerms)
      : effort(effort), truncatedTerms(truncatedTerms) {}

  void define(Value value, Field field) { fields[value] = std::move(field); }

  /// Runs `function`, whose arguments are defined, and gives what it returns.
  Result<mlir::ValueRange> run(mlir::func::FuncOp function) {
    for (mlir::Operation &op : function.front().without_terminator())
      EINSUM_TRY(execute(&op));
    return mlir::ValueRange(function.front().getTerminator()->getOperands());
  }

  ExpectedResult expect(Value value) {
    const Field &field = fields[value];
    if (auto found = samples.find(value); found != samples.end())
      return {field.view.shape, found->second};
    Sample sample = Sample::whole(field.view.shape);
    field.view.forEach(
        [&](int64_t i) { sample.values.push_back(field.at(i)); });
    return {field.view.shape, std::move(sample)};
  }

private:
  Field operand(mlir::Operation *op, unsigned number) {
    return fields[op->getOperand(number)];
  }

  Field converted(Value value, ElementType to) {
    Field field = fields[value];
    field.at = [at = field.at, from = typeOf(value), to](int64_t offset) {
      return convertInexact(at(offset), from, to);
    };
    return field;
  }

  Shape integers(llvm::ArrayRef<mlir::OpFoldResult> sizes) {
    Shape values;
    for (mlir::OpFoldResult size : sizes) {
      std::optional<int64_t> constant = mlir::getConstantIntValue(size);
      values.push_back(
          constant ? *constant : fields[llvm::cast<Value>(size)].at(0).integer);
    }
    return values;
  }

  Status tabulate(mlir::Operation *op, const Shape &shape,
                  llvm::function_ref<Number(const Shape &)> element) {
    if (elementCount(shape) > maxElements)
      return cannot(op, "its result is too large");
    std::vector<Number> numbers(static_cast<size_t>(elementCount(shape)));
    Shape index(shape.size());
    for (Number &number : numbers) {
      number = element(index);
      nextIndex(index, shape);
    }
    define(op->getResult(0), fieldOf(shape, std::move(numbers)));
    return {};
  }

  Status execute(mlir::Operation *op) {
    std::string name = nameOf(op);
    if (auto linalg = llvm::dyn_cast<mlir::linalg::LinalgOp>(op))
      return executeLinalg(linalg);
    if (auto call = llvm::dyn_cast<mlir::func::CallOp>(op))
      return executeCall(call);
    if (op->getNumResults() != 1)
      return cannot(op, "it is unknown");
    if (name == "einsum.contract")
      return executeContract(op);
    if (name == "einsum.scale")
      return executeScale(op);
    if (name == "einsum.cast") {
      define(op->getResult(0),
             converted(op->getOperand(0), typeOf(op->getResult(0))));
      return {};
    }
    if (op->hasTrait<mlir::OpTrait::ConstantLike>())
      return executeConstant(op);
    if (name.starts_with("tensor."))
      return executeTensorOp(op);
    return executeElementwise(op);
  }

  Status executeCall(mlir::func::CallOp call) {
    auto callee = llvm::cast<mlir::func::FuncOp>(call.resolveCallable());
    for (auto [formal, actual] :
         llvm::zip(callee.getArguments(), call.getOperands()))
      define(formal, fields[actual]);
    Result<mlir::ValueRange> returned = run(callee);
    EINSUM_TRY(returned.status());
    for (auto [result, value] : llvm::zip(call.getResults(), *returned))
      define(result, fields[value]);
    return {};
  }

  Status executeConstant(mlir::Operation *op) {
    Value result = op->getResult(0);
    mlir::Attribute value = op->getAttr("value");
    auto dense = llvm::dyn_cast<mlir::DenseElementsAttr>(value);
    if (!dense && llvm::isa<mlir::ShapedType>(result.getType()))
      return cannot(op, "its elements are not in the file");
    if (!dense) {
      define(result, splat({}, numberOf(value, typeOf(result))));
      return {};
    }
    auto element = dense.value_begin<mlir::Attribute>();
    Shape shape = dense.getType().getShape().vec();
    if (!dense.isSplat())
      return tabulate(op, shape, [&](const Shape &) {
        return numberOf(*element++, typeOf(result));
      });
    define(result, splat(shape, numberOf(*element, typeOf(result))));
    return {};
  }

  Status executeElementwise(mlir::Operation *op) {
    if (op->getNumOperands() == 0)
      return cannot(op, "it is unknown");
    Result<Operation> operation =
        Operation::find(nameOf(op), op->getNumOperands(),
                        typeOf(op->getOperand(0)), typeOf(op->getResult(0)));
    EINSUM_TRY(operation.status());
    unsigned last = op->getNumOperands() - 1;
    Field a = operand(op, 0), b = operand(op, std::min(1U, last)),
          c = operand(op, last);
    return tabulate(op, c.view.shape, [&](const Shape &index) {
      return (*operation)(elementOf(a, index), elementOf(b, index),
                          elementOf(c, index));
    });
  }

  Status executeScale(mlir::Operation *op) {
    std::vector<ElementType> types;
    for (Value value : op->getOperands())
      types.push_back(typeOf(value));
    ElementType type = promote(types);
    if (!isIntegral(type))
      type = promote({type, ElementType::F32});
    std::vector<Field> parts;
    for (Value value : op->getOperands())
      parts.push_back(converted(value, type));
    parts.resize(4, splat({}, {}));
    return tabulate(op, parts[1].view.shape, [&](const Shape &index) {
      return convertInexact(
          scaleAndAdd(parts[0].at(0), elementOf(parts[1], index),
                      parts[2].at(0), elementOf(parts[3], index), type),
          type, typeOf(op->getResult(0)));
    });
  }

  Status executeContract(mlir::Operation *op) {
    Value result = op->getResult(0);
    Contraction contraction = {.resultType = typeOf(result),
                               .precision = precisionIn(op, "precision"),
                               .truncatedTerms = truncatedTerms};
    std::vector<Shape> shapes;
    for (Value input : op->getOperands()) {
      contraction.operands.push_back(converted(input, typeOf(result)));
      shapes.push_back(fields[input].view.shape);
    }
    if (auto list = op->getAttrOfType<mlir::ArrayAttr>("conjugate"))
      for (const llvm::APInt &index :
           list.getAsValueRange<mlir::IntegerAttr>()) {
        Field &field = contraction.operands[index.getZExtValue()];
        field = conjugated(field);
      }
    Result<Indexing> indexing = Indexing::parse(
        op->getAttrOfType<mlir::StringAttr>("subscripts").strref(), shapes);
    EINSUM_TRY(indexing.status());
    contraction.indexing = *indexing;
    Shape shape = indexing->outputShape();

    // Only a result that nothing else reads can be known in part.
    bool isFinal =
        op->getParentOfType<mlir::func::FuncOp>().isPublic() &&
        llvm::all_of(op->getUsers(), llvm::IsaPred<mlir::func::ReturnOp>) &&
        mlir::SymbolTable::symbolKnownUseEmpty(
            op->getParentOp(), op->getParentOp()->getParentOp());
    if (!isFinal && (referenceCost(*indexing) > maxCost ||
                     elementCount(shape) > maxElements))
      return cannot(op, "it is too large");
    Sample sample =
        contract(contraction, isFinal ? effort.budget : INFINITY, effort.seed);
    for (Number &number : sample.values)
      if (number.error > 0)
        number = allowRounding(number, typeOf(result));
    if (isFinal)
      samples[result] = std::exchange(sample, {});
    define(result, fieldOf(shape, std::move(sample.values)));
    return {};
  }

  Status executeTensorOp(mlir::Operation *op) {
    namespace tensor = mlir::tensor;
    Value result = op->getResult(0);
    if (auto empty = llvm::dyn_cast<tensor::EmptyOp>(op)) {
      define(result,
             splat(integers(empty.getMixedSizes()), {.error = INFINITY}));
      return {};
    }
    Field source = operand(op, 0);
    Shape shape = source.view.shape, rest;
    for (Value value : op->getOperands().drop_front())
      rest.push_back(fields[value].at(0).integer);
    if (llvm::isa<tensor::DimOp>(op)) {
      define(result, splat({}, {.integer = shape[rest[0]]}));
    } else if (llvm::isa<tensor::CastOp>(op)) {
      define(result, source);
    } else if (llvm::isa<tensor::ExtractOp>(op)) {
      define(result, splat({}, elementOf(source, rest)));
    } else if (llvm::isa<tensor::SplatOp>(op)) {
      shape = llvm::cast<mlir::ShapedType>(result.getType()).getShape().vec();
      auto next = rest.begin();
      for (int64_t &extent : shape)
        extent = mlir::ShapedType::isDynamic(extent) ? *next++ : extent;
      define(result, splat(shape, source.at(0)));
    } else if (auto slice = llvm::dyn_cast<tensor::ExtractSliceOp>(op)) {
      define(result, sliceOf(source, slice));
    } else if (auto expand = llvm::dyn_cast<tensor::ExpandShapeOp>(op)) {
      return reshape(op, integers(expand.getMixedOutputShape()));
    } else if (auto collapse = llvm::dyn_cast<tensor::CollapseShapeOp>(op)) {
      Shape merged;
      for (const auto &group : collapse.getReassociationIndices()) {
        merged.push_back(1);
        for (int64_t axis : group)
          merged.back() *= shape[axis];
      }
      return reshape(op, merged);
    } else {
      return cannot(op, "it is unknown");
    }
    return {};
  }

  Field sliceOf(const Field &source, mlir::tensor::ExtractSliceOp slice) {
    Shape sizes = integers(slice.getMixedSizes());
    Shape steps = integers(slice.getMixedStrides());
    View view;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (slice.getDroppedDims()[axis])
        continue;
      view.shape.push_back(sizes[axis]);
      view.strides.push_back(source.view.strides[axis] * steps[axis]);
    }
    int64_t start = source.view.offsetOf(integers(slice.getMixedOffsets()));
    return {view, [at = source.at, start](int64_t i) { return at(start + i); }};
  }

  Status reshape(mlir::Operation *op, const Shape &shape) {
    Field source = operand(op, 0);
    Shape index(source.view.shape.size());
    return tabulate(op, shape, [&](const Shape &) {
      Number number = elementOf(source, index);
      nextIndex(index, source.view.shape);
      return number;
    });
  }

  unsigned placeOf(Value value, Body &body) {
    if (auto found = body.places.find(value); found != body.places.end())
      return found->second;
    body.captured.push_back(fields[value].at(0));
    return body.places[value] = body.program.add(
               {.kind = ScalarOp::Kind::Scalar,
                .type = typeOf(value),
                .index = static_cast<unsigned>(body.captured.size() - 1)});
  }

  Result<Body> translate(mlir::Block &block) {
    using Kind = ScalarOp::Kind;
    Body body;
    for (mlir::BlockArgument argument : block.getArguments())
      body.places[argument] = body.program.add(
          {Kind::Load, typeOf(argument), argument.getArgNumber()});
    for (mlir::Operation &op : block.without_terminator()) {
      if (op.getNumResults() != 1 || op.getNumRegions() > 0)
        return cannot(&op, "it is unknown");
      if (op.hasTrait<mlir::OpTrait::ConstantLike>()) {
        EINSUM_TRY(executeConstant(&op));
        continue;
      }
      ScalarOp scalar = {.kind = Kind::Apply,
                         .type = typeOf(op.getResult(0)),
                         .name = nameOf(&op)};
      if (auto index = llvm::dyn_cast<mlir::linalg::IndexOp>(op)) {
        scalar.kind = Kind::LoopIndex;
        scalar.index = index.getDim();
      }
      for (Value value : op.getOperands())
        scalar.operands.push_back(placeOf(value, body));
      body.places[op.getResult(0)] = body.program.add(scalar);
    }
    for (Value value : block.getTerminator()->getOperands())
      body.program.results.push_back(placeOf(value, body));
    return body;
  }

  /// An operand of a linalg op, over its loops. Its maps must be linear.
  static std::pair<View, int64_t>
  overLoops(const View &view, mlir::AffineMap map, const Shape &extents) {
    Shape position(extents.size());
    int64_t start = view.offsetOf(map.compose(position));
    View result = {extents, {}};
    for (int64_t &step : position) {
      step = 1;
      result.strides.push_back(view.offsetOf(map.compose(position)) - start);
      step = 0;
    }
    return {result, start};
  }

  Status executeLinalg(mlir::linalg::LinalgOp op) {
    Result<Body> body = translate(*op.getBlock());
    EINSUM_TRY(body.status());
    Result<Evaluator> evaluator = Evaluator::create(body->program, {});
    EINSUM_TRY(evaluator.status());

    Shape extents(op.getNumLoops(), 1);
    for (mlir::OpOperand &use : op->getOpOperands())
      for (auto [expr, extent] :
           llvm::zip(op.getMatchingIndexingMap(&use).getResults(),
                     fields[use.get()].view.shape))
        if (auto loop = llvm::dyn_cast<mlir::AffineDimExpr>(expr))
          extents[loop.getPosition()] = extent;
    if (elementCount(extents) > maxPoints)
      return cannot(op, "it is too large");

    std::vector<Field> operands;
    std::vector<Output> outputs;
    for (mlir::OpOperand &use : op->getOpOperands()) {
      Field field = fields[use.get()];
      if (op.isDpsInit(&use)) {
        if (elementCount(field.view.shape) > maxElements)
          return cannot(op, "its result is too large");
        outputs.push_back(startOutput(op, use, *body));
        field.view = View::rowMajor(field.view.shape);
      }
      auto [view, start] =
          overLoops(field.view, op.getMatchingIndexingMap(&use), extents);
      operands.push_back(
          {view, [at = field.at, start](int64_t i) { return at(start + i); }});
      if (op.isDpsInit(&use))
        outputs.back().start = start;
    }

    size_t inputs = operands.size() - outputs.size();
    std::vector<Number> loads(operands.size());
    Shape position(extents.size());
    for (bool more = elementCount(extents) > 0; more;
         more = nextIndex(position, extents)) {
      auto placeIn = [&](size_t i) {
        return outputs[i].start + operands[inputs + i].view.offsetOf(position);
      };
      for (size_t i = 0; i < operands.size(); ++i)
        loads[i] = i < inputs ? elementOf(operands[i], position)
                              : outputs[i - inputs].values[placeIn(i - inputs)];
      evaluator->run({loads, body->captured, position, {}});
      for (size_t i = 0; i < outputs.size(); ++i)
        outputs[i].update(placeIn(i), (*evaluator)[outputs[i].place]);
    }
    for (auto [result, init, output] :
         llvm::zip(op->getResults(), op.getDpsInits(), outputs))
      define(result,
             fieldOf(fields[init].view.shape, output.finish(typeOf(result))));
    return {};
  }

  /// A result of a linalg op while it is computed.
  struct Output {
    std::vector<Number> values;
    /// One for each element of a sum, whose order is the compiler's to choose.
    std::vector<Reduction> sums;
    /// The place in the program of the new value, or of the sum's term.
    unsigned place = 0;
    int64_t start = 0;
    double termError = 0;

    void update(int64_t offset, Number number) {
      number.error += termError * std::abs(number.value);
      if (sums.empty())
        values[offset] = number;
      else
        sums[offset].add(number);
    }
    std::vector<Number> finish(ElementType type) {
      for (auto [value, sum] : llvm::zip(values, sums))
        value = allowRounding(sum.finish(), type);
      return std::move(values);
    }
  };

  Output startOutput(mlir::linalg::LinalgOp op, mlir::OpOperand &init,
                     Body &body) {
    Output output;
    const Field &field = fields[init.get()];
    field.view.forEach(
        [&](int64_t i) { output.values.push_back(field.at(i)); });
    Value yielded = op.getMatchingYieldValue(&init)->get();
    output.place = body.places[yielded];

    Value old = op.getBlock()->getArgument(init.getOperandNumber());
    mlir::Operation *last = yielded.getDefiningOp();
    if (op.getNumReductionLoops() == 0 || !last || !old.hasOneUse() ||
        *old.user_begin() != last || isIntegral(typeOf(old)))
      return output;
    Result<Reduction> sum = Reduction::create(
        nameOf(last), promote({typeOf(old), ElementType::F32}), truncatedTerms);
    if (!sum.ok())
      return output;
    output.place = body.places[last->getOperand(last->getOperand(0) == old)];
    for (const Number &value : output.values)
      output.sums.emplace_back(*sum).add(value);
    auto precision = precisionIn(op, "einsum.precision");
    if (precision != plan::Step::Precision::IEEE)
      output.termError =
          precision == plan::Step::Precision::TF32 ? 0x1p-9 : 0x1p-19;
    return output;
  }

  Effort effort;
  double truncatedTerms;
  llvm::DenseMap<Value, Field> fields;
  llvm::DenseMap<Value, Sample> samples;
};

} // namespace

Result<std::vector<ExpectedResult>>
expectFunction(const MLIRText &source, const plan::Function &function,
               const Arguments &arguments, Effort effort) {
  auto buffer = prepareSource(source.text, source.fileName);
  if (!buffer)
    return refuse(llvm::toString(buffer.takeError()));
  llvm::SourceMgr manager;
  manager.AddNewSourceBuffer(std::move(*buffer), {});
  mlir::DialectRegistry registry;
  registerDialects(registry);
  mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(manager, &context);
  auto written = module
                     ? module->lookupSymbol<mlir::func::FuncOp>(function.name)
                     : mlir::func::FuncOp();
  if (!written)
    return refuse("the reference finds no function '" + function.name + "'");

  Result<double> truncated = countTruncatedTerms(function, arguments.symbols);
  EINSUM_TRY(truncated.status());
  Interpreter interpreter(effort, *truncated);
  const plan::Signature &signature = function.signature;
  for (auto [tensor, array] : llvm::zip(signature.tensors, arguments.tensors))
    if (tensor.argument >= 0)
      interpreter.define(written.getArgument(tensor.argument),
                         Field::of(array, array.type()));
  for (auto [scalar, value] : llvm::zip(signature.scalars, arguments.scalars))
    interpreter.define(written.getArgument(scalar.argument), splat({}, value));
  Result<mlir::ValueRange> returned = interpreter.run(written);
  EINSUM_TRY(returned.status());
  std::vector<ExpectedResult> results;
  for (Value value : *returned)
    results.push_back(interpreter.expect(value));
  return results;
}

} // namespace einsum::run
