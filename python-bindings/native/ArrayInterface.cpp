// Reads __cuda_array_interface__, of versions 0 to 3.

#include "Protocols.h"

#include <nanobind/stl/pair.h>

namespace einsum::python {

static std::optional<ElementType> parseTypeString(const std::string &text) {
  if (text.size() < 3 || (text[0] == '>' && text.substr(2) != "1"))
    return std::nullopt;
  auto type = findElementType(&ElementInfo::npyCode, text.substr(1));
  return type && infoOf(*type).isInNumPy() ? type : std::nullopt;
}

template <typename T>
static T toField(nb::handle value, const char *field) {
  T result;
  if (!nb::try_cast(value, result))
    raise(PyExc_TypeError,
          std::string("the array's __cuda_array_interface__ has no valid '") +
              field + "'");
  return result;
}

static nb::object findInterface(nb::handle array, const Protocol &protocol) {
  static PyObject *name =
      PyUnicode_InternFromString("__cuda_array_interface__");
  if (PyObject *interface = PyObject_GetAttr(array.ptr(), name))
    return nb::steal(interface);
  // Libraries refuse in many ways what only DLPack can express.
  if (!PyErr_ExceptionMatches(protocol.hasDLPack ? PyExc_Exception
                                                 : PyExc_AttributeError))
    nb::raise_python_error();
  PyErr_Clear();
  return nb::none();
}

bool readInterface(nb::handle array, const Protocol &protocol, View &view) {
  nb::object interface = findInterface(array, protocol);
  if (interface.is_none())
    return false;
  nb::dict fields;
  if (!nb::try_cast(interface, fields))
    raise(PyExc_TypeError, "the array's __cuda_array_interface__ is no dict");
  auto get = [&](const char *key) { return fields.get(key, nb::none()); };
  auto typeString = toField<std::string>(get("typestr"), "typestr");
  std::optional<ElementType> type = parseTypeString(typeString);
  if (!get("mask").is_none())
    raise(PyExc_TypeError, "masked arrays are not supported");
  if (nb::object stream = get("stream"); !stream.is_none())
    view.stream = normalizeStream(toField<StreamHandle>(stream, "stream"));
  auto data = toField<std::pair<uint64_t, nb::object>>(get("data"), "data");
  view.address = data.first;
  view.readOnly = static_cast<bool>(nb::bool_(data.second));
  // Only DLPack can express bfloat16, order us after work on a stream that is
  // not named, and say where an array with no address is.
  if (protocol.hasDLPack && (!type || !view.stream || !view.address))
    return false;
  if (!type)
    raise(PyExc_TypeError,
          "the array's type '" + typeString + "' is not supported");

  view.type = *type;
  for (nb::handle extent : toField<nb::sequence>(get("shape"), "shape"))
    view.shape.push_back(toField<int64_t>(extent, "shape"));
  if (nb::object strides = get("strides"); strides.is_none()) {
    setDenseStrides(view);
  } else {
    int64_t size = plan::elementSize(view.type);
    for (nb::handle stride : toField<nb::sequence>(strides, "strides")) {
      auto bytes = toField<int64_t>(stride, "strides");
      if (bytes % size != 0)
        raise(PyExc_ValueError, "the array's stride of " +
                                    std::to_string(bytes) +
                                    " bytes is not a whole number of elements");
      view.strides.push_back(bytes / size);
    }
  }
  checkElements(view);
  findDeviceByAddress(view);
  return true;
}

} // namespace einsum::python
