// DLPack in both directions.

#include "Protocols.h"

#include <algorithm>

namespace einsum::python {

using dlpack::DeviceKind;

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
  const auto *info =
      std::ranges::find_if(elementTypes, [&](const ElementInfo &each) {
        return each.dlpackCode == tensor.code && 8 * each.bytes == tensor.bits;
      });
  if (info == elementTypes.end() || tensor.lanes != 1)
    raise(PyExc_TypeError, "the array's type is not supported: it has " +
                               std::to_string(tensor.bits * tensor.lanes) +
                               " bits and the DLPack code " +
                               std::to_string(tensor.code));
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.shape))
    raise(PyExc_ValueError, "the array's DLPack tensor has no shape");
  view.type = info->type;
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
  using dlpack::Versioned;
  view.readOnly |=
      (managed.flags & (Versioned::readOnly | Versioned::copied)) != 0;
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

const dlpack::Exchange *findExchange(nb::handle type) {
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

void readExchange(nb::handle array, const Protocol &protocol, View &view) {
  const dlpack::Exchange &exchange = *protocol.exchange;
  if (exchange.describe && protocol.isAlwaysWritable) {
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
  // The standard asks for an Enum, which need not be an integer itself.
  if (!PyLong_Check(place.ptr()))
    place = nb::getattr(place, "value", place);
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
// Writing DLPack
//===----------------------------------------------------------------------===//

template <typename Managed>
static nb::object exportAs(nb::handle array, Managed managed) {
  auto &view = nb::cast<View &>(array);
  managed.tensor = {
      .data = reinterpret_cast<void *>(isEmpty(view) ? 0 : view.address),
      .deviceKind = view.onHost ? DeviceKind::Host : DeviceKind::CUDA,
      .ordinal = view.device ? view.device->ordinal() : 0,
      .rank = static_cast<int32_t>(view.shape.size()),
      .code = infoOf(view.type).dlpackCode,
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

nb::object exportView(nb::handle_t<View> array, bool versioned, bool isCopy) {
  using dlpack::Versioned;
  bool readOnly = nb::cast<const View &>(array).readOnly;
  if (!versioned && readOnly)
    raise(PyExc_BufferError, "a read-only array needs DLPack 1.0 or later");
  if (!versioned)
    return exportAs(array, dlpack::Managed{});
  return exportAs(array,
                  Versioned{.version = {1, 0},
                            .flags = (readOnly ? Versioned::readOnly : 0) |
                                     (isCopy ? Versioned::copied : 0)});
}

} // namespace einsum::python
