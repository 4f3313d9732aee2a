// State that each calling thread has of its own.

#ifndef EINSUM_LIB_RUNTIME_PERTHREAD_H
#define EINSUM_LIB_RUNTIME_PERTHREAD_H

#include <cstddef>
#include <utility>
#include <vector>

namespace einsum::runtime {

/// This thread's one T. Unlike a thread_local T, it also serves atexit handlers
/// and static destructors, which run after the main thread's own have.
template <typename T>
T &perThread() {
  thread_local T *object = nullptr;
  thread_local bool hasOwner = false;
  if (object)
    return *object;
  object = new T;
  if (!std::exchange(hasOwner, true)) {
    struct Owner {
      ~Owner() { delete std::exchange(object, nullptr); }
    };
    thread_local Owner owner;
  }
  return *object;
}

/// Room for a call's `count` temporaries. It grows on a thread's first calls,
/// so that later ones allocate nothing. Each `Owner` has its own room for each
/// T, and one use of it at a time.
template <typename T, typename Owner = void>
T *threadScratch(size_t count) {
  struct Storage : std::vector<T> {};
  auto &storage = perThread<Storage>();
  if (storage.size() < count)
    storage.resize(count);
  return storage.data();
}

} // namespace einsum::runtime

#endif // EINSUM_LIB_RUNTIME_PERTHREAD_H
