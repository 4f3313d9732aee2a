#include "Watchdog.h"

#include "llvm/Support/FormatVariadic.h"

#include <chrono>

namespace einsum::run {

Watchdog::Watchdog(double seconds, std::function<void(const Record &)> report)
    : limit(seconds), report(std::move(report)) {
  if (limit > 0)
    thread = std::jthread([this](const std::stop_token &stop) { watch(stop); });
}

void Watchdog::start(const Record &identity) {
  std::scoped_lock lock(mutex);
  record = identity;
  phase = Phase::Host;
  spent = 0;
}

void Watchdog::enter(Phase next) {
  std::scoped_lock lock(mutex);
  phase = next;
}

void Watchdog::watch(const std::stop_token &stop) {
  constexpr std::chrono::duration<double> tick(0.02);
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(tick);
    // The lock keeps a case that ends just now from being reported twice.
    std::scoped_lock lock(mutex);
    if (phase == Phase::Waiting)
      continue;
    spent += tick.count();
    if (spent < limit)
      continue;
    bool hangs = phase == Phase::Device;
    record.cause = hangs ? "hang" : "time limit";
    record.failure = llvm::formatv("{0} at the time limit of {1:f1} s",
                                   hangs ? "the GPU had not finished"
                                         : "the host was still at work",
                                   limit);
    report(record);
    std::_Exit(1);
  }
}

} // namespace einsum::run
