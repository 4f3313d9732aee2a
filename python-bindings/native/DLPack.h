// The structures of DLPack 1.3's binary interface that this module touches. A
// test compares them with dlpack.h.

#ifndef EINSUM_PYTHON_DLPACK_H
#define EINSUM_PYTHON_DLPACK_H

#include <cstdint>

namespace einsum::python::dlpack {

enum class DeviceKind : int32_t {
  Host = 1,
  CUDA = 2,
  PinnedHost = 3,
  Managed = 13,
};

struct Version {
  uint32_t major, minor;
};

struct Tensor {
  void *data;
  DeviceKind deviceKind;
  int32_t ordinal;
  int32_t rank;
  /// As `ElementInfo::dlpackCode`.
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t *shape;
  /// In elements. Before version 1.2, null means row-major order.
  int64_t *strides;
  uint64_t byteOffset;
};

/// What a capsule called "dltensor" holds.
struct Managed {
  static constexpr const char *capsuleName = "dltensor";
  Tensor tensor;
  void *context;
  void (*release)(Managed *);
};

/// What a capsule called "dltensor_versioned" holds.
struct Versioned {
  static constexpr const char *capsuleName = "dltensor_versioned";
  static constexpr uint64_t readOnly = 1, copied = 2;
  Version version;
  void *context;
  void (*release)(Versioned *);
  uint64_t flags;
  Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` holds. The functions return 0, or
/// -1 with a Python exception set, and never synchronise.
struct Exchange {
  static constexpr const char *capsuleName = "dlpack_exchange_api";
  Version version;
  const Exchange *older;
  void *allocate;
  int (*manage)(void *object, Versioned **result);
  void *toObject;
  /// May be null. Unlike `manage`, it cannot say that an array is read-only.
  int (*describe)(void *object, Tensor *result);
  int (*currentStream)(DeviceKind kind, int32_t ordinal, void **stream);
};

} // namespace einsum::python::dlpack

#endif // EINSUM_PYTHON_DLPACK_H
