// Elements as the integer words that memory, shuffles and matrix instructions
// move.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_WORDS_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_WORDS_H

#include "Emitter.h"

namespace einsum::tile {

using Values = llvm::SmallVector<mlir::Value>;

/// The real and imaginary parts of a complex number, or else the value itself.
Values splitParts(Emitter &emitter, mlir::Value value);
mlir::Value joinParts(Emitter &emitter, llvm::ArrayRef<mlir::Value> parts);

/// One part as it is, or a vector of several: the one that they were taken
/// from, if there is one.
mlir::Value gather(Emitter &emitter, llvm::ArrayRef<mlir::Value> parts);

/// The words that hold `count` elements of this type have 32 bits, or 64 for
/// wider parts, or fewer if that is all there is.
mlir::IntegerType wordTypeOf(mlir::Type element, int count);
Values pack(Emitter &emitter, llvm::ArrayRef<mlir::Value> elements,
            mlir::Type element);
Values unpack(Emitter &emitter, llvm::ArrayRef<mlir::Value> words,
              mlir::Type element);

/// Constant offsets stay apart from the pointer, so that they reach the
/// instruction.
struct Address {
  mlir::Value pointer;
  int64_t offset = 0;
  /// What divides their sum.
  int alignBytes = vectorBytes;
  /// It is in the shared memory of any block of the cluster.
  bool inCluster = false;

  /// As an operand of inline PTX whose pointer has this number.
  std::string print(size_t operand) const;
};

/// The pointer with its offset added, for an op that takes no offset.
mlir::Value pointerOf(Emitter &emitter, const Address &address);

/// The same place in the shared memory of the block with this rank.
Address inBlock(Emitter &emitter, Address address, mlir::Value rank);

/// Reads `count` neighbouring elements, or gives zeros unless `guard` holds.
/// `readOnly` says that the kernel does not write them.
Values loadElements(Emitter &emitter, const Address &address,
                    mlir::Type element, int count, mlir::Value guard,
                    bool readOnly = false);
void storeElements(Emitter &emitter, const Address &address,
                   llvm::ArrayRef<mlir::Value> elements, mlir::Type element,
                   mlir::Value guard);

/// "{$first, ...}".
std::string printOperands(size_t first, size_t count);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_WORDS_H
