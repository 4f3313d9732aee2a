// The time limit of a case. No driver call interrupts a kernel that hangs, so
// the only way to stop one is to end the process.

#ifndef EINSUM_LIB_DRIVERS_RUN_WATCHDOG_H
#define EINSUM_LIB_DRIVERS_RUN_WATCHDOG_H

#include "Report.h"

#include <mutex>
#include <thread>

namespace einsum::run {

/// What a case is doing. Waiting for other processes does not count as its
/// time.
enum class Phase : uint8_t { Waiting, Host, Device };

class Watchdog {
public:
  /// When a case has taken `seconds`, another thread gives its failed record to
  /// `report`, and ends the process with status 1. Zero means no limit.
  Watchdog(double seconds, std::function<void(const Record &)> report);

  /// Starts the clock of a case, on the host.
  void start(const Record &identity);
  void enter(Phase next);

private:
  void watch(const std::stop_token &stop);

  double limit;
  std::function<void(const Record &)> report;
  std::mutex mutex;
  Record record;
  Phase phase = Phase::Waiting;
  double spent = 0;
  std::jthread thread;
};

} // namespace einsum::run

#endif // EINSUM_LIB_DRIVERS_RUN_WATCHDOG_H
