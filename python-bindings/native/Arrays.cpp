// DLPack in both directions, and the CUDA array interface.

#include "Arrays.h"

#include "DLPack.h"

#include <algorithm>
#include <unordered_map>

namespace einsum::python {

using dlpack::DeviceKind;
using dlpack::TypeCode;

struct Protocol {
  /// Held so that no other type takes its address.
  nb::object type;
  bool isView = false;
  bool hasDLPack = false;
  bool hasCUDAInterface = false;
  const dlpack::Exchange *exchange = nullptr;
  /// The hooks of einsumc/_libraries.py, or None.
  nb::object read, flags, written;
};

namespace {
struct Protocols {
  nb::object findHooks;
  std::unordered_map<PyTypeObject *, Protocol> byType;
};

struct TypeSpelling {
  ElementType type;
  TypeCode code;
  /// NumPy's letter for its kind.
  char kind;
};
} // namespace

static constexpr TypeSpelling spellings[] = {
    {ElementType::F32, TypeCode::Float, 'f'},
    {ElementType::F64, TypeCode::Float, 'f'},
    {ElementType::F16, TypeCode::Float, 'f'},
    {ElementType::BF16, TypeCode::BFloat, 0},
    {ElementType::C64, TypeCode::Complex, 'c'},
    {ElementType::C128, TypeCode::Complex, 'c'},
    {ElementType::Bool, TypeCode::Bool, 'b'},
    {ElementType::I8, TypeCode::Signed, 'i'},
    {ElementType::I16, TypeCode::Signed, 'i'},
    {ElementType::I32, TypeCode::Signed, 'i'},
    {ElementType::I64, TypeCode::Signed, 'i'},
    {ElementType::U8, TypeCode::Unsigned, 'u'},
    {ElementType::U16, TypeCode::Unsigned, 'u'},
    {ElementType::U32, TypeCode::Unsigned, 'u'},
    {ElementType::U64, TypeCode::Unsigned, 'u'},
};

/// Never destroyed, since Python ends before static objects do.
static Protocols &protocols() {
  static auto *instance = new Protocols;
  return *instance;
}

static const dlpack::Exchange *findExchange(nb::handle type) {
  using dlpack::Exchange;
  nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), Exchange::capsuleName))
    return nullptr;
  const auto *exchange = static_cast<const Exchange *>(
      PyCapsule_GetPointer(capsule.ptr(), Exchange::capsuleName));
  while (exchange && exchange->version.major != 1)
    exchange = exchange->older;
  return exchange;
}

const Protocol &getProtocol(nb::handle array) {
  auto &byType = protocols().byType;
  if (auto known = byType.find(Py_TYPE(array.ptr())); known != byType.end())
    return known->second;
  Protocol protocol{nb::borrow(array.type())};
  nb::object hooks = protocols().findHooks(protocol.type);
  protocol.isView = nb::isinstance<View>(array);
  if (nb::cast<bool>(hooks.attr("exports"))) {
    protocol.exchange = findExchange(protocol.type);
    protocol.hasDLPack = nb::hasattr(protocol.type, "__dlpack__");
    // It may be an attribute of each instance.
    protocol.hasCUDAInterface = true;
  }
  protocol.read = hooks.attr("read");
  protocol.flags = hooks.attr("flags");
  protocol.written = hooks.attr("written");
  return byType.emplace(Py_TYPE(array.ptr()), protocol).first->second;
}

void markWritten(nb::handle array, const Protocol &protocol) {
  if (!protocol.written.is_none())
    protocol.written(array);
}

static bool isEmpty(const View &view) {
  return std::ranges::find(view.shape, 0) != view.shape.end();
}

static void setDenseStrides(View &view) {
  view.strides.resize(view.shape.size());
  uint64_t stride = 1;
  for (size_t axis = view.shape.size(); axis-- > 0;) {
    view.strides[axis] = static_cast<int64_t>(stride);
    stride *= view.shape[axis];
  }
}

static void checkElements(const View &view) {
  if (std::ranges::any_of(view.shape, [](int64_t n) { return n < 0; }))
    raise(PyExc_ValueError, "the array has a negative extent");
  if (view.strides.size() != view.shape.size())
    raise(PyExc_ValueError, "the array does not have one stride for each axis");
  if (view.address == 0 && !isEmpty(view))
    raise(PyExc_TypeError, "the array has no elements in memory");
}

static void findDeviceByAddress(View &view) {
  if (isEmpty(view))
    return;
  runtime::Driver &driver = getDefaultDriver();
  plan::Result<int> ordinal = driver.deviceOf(view.address);
  if (!ordinal.ok())
    raise(PyExc_ValueError, "the array's address is not in a GPU's memory: " +
                                ordinal.status().message());
  view.device = take(runtime::Device::open(driver, *ordinal));
}

//===----------------------------------------------------------------------===//
// Reading DLPack
//===----------------------------------------------------------------------===//

static bool isOnHost(DeviceKind kind) {
  if (kind == DeviceKind::Host || kind == DeviceKind::PinnedHost)
    return true;
  if (kind != DeviceKind::CUDA && kind != DeviceKind::Managed)
    raise(PyExc_TypeError,
          "the array is neither on the host nor on a CUDA GPU: its DLPack "
          "device type is " +
              std::to_string(static_cast<int>(kind)));
  return false;
}

static void readTensor(const dlpack::Tensor &tensor, View &view) {
  const auto *spelling =
      std::ranges::find_if(spellings, [&](const TypeSpelling &s) {
        return s.code == tensor.code &&
               8 * plan::elementSize(s.type) == tensor.bits;
      });
  if (spelling == std::end(spellings) || tensor.lanes != 1)
    raise(PyExc_TypeError, "the array's type is not supported: it has " +
                               std::to_string(tensor.bits * tensor.lanes) +
                               " bits and the DLPack code " +
                               std::to_string(static_cast<int>(tensor.code)));
  view.type = spelling->type;
  view.address = reinterpret_cast<uint64_t>(tensor.data) + tensor.byteOffset;
  view.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  if (tensor.strides)
    view.strides.assign(tensor.strides, tensor.strides + tensor.rank);
  else
    setDenseStrides(view);
  view.onHost = isOnHost(tensor.deviceKind);
  checkElements(view);
  if (tensor.deviceKind == DeviceKind::Managed)
    findDeviceByAddress(view);
  else if (!view.onHost)
    view.device =
        take(runtime::Device::open(getDefaultDriver(), tensor.ordinal));
}

static void readVersioned(const dlpack::Versioned &managed, View &view) {
  if (managed.version.major != 1)
    raise(PyExc_TypeError, "the array uses DLPack " +
                               std::to_string(managed.version.major) +
                               ", and einsumc reads version 1");
  view.readOnly = (managed.flags & dlpack::Versioned::readOnly) != 0;
  readTensor(managed.tensor, view);
}

/// A capsule that releases `managed`, unless a consumer has renamed it.
template <typename Managed>
static nb::object makeCapsule(Managed *managed) {
  return own(PyCapsule_New(managed, Managed::capsuleName, [](PyObject *self) {
    if (!PyCapsule_IsValid(self, Managed::capsuleName))
      return;
    auto *unused = static_cast<Managed *>(
        PyCapsule_GetPointer(self, Managed::capsuleName));
    if (unused->release)
      unused->release(unused);
  }));
}

static void readExchange(nb::handle array, const dlpack::Exchange &exchange,
                         View &view) {
  if (exchange.describe) {
    dlpack::Tensor tensor;
    if (exchange.describe(array.ptr(), &tensor) != 0)
      nb::raise_python_error();
    readTensor(tensor, view);
  } else {
    dlpack::Versioned *managed = nullptr;
    if (exchange.manage(array.ptr(), &managed) != 0)
      nb::raise_python_error();
    view.owner = makeCapsule(managed);
    readVersioned(*managed, view);
  }
  if (!view.device)
    return;
  void *stream = nullptr;
  if (exchange.currentStream(DeviceKind::CUDA, view.device->ordinal(), &stream))
    nb::raise_python_error();
  view.stream = normalizeStream(reinterpret_cast<StreamHandle>(stream));
}

template <typename Managed>
static const Managed *openCapsule(nb::handle capsule) {
  if (!PyCapsule_IsValid(capsule.ptr(), Managed::capsuleName))
    return nullptr;
  return static_cast<const Managed *>(
      PyCapsule_GetPointer(capsule.ptr(), Managed::capsuleName));
}

bool readForStream(nb::handle array, const Protocol &protocol,
                   StreamHandle stream, View &view) {
  if (!protocol.hasDLPack)
    return false;
  nb::object place = array.attr("__dlpack_device__")()[0];
  nb::dict options;
  // DLPack calls the legacy default stream 1.
  if (!isOnHost(static_cast<DeviceKind>(nb::cast<int32_t>(nb::int_(place)))))
    options["stream"] = stream == 0 ? 1 : stream;
  nb::object method = array.attr("__dlpack__");
  // The capsule is not consumed, so it releases the array when it dies.
  try {
    view.owner =
        method(nb::arg("max_version") = nb::make_tuple(1, 3), **options);
  } catch (nb::python_error &error) {
    if (!error.matches(PyExc_TypeError))
      throw;
    view.owner = method(**options);
  }
  if (const auto *versioned = openCapsule<dlpack::Versioned>(view.owner))
    readVersioned(*versioned, view);
  else if (const auto *managed = openCapsule<dlpack::Managed>(view.owner))
    readTensor(managed->tensor, view);
  else
    raise(PyExc_TypeError, "the array's __dlpack__ gave no DLPack capsule");
  return true;
}

//===----------------------------------------------------------------------===//
// Reading the CUDA array interface
//===----------------------------------------------------------------------===//

static std::optional<ElementType> parseTypeString(const std::string &text) {
  if (text.size() < 3 || (text[0] == '>' && text.substr(2) != "1"))
    return std::nullopt;
  for (const TypeSpelling &spelling : spellings)
    if (spelling.kind == text[1] &&
        text.substr(2) == std::to_string(plan::elementSize(spelling.type)))
      return spelling.type;
  return std::nullopt;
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

static bool readInterface(nb::handle array, const Protocol &protocol,
                          View &view) {
  nb::object interface = findInterface(array, protocol);
  if (interface.is_none())
    return false;
  nb::dict fields;
  if (!nb::try_cast(interface, fields))
    raise(PyExc_TypeError, "the array's __cuda_array_interface__ is no dict");
  auto get = [&](const char *key) { return fields.get(key, nb::none()); };
  auto typeString = toField<std::string>(get("typestr"), "typestr");
  std::optional<ElementType> type = parseTypeString(typeString);
  nb::object stream = get("stream");
  // With no stream named, only DLPack can order us after pending work.
  if (protocol.hasDLPack && (!type || stream.is_none()))
    return false;
  if (!type)
    raise(PyExc_TypeError,
          "the array's type '" + typeString + "' is not supported");
  if (!get("mask").is_none())
    raise(PyExc_TypeError, "masked arrays are not supported");

  view.type = *type;
  if (!stream.is_none())
    view.stream = normalizeStream(toField<StreamHandle>(stream, "stream"));
  auto data = toField<nb::sequence>(get("data"), "data");
  view.address = toField<uint64_t>(data[0], "data");
  view.readOnly = static_cast<bool>(nb::bool_(data[1]));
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

bool readDirectly(nb::handle array, const Protocol &protocol, View &view) {
  if (protocol.isView) {
    if (!nb::inst_ready(array))
      raise(PyExc_TypeError, "the array was never initialised");
    view = *nb::inst_ptr<View>(array);
    return true;
  }
  if (protocol.exchange)
    readExchange(array, *protocol.exchange, view);
  else if (!protocol.read.is_none())
    view = nb::cast<View>(protocol.read(array));
  else if (!protocol.hasCUDAInterface || !readInterface(array, protocol, view))
    return false;
  if (!protocol.flags.is_none())
    view.flags = nb::cast<int>(protocol.flags(array));
  return true;
}

//===----------------------------------------------------------------------===//
// Writing DLPack
//===----------------------------------------------------------------------===//

template <typename Managed>
static nb::object exportAs(nb::handle array, Managed managed) {
  auto &view = nb::cast<View &>(array);
  managed.tensor = {
      .data = reinterpret_cast<void *>(view.address),
      .deviceKind = view.onHost ? DeviceKind::Host : DeviceKind::CUDA,
      .ordinal = view.device ? view.device->ordinal() : 0,
      .rank = static_cast<int32_t>(view.shape.size()),
      .code =
          std::ranges::find(spellings, view.type, &TypeSpelling::type)->code,
      .bits = static_cast<uint8_t>(8 * plan::elementSize(view.type)),
      .lanes = 1,
      .shape = view.shape.data(),
      .strides = view.strides.data()};
  managed.context = array.inc_ref().ptr();
  // A consumer may release it on any thread, or after Python has ended.
  managed.release = [](Managed *self) {
    if (nb::is_alive()) {
      nb::gil_scoped_acquire acquire;
      nb::handle(static_cast<PyObject *>(self->context)).dec_ref();
    }
    delete self;
  };
  return makeCapsule(new Managed(managed));
}

static nb::object exportView(nb::handle_t<View> array, bool versioned) {
  if (!versioned)
    return exportAs(array, dlpack::Managed{});
  bool readOnly = nb::cast<const View &>(array).readOnly;
  return exportAs(
      array,
      dlpack::Versioned{.version = {1, 0},
                        .flags = readOnly ? dlpack::Versioned::readOnly : 0});
}

static void makeView(View *self, uint64_t address, const nb::str &type,
                     const std::vector<int64_t> &shape,
                     const std::vector<int64_t> &strides,
                     const runtime::Device *device, StreamHandle stream,
                     nb::object owner, bool readOnly) {
  View view{.address = address,
            .type = toElementType(type),
            .shape = {shape.begin(), shape.end()},
            .strides = {strides.begin(), strides.end()},
            .onHost = !device,
            .device = device,
            .readOnly = readOnly,
            .owner = std::move(owner)};
  if (device)
    view.stream = normalizeStream(stream);
  checkElements(view);
  new (self) View(std::move(view));
}

static std::optional<View> readAny(nb::handle array) {
  const Protocol &protocol = getProtocol(array);
  View view;
  if (!readDirectly(array, protocol, view) &&
      !readForStream(array, protocol, 0, view))
    return std::nullopt;
  if (!view.owner)
    view.owner = nb::borrow(array);
  return view;
}

void bindArrays(nb::module_ &module) {
  nb::class_<View>(module, "View")
      .def("__init__", makeView, nb::arg("address"), nb::arg("type"),
           nb::arg("shape"), nb::arg("strides"), nb::arg("device").none(),
           nb::arg("stream"), nb::arg("owner").none(),
           nb::arg("read_only") = false)
      .def_ro("address", &View::address)
      .def_prop_ro("type",
                   [](const View &v) { return plan::elementName(v.type); })
      .def_prop_ro("shape", [](const View &v) { return toTuple(v.shape); })
      .def_prop_ro("steps", [](const View &v) { return toTuple(v.strides); })
      .def_ro("on_host", &View::onHost)
      .def_prop_ro(
          "place", [](const View &v) { return v.device; },
          nb::rv_policy::reference)
      .def_ro("stream", &View::stream)
      .def_ro("read_only", &View::readOnly)
      .def_ro("owner", &View::owner);
  module.def("read_array", readAny, nb::arg("array").none());
  module.def("export_view", exportView);
  module.def("set_hook_finder", [](const nb::callable &findHooks) {
    protocols().findHooks = findHooks;
  });
}

} // namespace einsum::python
