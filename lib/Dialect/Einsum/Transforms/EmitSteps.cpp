// Writes a tree of steps as einsum ops, and its cuts as loops around them.

#include "StepTree.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace einsum;

namespace {
class StepEmitter {
public:
  explicit StepEmitter(StepTree &tree)
      : tree(tree), op(tree.op), b(op), loc(op.getLoc()),
        cutsSum(llvm::any_of(tree.cuts.keys(),
                             [&](Label label) {
                               return !llvm::is_contained(tree.draft.output,
                                                          label);
                             })),
        totalType(cutsSum ? getAccumulatorType(tree.resultType)
                          : tree.resultType) {}

  LogicalResult emit() {
    for (TreeNode &node : tree.nodes)
      if (!node.dependsOnSlice && !node.inputs.empty() &&
          failed(emitStep(node)))
        return failure();
    Value result =
        tree.cuts.empty() ? tree.nodes.back().factor.value : emitLoops();
    if (!result)
      return failure();
    if (totalType != tree.resultType)
      result = CastOp::create(b, loc, op.getType(), result);
    copyStorageAttributes(op, result.getDefiningOp());
    op.replaceAllUsesWith(result);
    op.erase();
    return success();
  }

private:
  /// Returns the total of the slices, or null after an error.
  Value emitLoops() {
    // The sizes of whole axes are found before the loops.
    SmallVector<std::pair<Factor *, Window>> operands;
    for (TreeNode &node : tree.nodes)
      if (node.dependsOnSlice && node.inputs.empty())
        operands.emplace_back(&node.factor,
                              createWholeWindow(node.factor.value));
    Window target = createWholeWindow(op);
    SliceNestBuilder nest(b, loc, target.sizes, totalType,
                          llvm::to_vector(tree.cuts.values()));
    auto narrow = [&](Window &window, ArrayRef<Label> term) {
      for (auto [loop, cut] : llvm::enumerate(tree.cuts.keys()))
        for (auto [axis, label] : llvm::enumerate(term))
          if (label == cut) {
            window.offsets[axis] = nest.getOffset(loop);
            window.sizes[axis] = nest.getSize(loop);
          }
    };
    for (auto &[factor, window] : operands) {
      narrow(window, factor->term);
      factor->value = nest.extract(factor->value, window);
    }
    for (TreeNode &node : tree.nodes)
      if (node.dependsOnSlice && !node.inputs.empty() && failed(emitStep(node)))
        return {};
    narrow(target, tree.draft.output);
    return nest.finish(tree.nodes.back().factor.value, target, cutsSum);
  }

  Window createWholeWindow(Value tensor) {
    return {b, tree.analysis.createSizes(b, loc, tensor)};
  }

  /// The shape of a step's result in one slice. The last step's has a `?`
  /// wherever the contraction's own type has.
  TensorShape getShape(const TreeNode &node) {
    TensorShape shape;
    for (auto [axis, label] : llvm::enumerate(node.factor.term)) {
      if (const auto *cut = tree.cuts.find(label); cut != tree.cuts.end())
        shape.push_back(cut->second.isRagged() ? kDynamicExtent
                                               : cut->second.step);
      else if (&node == &tree.nodes.back())
        shape.push_back(op.getType().getDimSize(axis));
      else
        shape.push_back(tree.extents.at(label).value);
    }
    return shape;
  }

  Type getElementType(const TreeNode &node, ArrayRef<Type> inputs) {
    if (&node == &tree.nodes.back())
      return totalType;
    Type element = node.feedsProduct ? tree.getFactorType()
                                     : getAccumulatorType(tree.resultType);
    if (node.isWide)
      element = ComplexType::get(b.getF64Type());
    return llvm::any_of(inputs, llvm::IsaPred<ComplexType>)
               ? element
               : getRealType(element);
  }

  /// Creates the step that computes `node`, and sets its value.
  LogicalResult emitStep(TreeNode &node) {
    Draft step{{}, node.factor.term, tree.draft.precision};
    SmallVector<Type, 2> types;
    for (unsigned input : node.inputs) {
      step.factors.push_back(tree.nodes[input].factor);
      types.push_back(getElementTypeOrSelf(tree.nodes[input].factor.value));
    }
    TensorShape shape = getShape(node);
    if (llvm::Error error = checkShape(shape, "an intermediate of this order"))
      return emitError(loc, llvm::toString(std::move(error)));

    Type element = getElementType(node, types);
    auto type = RankedTensorType::get(shape, element);
    if (tree.lacksRange() && node.isProduct &&
        llvm::any_of(types, llvm::IsaPred<Float32Type>))
      step.precision = Precision::TF32;
    // A step cannot itself make a narrower type than it reads.
    bool needsCast = llvm::any_of(
        types, [&](Type input) { return !canConvertSafely(input, element); });
    types.push_back(getAccumulatorType(element));
    Value value =
        step.create(b, loc, needsCast ? type.clone(promoteTypes(types)) : type);
    node.factor.value = needsCast ? CastOp::create(b, loc, type, value) : value;
    return success();
  }

  StepTree &tree;
  ContractOp op;
  OpBuilder b;
  Location loc;
  /// Whether slices overlap in the result.
  bool cutsSum;
  /// What the last step yields, and the slices are summed in.
  Type totalType;
};
} // namespace

LogicalResult einsum::emitSteps(StepTree &tree) {
  return StepEmitter(tree).emit();
}
