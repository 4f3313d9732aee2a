// A function on tensors, with its many kinds of op reduced to two: maps and
// reductions. Fusion decides on this graph, and kernels are built from it.

#ifndef EINSUM_LIB_TRANSFORMS_TENSORGRAPH_H
#define EINSUM_LIB_TRANSFORMS_TENSORGRAPH_H

#include "Combiners.h"

#include "einsum/Dialect/Einsum/IR/ExtentAnalysis.h"
#include "einsum/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace einsum {

/// Where a tensor lies: a `!tile.buffer` value, and a size for each stride.
struct Storage {
  mlir::Value buffer;
  llvm::SmallVector<mlir::AffineExpr> strides;
};

struct TensorNode;

/// A read of `source`. `map` takes the reader's loops to the source's axes. Its
/// results are linear, so any read is an offset and a set of strides. A loop or
/// an axis of extent 1 always appears as the constant 0.
struct Access {
  TensorNode *source;
  mlir::AffineMap map;

  bool operator==(const Access &) const = default;
};

/// Slice s starts at the index `((s / period) % parts) * step` of `axis`.
struct SliceMove {
  unsigned axis;
  int64_t period, parts, step;
};

/// One tensor. Its loops are its axes, followed by those that it reduces.
struct TensorNode {
  enum class Kind : uint8_t {
    /// Lies in `storage` from the start.
    Argument,
    /// The dense memory of its one input, under another shape.
    Reshape,
    /// The current slice's part of its one input's memory.
    Slice,
    /// The memory of its first input, once its second has added every slice.
    Total,
    /// `value` at each point.
    Map,
    /// `value`, combined over the reduced loops.
    Reduction,
  };
  /// When it is computed, relative to the loop over slices.
  enum class Phase : uint8_t { Before, Inside, After };
  static constexpr int kNoKernel = -1;

  Kind kind;
  mlir::Location loc;
  mlir::Type elementType;
  llvm::SmallVector<mlir::AffineExpr> loops;
  unsigned rank = 0;

  llvm::SmallVector<Access, 2> inputs;
  /// Scalar ops, with an argument for each input and no terminator. They may
  /// use the host function's scalars and symbols.
  mlir::Block *body = nullptr;
  mlir::Value value;
  tile::Combiner combiner = tile::Combiner::Add;
  Precision precision = Precision::IEEE;

  /// The strides that it should have in the workspace. None means row-major. A
  /// map that has them is stored even where it could be fused.
  std::optional<llvm::SmallVector<mlir::AffineExpr>> layout;
  /// Its readers must load it from memory.
  bool isMaterialized = false;
  /// A slice whose memory it is written over.
  TensorNode *overwrites = nullptr;
  /// Of a slice: where in its input it starts.
  llvm::SmallVector<SliceMove, 0> moves;
  Phase phase = Phase::Before;
  /// The function's results that it is.
  llvm::SmallVector<unsigned, 1> results;

  /// The kernel that computes it once, or none if each reader computes it.
  int kernel = kNoKernel;
  /// Takes that kernel's loops to its axes.
  mlir::AffineMap placement;
  /// Where other kernels read it, once one does.
  Storage storage;

  llvm::ArrayRef<mlir::AffineExpr> getShape() const {
    return llvm::ArrayRef(loops).take_front(rank);
  }
  /// Takes its loops to its axes.
  mlir::AffineMap getAxes() const;
};

/// The arguments of the host function that stand for those of the source.
struct HostArguments {
  /// One for each argument as written. A scalar has no strides.
  llvm::SmallVector<Storage> arguments;
  llvm::SmallVector<Storage> results;
  /// The extents first, in the order of the extent analysis.
  llvm::SmallVector<mlir::Value> symbols;
};

struct TensorGraph {
  /// Appends a node with an empty body.
  TensorNode &add(TensorNode::Kind kind, mlir::Location loc, mlir::Type type,
                  llvm::ArrayRef<mlir::AffineExpr> shape);

  /// Inputs come before their readers.
  std::deque<TensorNode> nodes;
  /// Owns the nodes' bodies, which copies of the graph share.
  std::shared_ptr<mlir::Region> bodies = std::make_shared<mlir::Region>();
  int64_t slices = 1;
};

/// The extents of a tensor of the source function, as sizes.
llvm::SmallVector<mlir::AffineExpr> getShape(const ExtentAnalysis &extents,
                                             mlir::Value tensor);

/// Reads `function` into `graph`, or emits an error at the first op that has no
/// place in it. Each result that is not written over itself is a map or a
/// reduction. One that is a reshape gets strides for the shape it had before.
mlir::LogicalResult readTensorGraph(mlir::func::FuncOp function,
                                    const ExtentAnalysis &extents,
                                    HostArguments &host, TensorGraph &graph);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_TENSORGRAPH_H
