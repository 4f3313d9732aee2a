// The nodes of a graph that make its loop over slices.

#ifndef EINSUM_LIB_TRANSFORMS_SLICES_H
#define EINSUM_LIB_TRANSFORMS_SLICES_H

#include "TensorGraph.h"

namespace einsum {

/// Adds a view of `whole` that `moves` with the slice. Reads of it take the
/// indices that they have in the first slice.
TensorNode &addSlice(TensorGraph &graph, TensorNode &whole,
                     llvm::ArrayRef<mlir::AffineExpr> shape,
                     llvm::ArrayRef<SliceMove> moves);

/// Adds the part of `whole` that has `shape`, as `einsum.slice` takes it.
TensorNode &addSlice(TensorGraph &graph, TensorNode &whole,
                     llvm::ArrayRef<mlir::AffineExpr> shape,
                     llvm::ArrayRef<int64_t> periods);

/// Adds the total that has `shape`, as `einsum.sum_slices` forms it. It is
/// zeroed before the loop. If no two slices `overlap`, `part` is written into
/// it and not added.
TensorNode &addTotal(TensorGraph &graph, TensorNode &part,
                     llvm::ArrayRef<mlir::AffineExpr> shape,
                     llvm::ArrayRef<int64_t> periods, bool overlap);

/// Makes `node`, or a copy of it, the function's result `number`.
void setResult(TensorGraph &graph, TensorNode &node, unsigned number,
               const HostArguments &host);

/// Sets each node's phase. Emits an error unless the values of the loop leave
/// it only as their total.
mlir::LogicalResult assignPhases(TensorGraph &graph);

/// If the values between kernels would take more than `limit` bytes, computes
/// the largest and its readers in slices. With no limit, it does so only where
/// they dwarf the function's own tensors. It leaves a sliced graph alone, and
/// one for which `fitsWhole` says that chains bring it down to those bytes.
void sliceToFit(TensorGraph &graph, const HostArguments &host,
                std::optional<int64_t> limit, bool fuse,
                llvm::function_ref<bool(TensorGraph, double bytes)> fitsWhole);

} // namespace einsum

#endif // EINSUM_LIB_TRANSFORMS_SLICES_H
