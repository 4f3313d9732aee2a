//===- Driver.h - The state behind the driver API ---------------*- C++ -*-===//
//
// One lock covers every call, so the library can be used from any thread.
//
//===----------------------------------------------------------------------===//

#ifndef EINSUM_LIB_SIMULATOR_DRIVER_H
#define EINSUM_LIB_SIMULATOR_DRIVER_H

#include "DriverOrder.h"
#include "Fault.h"
#include "Launch.h"
#include "Memory.h"
#include "Module.h"

#include <deque>
#include <functional>

/// Defines an exported function of the driver API. Handles are pointers to the
/// types below, and enumerations are ints.
#define DRIVER_API extern "C" EINSUM_SIM_API int

namespace einsum::sim {

struct Context;

/// It counts bytes. Its allocations are made and freed like any others.
struct Pool {
  int ordinal;
  uint64_t usedBytes = 0, reservedBytes = 0, releaseThreshold = 0;

  void trimTo(uint64_t bytes) {
    reservedBytes = std::max(usedBytes, std::min(reservedBytes, bytes));
  }
};

struct PoolAllocation {
  Pool *pool;
  /// The copies and launches that were given an address in it.
  StreamClock uses;
};

struct Device {
  const Chip *chip;
  int ordinal;
  bool strict;
  DeviceMemory memory;
  Context *primary = nullptr;
  unsigned primaryUses = 0;
  Pool *defaultPool = nullptr;
};

struct Context {
  Device &device;
  uint64_t id;
  DefaultOrder order;
};

struct Function {
  Context *context;
  /// The graphs that launch it see when it is unloaded.
  std::shared_ptr<const Module> module;
  const Kernel *kernel;
  uint32_t maxDynamicShared;
  bool nonPortableClusters = false;
};

struct LoadedModule {
  Context *context;
  std::shared_ptr<const Module> module;
  std::vector<Function *> functions;
};

struct Graph {
  std::vector<std::function<void()>> steps;
};

struct Stream {
  Context *context;
  /// Whether the legacy stream waits for it.
  bool isBlocking;
  /// Set while the stream is being captured.
  std::optional<Graph> capture;
  bool captureBroken = false, captureRelaxed = false;
  /// What its next work follows.
  StreamClock clock;
};

struct Event {
  Context *context;
  bool timed;
  /// The host's time when it was last recorded.
  std::optional<double> milliseconds;
  /// The stream in whose capture it was last recorded.
  Stream *capturedOn = nullptr;
  StreamClock clock;
};

/// The live objects of one type, so that a stale handle is an error.
template <typename T>
class Handles {
public:
  explicit Handles(const char *kind, Status status = InvalidHandle)
      : kind(kind), status(status) {}

  T *add(T object) {
    auto owned = std::make_unique<T>(std::move(object));
    T *handle = owned.get();
    objects[handle] = std::move(owned);
    return handle;
  }
  T &get(T *handle) const {
    if (!objects.contains(handle))
      fail(status, "%p is not a live %s", static_cast<void *>(handle), kind);
    return *handle;
  }
  void erase(T *handle) { objects.erase(&get(handle)); }
  template <typename F>
  void forEach(F visit) const {
    for (const auto &entry : objects)
      visit(*entry.second);
  }
  void eraseOwnedBy(const Context *context) {
    std::erase_if(objects, [&](const auto &entry) {
      return entry.second->context == context;
    });
  }

private:
  const char *kind;
  Status status;
  std::map<const T *, std::unique_ptr<T>> objects;
};

struct Driver {
  std::recursive_mutex mutex;
  bool initialized = false;
  bool strictByDefault = false;
  unsigned threads = 1;
  uint64_t stepLimit = 0;

  std::deque<Device> devices;
  Handles<Context> contexts{"context", InvalidContext};
  Handles<LoadedModule> modules{"module"};
  Handles<Function> functions{"function"};
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"graph"};
  Handles<Pool> pools{"memory pool"};
  /// By address.
  std::map<uint64_t, PoolAllocation> poolAllocations;
  /// The work that the host has waited for.
  StreamClock finished;
  /// The latest work: its stream's name in clocks, and its number.
  const void *workStream = nullptr;
  uint64_t workCount = 0;
  uint64_t contextCount = 0;
  /// Streams that are being captured.
  std::vector<Stream *> capturing;
  /// What cuMemAllocHost has handed out.
  std::set<void *> hostAllocations;

  bool stubLaunches = false;
  uint64_t launchCount = 0;

  /// Reads the environment and makes its devices, once.
  void initialize();
  Device &addDevice(std::string_view target, bool strict);
  Device &device(int ordinal);
  Context &currentContext();
  /// The live allocation that holds a range, on any device.
  std::pair<Device *, Allocation *> findAllocation(uint64_t address,
                                                   uint64_t bytes);
  /// Null for the default streams.
  Stream *findStream(Stream *handle);
  /// The same, for a stream that is about to get work. The legacy stream fails
  /// while a stream that it waits for is being captured, and breaks that
  /// capture.
  Stream *useStream(Stream *handle);
  /// The captures that work on `handle` would wait for without being in them.
  std::vector<Stream *> findImplicitCaptures(Stream *handle);
  /// Fails, and breaks the captures that forbid the call.
  void forbidDuringCapture();

  /// What the next work on a stream follows. Null is a default stream.
  StreamClock &clockOf(Stream *stream);
  /// Adds work to a stream's order.
  void beginWork(Stream *stream);
  /// Notes that the latest work uses the allocation that holds `address`.
  void noteUse(uint64_t address);
  /// Notes that the host has waited for `work`, upon which pools shrink.
  void noteWait(const StreamClock &work);
  /// Allocates in the current context.
  uint64_t allocate(size_t bytes);
  void release(uint64_t address);

  /// Runs `step` now, or records it if the stream is being captured.
  template <typename F>
  void enqueue(Stream *handle, F step) {
    Stream *stream = useStream(handle);
    if (stream && stream->capture) {
      stream->capture->steps.emplace_back(std::move(step));
      return;
    }
    beginWork(stream);
    step();
  }
};

Driver &driver();

/// What each host thread has of its own.
struct ThreadState {
  std::vector<Context *> contexts;
  std::string lastError;
  std::optional<std::vector<uint64_t>> selectedBlocks;
  einsum_sim_counters counters{};
  einsum_sim_hook before = nullptr, after = nullptr;
  void *hookUser = nullptr;
  int captureMode = 0;
};

ThreadState &threadState();

/// A reference to a lambda that takes the driver.
class CallBody {
public:
  template <typename F>
  CallBody(const F &body) // NOLINT(google-explicit-constructor)
      : body(&body), invoke([](const void *body, Driver &state) {
          (*static_cast<const F *>(body))(state);
        }) {}
  void operator()(Driver &state) const { invoke(body, state); }

private:
  const void *body;
  void (*invoke)(const void *, Driver &);
};

enum class CallKind : uint8_t {
  Normal,
  Initializing, ///< It does what cuInit does first.
  Probing,      ///< Callers expect it to fail, so nothing is printed.
};

/// Runs the body of an exported function under the lock, and turns a fault into
/// a CUresult and a message.
int call(CallBody body, CallKind kind = CallKind::Normal,
         const char *name = __builtin_FUNCTION());

/// The target of a pointer that must not be null.
template <typename T>
T &required(T *pointer) {
  if (!pointer)
    fail(InvalidValue, "a pointer argument is null");
  return *pointer;
}

/// Breaks the captures of `streams`, and fails if there are any.
void breakCaptures(const std::vector<Stream *> &streams, Status status,
                   const char *cause);

/// The chip of that name. The suffix `a` is optional.
const Chip &findChip(std::string_view target);

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_DRIVER_H
