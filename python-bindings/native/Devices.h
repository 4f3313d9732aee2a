// Device memory that is allocated and freed in the order of a stream.

#ifndef EINSUM_PYTHON_DEVICES_H
#define EINSUM_PYTHON_DEVICES_H

#include "Bindings.h"

namespace einsum::python {

/// A CUstream as Python holds it. The legacy default stream is always 0.
using StreamHandle = uintptr_t;

inline StreamHandle normalizeStream(StreamHandle stream) {
  return stream == 1 ? 0 : stream;
}

inline runtime::Stream toStream(StreamHandle stream) {
  return reinterpret_cast<runtime::Stream>(stream);
}

/// Neither its allocation nor its release makes the host wait, on a GPU that
/// has memory pools.
class Memory {
public:
  Memory(const runtime::Device &device, size_t bytes, StreamHandle stream,
         bool isInGraph = false);
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  runtime::DeviceAddress address() const { return start; }

private:
  const runtime::Device &device;
  StreamHandle stream;
  runtime::DeviceAddress start = 0;
  /// Made during a capture, so that it must be freed in that capture too.
  bool isInGraph;
};

} // namespace einsum::python

#endif // EINSUM_PYTHON_DEVICES_H
