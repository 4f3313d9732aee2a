//===- DriverMemory.cpp - Allocations and copies --------------------------===//

#include "Driver.h"

#include <algorithm>

namespace einsum::sim {

std::pair<Device *, Allocation *> Driver::findAllocation(uint64_t address,
                                                         uint64_t bytes) {
  for (Device &device : devices)
    if (Allocation *allocation = device.memory.find(address, bytes))
      return {&device, allocation};
  const std::vector<Context *> &stack = threadState().contexts;
  const Device &likely = stack.empty() ? devices[0] : currentContext().device;
  fail(InvalidValue, "not within an allocation: %s",
       likely.memory.describe(address, bytes).c_str());
}

uint64_t Driver::allocate(size_t bytes) {
  Context &context = currentContext();
  Device &device = context.device;
  if (!bytes)
    fail(InvalidValue, "the size is 0");
  if (bytes > device.chip->memoryBytes - device.memory.bytesInUse())
    fail(OutOfMemory, "%zu bytes do not fit the %lu GiB of the simulated %s",
         bytes, device.chip->memoryBytes / gibibyte, device.chip->name);
  Allocation &allocation = device.memory.allocate(bytes);
  allocation.owner = &context;
  return allocation.base;
}

void Driver::release(uint64_t address) {
  if (!address)
    return;
  auto [device, allocation] = findAllocation(address, 0);
  if (allocation->base != address || !allocation->owner)
    fail(InvalidValue, "0x%lx is not the start of an allocation", address);
  if (auto pooled = poolAllocations.extract(address))
    pooled.mapped().pool->usedBytes -= allocation->size;
  device->memory.erase(address);
}

DRIVER_API cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  return call([&](Driver &state) {
    state.forbidDuringCapture();
    uint64_t &result = required(address);
    result = state.allocate(bytes);
  });
}

DRIVER_API cuMemFree_v2(uint64_t address) {
  return call([&](Driver &state) {
    state.forbidDuringCapture();
    state.release(address);
  });
}

DRIVER_API cuMemGetInfo_v2(size_t *available, size_t *total) {
  return call([&](Driver &state) {
    const Device &device = state.currentContext().device;
    required(total) = device.chip->memoryBytes;
    required(available) = *total - device.memory.bytesInUse();
  });
}

DRIVER_API cuMemGetAddressRange_v2(uint64_t *base, size_t *size,
                                   uint64_t address) {
  return call(
      [&](Driver &state) {
        const Allocation &allocation = *state.findAllocation(address, 1).second;
        if (base)
          *base = allocation.base;
        if (size)
          *size = allocation.size;
      },
      CallKind::Probing);
}

DRIVER_API cuPointerGetAttribute(void *value, int attribute, uint64_t address) {
  return call(
      [&](Driver &state) {
        auto [device, allocation] = state.findAllocation(address, 1);
        auto give = [&]<typename T>(T result) {
          required(static_cast<T *>(value)) = result;
        };
        enum : uint8_t {
          Owner = 1,
          MemoryType,
          DevicePointer,
          BufferId = 7,
          IsManaged,
          Ordinal,
          RangeStart = 11,
          RangeSize,
          PoolHandle = 17
        };
        switch (attribute) {
        case Owner:
          return give(allocation->owner);
        case MemoryType:
          return give(2U);
        case DevicePointer:
          if (allocation->owner && allocation->owner != &state.currentContext())
            fail(InvalidValue, "0x%lx belongs to another context", address);
          return give(address);
        case IsManaged:
          return give(false);
        case Ordinal:
          return give(device->ordinal);
        case BufferId:
        case RangeStart:
          return give(allocation->base);
        case RangeSize:
          return give(allocation->size);
        case PoolHandle: {
          auto pooled = state.poolAllocations.find(allocation->base);
          return give(pooled == state.poolAllocations.end()
                          ? nullptr
                          : pooled->second.pool);
        }
        default:
          fail(InvalidValue,
               "the simulator has no value for pointer attribute %d",
               attribute);
        }
      },
      CallKind::Probing);
}

/// Page-locked memory serves copies only: kernels cannot reach it.
DRIVER_API cuMemAllocHost_v2(void **memory, size_t bytes) {
  return call([&](Driver &state) {
    void *&result = required(memory);
    result = allocateZeroed(std::max<size_t>(bytes, 1));
    state.hostAllocations.insert(result);
  });
}

DRIVER_API cuMemFreeHost(void *memory) {
  return call([&](Driver &state) {
    if (memory && !state.hostAllocations.erase(memory))
      fail(InvalidValue, "%p is not a live host allocation", memory);
    std::free(memory);
  });
}

/// Enqueues `step(allocation, offset)` on a range, unless it is empty.
template <typename F>
static void onRange(Driver &state, Stream *stream, uint64_t address,
                    size_t bytes, F step) {
  state.currentContext();
  state.enqueue(stream, [=, &state] {
    if (!bytes)
      return;
    Allocation &allocation = *state.findAllocation(address, bytes).second;
    state.noteUse(address);
    step(allocation, address - allocation.base);
  });
}

DRIVER_API cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes,
                                Stream *stream) {
  return call(
      [&](Driver &state) {
        onRange(state, stream, to, bytes,
                [=](Allocation &allocation, uint64_t offset) {
                  allocation.write(offset,
                                   &required(static_cast<const char *>(from)),
                                   bytes);
                });
      },
      CallKind::Normal, "cuMemcpyHtoD");
}

DRIVER_API cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes,
                                Stream *stream) {
  return call(
      [&](Driver &state) {
        onRange(state, stream, from, bytes,
                [=](Allocation &allocation, uint64_t offset) {
                  allocation.read(offset, &required(static_cast<char *>(to)),
                                  bytes);
                });
      },
      CallKind::Normal, "cuMemcpyDtoH");
}

DRIVER_API cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes,
                                Stream *stream) {
  return call(
      [&](Driver &state) {
        onRange(
            state, stream, to, bytes,
            [=](Allocation &allocation, uint64_t offset) {
              Allocation &source = *driver().findAllocation(from, bytes).second;
              driver().noteUse(from);
              if (to != from && (to - from < bytes || from - to < bytes))
                fail(InvalidValue, "the source and the destination overlap");
              if (to != from)
                allocation.copyFrom(offset, source, from - source.base, bytes);
            });
      },
      CallKind::Normal, "cuMemcpyDtoD");
}

/// Ends a copy on the legacy stream that the host waits for.
static int finishCopy(int status) {
  if (status != Success)
    return status;
  return call(
      [](Driver &state) { state.finished.add(state.clockOf(nullptr)); });
}

DRIVER_API cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes) {
  return finishCopy(cuMemcpyHtoDAsync_v2(to, from, bytes, nullptr));
}

DRIVER_API cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
  return finishCopy(cuMemcpyDtoHAsync_v2(to, from, bytes, nullptr));
}

DRIVER_API cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t bytes) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, nullptr);
}

DRIVER_API cuMemcpyPeerAsync(uint64_t to, Context *, uint64_t from, Context *,
                             size_t bytes, Stream *stream) {
  return cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
}

template <typename T>
static int setMemory(uint64_t address, T value, size_t count, Stream *stream) {
  return call(
      [&](Driver &state) {
        if (address % sizeof(T) || count > SIZE_MAX / sizeof(T))
          fail(InvalidValue,
               "the address is misaligned, or the count too large");
        size_t bytes = count * sizeof(T);
        onRange(state, stream, address, bytes,
                [=](Allocation &allocation, uint64_t offset) {
                  std::array<T, 1024> pattern{};
                  pattern.fill(value);
                  for (size_t done = 0; done < bytes; done += sizeof(pattern))
                    allocation.write(offset + done, pattern.data(),
                                     std::min(sizeof(pattern), bytes - done));
                });
      },
      CallKind::Normal, "cuMemset");
}

DRIVER_API cuMemsetD8Async(uint64_t to, uint8_t value, size_t count,
                           Stream *stream) {
  return setMemory(to, value, count, stream);
}

DRIVER_API cuMemsetD16Async(uint64_t to, uint16_t value, size_t count,
                            Stream *stream) {
  return setMemory(to, value, count, stream);
}

DRIVER_API cuMemsetD32Async(uint64_t to, uint32_t value, size_t count,
                            Stream *stream) {
  return setMemory(to, value, count, stream);
}

DRIVER_API cuMemsetD8_v2(uint64_t to, uint8_t value, size_t count) {
  return setMemory(to, value, count, nullptr);
}

DRIVER_API cuMemsetD16_v2(uint64_t to, uint16_t value, size_t count) {
  return setMemory(to, value, count, nullptr);
}

DRIVER_API cuMemsetD32_v2(uint64_t to, uint32_t value, size_t count) {
  return setMemory(to, value, count, nullptr);
}

} // namespace einsum::sim
