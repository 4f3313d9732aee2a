#include "Scalars.h"

#include "einsum/Reference/Number.h"

#include <array>
#include <bit>
#include <cstring>

namespace einsum::python {

/// The real and imaginary parts of a float, an int or a complex. An int that is
/// too large sets Python's error.
static std::array<double, 2> toParts(PyObject *number) {
  if (PyFloat_Check(number) || PyLong_Check(number))
    return {PyFloat_AsDouble(number), 0};
  return {PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)};
}

bool convertScalar(PyObject *number, ElementType type, ScalarValue &result) {
  auto store = [&](auto value) {
    std::memcpy(result.bytes, &value, sizeof value);
    return true;
  };
  if (infoOf(type).isIntegral()) {
    if (!PyLong_Check(number))
      return false;
    if (type == ElementType::Bool)
      return store(PyObject_IsTrue(number) != 0);
    // Narrower integers take the low bytes, and so wrap.
    static_assert(std::endian::native == std::endian::little);
    return store(PyLong_AsUnsignedLongLongMask(number));
  }
  if (!PyFloat_Check(number) && !PyLong_Check(number) &&
      !(PyComplex_Check(number) && plan::isComplex(type)))
    return false;
  auto [real, imaginary] = toParts(number);
  if (PyErr_Occurred())
    nb::raise_python_error();
  check::storeNumber({{real, imaginary}}, type,
                     reinterpret_cast<std::byte *>(result.bytes));
  return true;
}

char classifyScalar(PyObject *number) {
  if (!PyFloat_Check(number) && !PyLong_Check(number) &&
      !PyComplex_Check(number))
    return '?';
  auto [real, imaginary] = toParts(number);
  if (PyErr_Occurred()) {
    PyErr_Clear();
    return 'n';
  }
  if (imaginary != 0 || (real != 0 && real != 1))
    return 'n';
  return real == 0 ? '0' : '1';
}

} // namespace einsum::python
