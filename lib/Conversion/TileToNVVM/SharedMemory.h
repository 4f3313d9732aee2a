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
  SharedMemory(Emitter &emitter, const Target &target)
      : emitter(emitter), target(target) {}

  void allocate(AllocOp op);
  /// Frees all tiles if none is used after `barrier`.
  void passBarrier(mlir::Operation *barrier);
  /// The most that was allocated at once.
  int64_t bytes() const { return peak; }

  // A null `stage` is the first.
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
  Address addressOf(const Buffer &buffer, const SharedAccess &access,
                    const Layout &layout, unsigned number, mlir::Value stage);

  Emitter &emitter;
  const Target &target;
  llvm::DenseMap<mlir::Value, Buffer> buffers;
  int64_t top = 0, peak = 0;
};

/// Whether `value` is used by `op` or by what follows it.
bool isUsedFrom(mlir::Value value, mlir::Operation *op);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_SHAREDMEMORY_H
