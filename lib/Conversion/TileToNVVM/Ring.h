// The `mbarrier`s between a producer and its consumers, and the TMA copies that
// signal them.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_RING_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_RING_H

#include "SharedMemory.h"

namespace einsum::tile {

class Ring {
public:
  /// Sets up the barriers.
  Ring(Emitter &emitter, SharedMemory &shared, RingOp op);

  void acquire(AcquireOp op, mlir::Value stage, mlir::Value lap);
  void publish(PublishOp op, mlir::Value stage, mlir::Value condition);
  void release(ReleaseOp op, mlir::Value stage, mlir::Value condition);
  mlir::LogicalResult fetch(FetchOp op, const Values &tiles, mlir::Value stage);

private:
  Address barrier(mlir::Value stage, bool free);
  /// Whether this is the one thread of the producer that does `op`.
  mlir::Value isLeader(mlir::Operation *op);

  Emitter &emitter;
  SharedMemory &shared;
  RingOp op;
  int64_t start;
};

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_RING_H
