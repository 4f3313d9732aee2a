// Complex functions for which upstream's expansion loses a small part.

#ifndef EINSUM_LIB_CONVERSION_TILETONVVM_COMPLEXOPS_H
#define EINSUM_LIB_CONVERSION_TILETONVVM_COMPLEXOPS_H

#include "mlir/IR/PatternMatch.h"

namespace einsum::tile {

/// Expands complex.sin, complex.cos and complex.sqrt into real ops, so that
/// each part of the result is accurate. They take precedence over upstream's
/// patterns.
void populateAccurateComplexPatterns(mlir::RewritePatternSet &patterns);

} // namespace einsum::tile

#endif // EINSUM_LIB_CONVERSION_TILETONVVM_COMPLEXOPS_H
