#include "Scalars.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cstring>

namespace einsum::python {

bool convertScalar(PyObject *number, ElementType type, ScalarValue &result) {
  auto store = [&](auto value) {
    std::memcpy(result.bytes, &value, sizeof value);
    return true;
  };
  if (type <= ElementType::U64) {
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
  Py_complex value = PyComplex_AsCComplex(number);
  if (PyErr_Occurred())
    nb::raise_python_error();
  if (type == ElementType::F64 || type == ElementType::C128)
    return store(value);
  if (type == ElementType::F32 || type == ElementType::C64)
    return store(std::array{static_cast<float>(value.real),
                            static_cast<float>(value.imag)});
  llvm::APFloat half(value.real);
  bool isInexact = false;
  half.convert(type == ElementType::F16 ? llvm::APFloat::IEEEhalf()
                                        : llvm::APFloat::BFloat(),
               llvm::APFloat::rmNearestTiesToEven, &isInexact);
  return store(half.bitcastToAPInt().getZExtValue());
}

char classifyScalar(PyObject *number) {
  if (!PyFloat_Check(number) && !PyLong_Check(number) &&
      !PyComplex_Check(number))
    return '?';
  Py_complex value = PyComplex_AsCComplex(number);
  if (PyErr_Occurred()) {
    PyErr_Clear();
    return 'n';
  }
  if (value.imag != 0 || (value.real != 0 && value.real != 1))
    return 'n';
  return value.real == 0 ? '0' : '1';
}

} // namespace einsum::python
