// How the search spends its effort: in steps or in seconds, and on threads.

#ifndef EINSUM_LIB_ORDER_BUDGET_H
#define EINSUM_LIB_ORDER_BUDGET_H

#include "Numerics.h"
#include "einsum/Order/Order.h"

#include <atomic>
#include <thread>

namespace einsum::order {

class Worker;

/// What the threads of one search share: its clock, and whether to stop.
class Scheduler {
public:
  explicit Scheduler(const Options &options);

  /// Whether amounts of effort are seconds rather than steps.
  bool isTimed() const { return options.seconds.has_value(); }
  bool isCancelled() const { return cancelled; }
  /// Whether the search was cancelled or has run out of time.
  bool mustStop() const { return stopped; }
  /// The effort spent so far.
  double spent() const { return isTimed() ? elapsed() : stepsSpent; }
  /// Roughly the steps that all threads together take in `amount` of effort.
  double toSteps(double amount) const;
  /// `count`, raised so that no thread idles if the search is timed.
  size_t fillThreads(size_t count) const;

  /// Calls `job` with each index below `count`, sharing `amount` of effort
  /// among the calls. The random numbers of a job do not depend on its thread.
  void run(size_t count, double amount,
           const std::function<void(size_t, Worker &)> &job);

  /// Reads the clock and reports progress if that is due. Returns the time.
  double poll();
  /// Set what the next report of progress says.
  void setTotal(double amount) { total = amount; }
  void setBest(double log2Cost) { bestLog2Cost = log2Cost; }

private:
  double elapsed() const;

  const Options &options;
  Random seeds;
  unsigned threads;
  std::thread::id caller = std::this_thread::get_id();
  double startTime = 0, lastReport = 0;
  double stepsSpent = 0, total = 0, bestLog2Cost = 0;
  std::atomic<bool> cancelled = false, stopped = false;
};

/// The random numbers and the account of one job. A step is the work of trying
/// one rotation of a small tree, and all other work is priced to match.
class Worker {
public:
  Worker(Scheduler &scheduler, uint64_t seed, double allowance)
      : random(seed), scheduler(scheduler), allowance(allowance),
        startTime(scheduler.poll()), time(startTime) {}

  void spend(size_t count) {
    steps += count;
    if (steps < nextPoll)
      return;
    nextPoll = steps + 4096;
    time = scheduler.poll();
  }
  /// The share of the job's allowance that is spent. It can pass 1.
  double used() const {
    if (mustStop() || allowance <= 0)
      return 1e9;
    return (scheduler.isTimed() ? time - startTime
                                : static_cast<double>(steps)) /
           allowance;
  }
  bool mustStop() const { return scheduler.mustStop(); }

  Random random;

private:
  Scheduler &scheduler;
  double allowance, startTime, time;
  uint64_t steps = 0, nextPoll = 0;
};

} // namespace einsum::order

#endif // EINSUM_LIB_ORDER_BUDGET_H
