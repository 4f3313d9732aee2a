// Python's numbers as the scalars of a kernel.

#ifndef EINSUM_PYTHON_SCALARS_H
#define EINSUM_PYTHON_SCALARS_H

#include "Bindings.h"

namespace einsum::python {

struct alignas(16) ScalarValue {
  std::byte bytes[16];
};

/// Converts a Python int, float or complex. Returns false for any other object,
/// and for a kind of number that `type` cannot hold.
bool convertScalar(PyObject *number, ElementType type, ScalarValue &result);

/// Zero and one select other kernels than the remaining numbers do. Numbers
/// that select the same kernel get the same character.
char classifyScalar(PyObject *number);

} // namespace einsum::python

#endif // EINSUM_PYTHON_SCALARS_H
