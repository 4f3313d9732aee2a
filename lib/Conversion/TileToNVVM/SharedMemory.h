// The addresses of a kernel's shared tiles, and the instructions that fill and
// read them.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_SHAREDMEMORY_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_SHAREDMEMORY_H

#include "Registers.h"

namespace einsum::tile {

/// The `llvm.mlir.global` that stands for a block's shared memory.
constexpr llvm::StringLiteral sharedSymbol = "__einsum_shared";

class SharedMemory {
public:
  SharedMemory(Emitter &emitter, const Target &target, int alignment)
      : emitter(emitter), target(target), alignment(alignment) {}

  mlir::LogicalResult allocate(AllocOp op);
  /// Gives the offset of that many bytes after all tiles.
  int64_t reserve(int64_t bytes);
  /// Frees all tiles if none is used after `barrier`.
  void passBarrier(mlir::Operation *barrier);
  /// The most that was allocated at once.
  int64_t bytes() const { return peak; }

  mlir::Value base();
  const SharedLayout &layoutOf(mlir::Value buffer) const {
    return buffers.at(buffer).layout;
  }
  int64_t stageBytesOf(mlir::Value buffer) const {
    return buffers.at(buffer).stageBytes;
  }

  // A null `stage` is the first.
  Address startOf(mlir::Value buffer, mlir::Value stage) {
    return inStage(buffers.at(buffer), {base()}, stage);
  }
  void copy(CopyOp op, const Values &tiles, mlir::Value stage,
            mlir::Value condition);
  void write(WriteOp op, Registers &value, mlir::Value stage);
  Registers read(ReadOp op, mlir::Value stage);

private:
  struct Buffer {
    SharedLayout layout;
    int elementBytes;
    int64_t start, stageBytes;
  };
  /// As a user with this layout sees it.
  Buffer find(mlir::Value shared, const Layout &layout) const;
  Address inStage(const Buffer &buffer, Address address, mlir::Value stage);
  Address addressOf(const Buffer &buffer, const SharedAccess &access,
                    const Layout &layout, unsigned number, mlir::Value stage);

  Emitter &emitter;
  const Target &target;
  int alignment;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  int64_t top = 0, peak = 0;
};

/// Whether `value` is used by `op` or by what follows it.
bool isUsedFrom(mlir::Value value, mlir::Operation *op);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_SHAREDMEMORY_H
