// Keeps a fork from copying the compiler, the runtime or the simulator in the
// middle of another thread's call.

#include "Bindings.h"

#include <condition_variable>
#include <mutex>

namespace einsum::python {

namespace {
struct Gate {
  std::mutex mutex;
  std::condition_variable changed;
  /// The threads that have a ForkBlocker, and those that are about to fork.
  int blockers = 0, forks = 0;
};
} // namespace

/// Never destroyed, since threads may outlive static objects.
static Gate *gate = new Gate;
/// This thread's ForkBlockers. A call may run Python, which may call or fork.
static thread_local int depth = 0;

static void leave() {
  std::lock_guard lock(gate->mutex);
  if (--gate->blockers == 0 && gate->forks > 0)
    gate->changed.notify_all();
}

ForkBlocker::ForkBlocker() {
  if (depth++ > 0)
    return;
  std::unique_lock lock(gate->mutex);
  gate->changed.wait(lock, [] { return gate->forks == 0; });
  ++gate->blockers;
}

ForkBlocker::~ForkBlocker() {
  if (--depth == 0)
    leave();
}

// The forking thread counts as having a ForkBlocker until the fork is over, so
// that a destructor which runs meanwhile does not wait for its own thread.

static void beforeFork() {
  nb::gil_scoped_release release;
  if (depth++ > 0)
    leave();
  std::unique_lock lock(gate->mutex);
  ++gate->forks;
  gate->changed.wait(lock, [] { return gate->blockers == 0; });
}

static void afterForkInParent() {
  std::lock_guard lock(gate->mutex);
  --gate->forks;
  gate->blockers += --depth > 0;
  gate->changed.notify_all();
}

static void afterForkInChild() {
  // The old one may be locked, and has waiters that are not in this process.
  gate = new Gate;
  gate->blockers = --depth > 0;
}

void registerForkHandlers() {
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(beforeFork),
      nb::arg("after_in_parent") = nb::cpp_function(afterForkInParent),
      nb::arg("after_in_child") = nb::cpp_function(afterForkInChild));
}

} // namespace einsum::python
