//===- Controls.cpp - The functions of einsum-c/Simulator.h ---------------===//

#include "Driver.h"

#include <algorithm>

using namespace einsum::sim;

int einsum_sim_version() { return EINSUM_SIM_VERSION; }

const char *einsum_sim_last_error() { return threadState().lastError.c_str(); }

void einsum_sim_set_printing(int enabled) { setPrinting(enabled); }

int einsum_sim_add_device(const char *target, int strict, int *device) {
  return call(
      [&](Driver &state) {
        int &result = required(device);
        result = state
                     .addDevice(&required(target),
                                strict < 0 ? state.strictByDefault : strict)
                     .ordinal;
      },
      CallKind::Initializing);
}

int einsum_sim_find_device(const char *target, int *device) {
  return call(
      [&](Driver &state) {
        int &result = required(device);
        auto found = std::ranges::find(
            state.devices, &findChip(&required(target)), &Device::chip);
        result = (found == state.devices.end()
                      ? state.addDevice(target, state.strictByDefault)
                      : *found)
                     .ordinal;
      },
      CallKind::Initializing);
}

int einsum_sim_set_strict(int device, int strict) {
  return call([&](Driver &state) { state.device(device).strict = strict; },
              CallKind::Initializing);
}

int einsum_sim_alloc_lazy(uint64_t *address, uint64_t size,
                          einsum_sim_fill fill, void *user) {
  return call([&](Driver &state) {
    Context &context = state.currentContext();
    uint64_t &result = required(address);
    if (!size || size > uint64_t{1} << 44)
      fail(InvalidValue, "the size must be from 1 to 2^44");
    Allocation &allocation =
        context.device.memory.allocateLazy(size, fill, user);
    allocation.owner = &context;
    result = allocation.base;
  });
}

int einsum_sim_visit_written(uint64_t address, einsum_sim_visit visit,
                             void *user) {
  return call([&](Driver &state) {
    state.findAllocation(address, 1)
        .second->visitWritten(required(visit), user);
  });
}

int einsum_sim_reset_written(uint64_t address) {
  return call([&](Driver &state) {
    state.findAllocation(address, 1).second->resetWritten();
  });
}

int einsum_sim_mark_uninitialized(uint64_t address, uint64_t size) {
  return call([&](Driver &state) {
    if (!size)
      return;
    Allocation &allocation = *state.findAllocation(address, size).second;
    allocation.markUndefined(address - allocation.base, size);
  });
}

int einsum_sim_select_blocks(const uint64_t *blocks, size_t count) {
  return call([&](Driver &) {
    if (count)
      required(blocks);
    threadState().selectedBlocks.emplace(blocks, blocks + count);
  });
}

void einsum_sim_stub_launches(int enabled) {
  std::scoped_lock lock(driver().mutex);
  driver().stubLaunches = enabled;
}

uint64_t einsum_sim_launch_count() {
  std::scoped_lock lock(driver().mutex);
  return driver().launchCount;
}

int einsum_sim_get_counters(einsum_sim_counters *counters, size_t size) {
  return call([&](Driver &) {
    std::memset(&required(counters), 0, size);
    std::memcpy(counters, &threadState().counters,
                std::min(size, sizeof(*counters)));
  });
}

void einsum_sim_set_hooks(einsum_sim_hook before, einsum_sim_hook after,
                          void *user) {
  ThreadState &thread = threadState();
  thread.before = before;
  thread.after = after;
  thread.hookUser = user;
}
