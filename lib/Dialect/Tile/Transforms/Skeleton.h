// The one skeleton of every kernel: accumulate over K if there is one, apply
// the epilogue, store. Where an input is a link, the skeleton of the kernel
// that writes it takes the place of the load. Later passes give shared
// tiles their offsets, and add all barriers and waits.

#ifndef EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SKELETON_H
#define EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SKELETON_H

#include "Grid.h"

#include "einsum/Dialect/Tile/Transforms/Analysis.h"
#include "einsum/Schedule/Chain.h"

namespace einsum::tile {

/// What the kernels of one launch share while it is built.
struct Launch {
  llvm::SmallVector<KernelOp, 1> kernels;
  Chain chain;
  const Target &target;
  mlir::ImplicitLocOpBuilder builder;
  /// The type of tile numbers and offsets.
  mlir::Type integer;
};

class Skeleton {
public:
  /// For the kernel at this place in the chain, and those before it.
  Skeleton(Launch &launch, size_t place);

  /// The number of blocks, on the host.
  mlir::Value blockCount() { return grid.blockCount(); }
  /// The body of the block with this `index` number.
  void build(mlir::Value block);

private:
  using Operands = llvm::iota_range<int>;
  using Values = llvm::SmallVector<mlir::Value>;
  using ScalarBody = llvm::function_ref<Values(mlir::ValueRange)>;
  /// Staged inputs, of this kernel and of those before it.
  using Fills = llvm::SmallVector<std::pair<Skeleton *, int>>;

  /// The number of the kernel's buffer, which an image shares with its
  /// original.
  int bufferOf(int operand);
  mlir::Type elementType(int operand);
  Operands termInputs();
  /// With `shift`, which is the number of images, those of the operands.
  Operands epilogueInputs(int shift = 0);

  void fillRegion(mlir::Region &region, mlir::ValueRange inputs,
                  ScalarBody body);
  mlir::ValueRange map(mlir::ValueRange inputs, mlir::TypeRange elements,
                       const Layout &layout, ScalarBody body);
  mlir::ValueRange reduce(mlir::ValueRange state, mlir::ValueRange inputs,
                          const Layout &layout, ScalarBody body);
  mlir::ValueRange identity(const Layout &layout);
  mlir::Value buildPositions(int loop, const Layout &layout);
  void bindPositions(llvm::ArrayRef<IndexOp> positions,
                     mlir::ValueRange elements, mlir::IRMapping &scalars);

  void buildViews();
  void moveTo(Tiles next);
  AllocOp allocate(mlir::Type element, const Layout &layout);
  void allocate(const Fills &fills);
  /// Whether this block reads or writes `operand` for the epilogue, or null if
  /// every block does.
  mlir::Value isOwn(int operand);
  mlir::Value readCondition(int operand);
  Fills findFills(Operands inputs);
  void fill(Fills fills);
  void writePlanes(int input, mlir::Value loaded);
  mlir::Value receiveLink();
  llvm::SmallVector<mlir::Value> holdInputs(Operands inputs);

  bool hasLoop() const;
  bool isLinkAmong(Operands inputs) const;
  /// Whether computing the link, if it is among `inputs`, takes a loop.
  bool nestsLoop(Operands inputs);

  bool isRagged(int axis) const;
  bool vanishesPastEdges(mlir::Value value) const;
  mlir::Value buildMask(const Layout &layout);
  mlir::Value buildFactor(mlir::Value factor, mlir::ValueRange inputs,
                          const Layout &layout);
  /// The factors of the product, with the one that has the M axes on the left.
  Product orderedProduct();
  mlir::Value multiply(mlir::Value total, mlir::ValueRange inputs);
  // A state has a tile for each value of the kernel's reduction.
  Values accumulate(mlir::ValueRange state, mlir::ValueRange inputs);
  Values buildStep(mlir::ValueRange state, const Fills &fills);
  Values buildSum();
  Values combineParts(Values state);
  void moveToSlice();
  Values combinePeers(Values state);
  mlir::Value combineRuns(const StreamPlan &plan, mlir::Value sums);
  Values applyEpilogue(mlir::ValueRange state, int shift = 0);
  void buildEnd(mlir::ValueRange state, int shift);

  Launch &launch;
  mlir::ImplicitLocOpBuilder &builder;
  KernelOp op;
  const Problem &problem;
  const Schedule &schedule;
  Mapping mapping;
  Grid grid;
  /// Where the block is, at the point being built.
  Tiles tiles;
  /// For each operand.
  llvm::SmallVector<mlir::Value> views, shared;
  /// The tiles of a right factor that has several. `shared` has the first too.
  Values planes;
  /// Whether the block finishes its tile, or a slice of it. Null if all do.
  mlir::Value finishes;

  /// The input that is a link, or -1; its writer; and that one's axes here.
  int link;
  std::unique_ptr<Skeleton> feeder;
  Pairs linkAxes;
  /// Those of the writer's inputs that no step of this kernel changes.
  Fills steady;
};

} // namespace einsum::tile

#endif // EINSUM_LIB_DIALECT_TILE_TRANSFORMS_SKELETON_H
