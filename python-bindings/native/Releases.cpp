#include "Releases.h"

#include <deque>
#include <map>

namespace einsum::python {

namespace {
struct Hold {
  const runtime::Device *device;
  runtime::Event done;
  std::vector<nb::object> objects;
};

/// Dropping an object may run Python and so come back here, which is why it
/// leaves these containers first.
struct Pending {
  /// Oldest first.
  std::map<std::pair<const runtime::Device *, StreamHandle>, std::deque<Hold>>
      holds;
  std::vector<std::shared_ptr<void>> retired;
};
} // namespace

/// How far the host may run ahead of a stream, in calls that hold arrays. Their
/// library cannot use that memory meanwhile.
static constexpr size_t mostHolds = 8;

/// Never destroyed, since Python ends before static objects do.
static Pending &pending() {
  static auto *instance = new Pending;
  return *instance;
}

/// These calls fail only in a context that has failed, and runs nothing more.
static void waitAndDestroy(const Hold &hold) {
  withoutGIL([&] {
    (void)hold.device->wait(hold.done);
    (void)hold.device->destroyEvent(hold.done);
  });
}

void holdUntilDone(const runtime::Device &device, StreamHandle stream,
                   std::vector<nb::object> objects) {
  runtime::Event done = take(device.mark(toStream(stream)));
  std::deque<Hold> &queue = pending().holds[{&device, stream}];
  queue.push_back({&device, done, std::move(objects)});
  if (queue.size() <= mostHolds)
    return;
  Hold oldest = std::move(queue.front());
  queue.pop_front();
  waitAndDestroy(oldest);
}

void releaseFinished() {
  std::vector<Hold> finished;
  auto &holds = pending().holds;
  for (auto entry = holds.begin(); entry != holds.end();) {
    std::deque<Hold> &queue = entry->second;
    for (; !queue.empty(); queue.pop_front()) {
      Hold &hold = queue.front();
      plan::Result<bool> isComplete = hold.device->isComplete(hold.done);
      if (isComplete.ok() && !*isComplete)
        break;
      (void)hold.device->destroyEvent(hold.done);
      finished.push_back(std::move(hold));
    }
    entry = queue.empty() ? holds.erase(entry) : std::next(entry);
  }
}

void retire(std::shared_ptr<void> resource) {
  pending().retired.push_back(std::move(resource));
}

void releaseRetired() {
  if (auto retired = std::exchange(pending().retired, {}); !retired.empty())
    withoutGIL([&] { retired.clear(); });
}

void releaseAll() {
  for (const auto &[place, queue] : std::exchange(pending().holds, {}))
    for (const Hold &hold : queue)
      waitAndDestroy(hold);
  releaseRetired();
}

} // namespace einsum::python
