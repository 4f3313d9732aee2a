#include "Budget.h"

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __linux__
#include <sched.h>
#endif

using namespace einsum::order;

/// The speed of a typical core. It only shapes the rounds of a timed search.
static constexpr double stepsPerSecond = 4e7;
/// Less work than this does not repay starting a thread.
static constexpr double stepsPerThread = 1e5;
static constexpr double secondsBetweenReports = 0.1;
static constexpr unsigned maxThreads = 1024;

/// The cores that this process may use, which a batch system may restrict.
static unsigned countCores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

Scheduler::Scheduler(const Options &options)
    : options(options), seeds(options.seed),
      threads(std::min(options.threads ? options.threads : countCores(),
                       maxThreads)) {
  startTime = elapsed();
}

double Scheduler::elapsed() const {
  if (options.clock)
    return options.clock() - startTime;
  auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double>(now).count() - startTime;
}

double Scheduler::toSteps(double amount) const {
  return isTimed() ? amount * threads * stepsPerSecond : amount;
}

size_t Scheduler::fillThreads(size_t count) const {
  return isTimed() ? (count + threads - 1) / threads * threads : count;
}

double Scheduler::poll() {
  if (!isTimed() && !options.progress)
    return 0;
  double now = elapsed();
  if (options.seconds && now >= *options.seconds)
    stopped = true;
  if (!options.progress || std::this_thread::get_id() != caller || cancelled ||
      now - lastReport < secondsBetweenReports)
    return now;
  lastReport = now;
  double done = isTimed() ? now : stepsSpent;
  double fraction = total > 0 ? std::min(1.0, done / total) : 0;
  if (!options.progress({fraction, bestLog2Cost}))
    cancelled = stopped = true;
  return now;
}

void Scheduler::run(size_t count, double amount,
                    const std::function<void(size_t, Worker &)> &job) {
  size_t lanes = std::min<size_t>(threads, count);
  if (toSteps(amount) < stepsPerThread)
    lanes = 1;
  uint64_t seed = seeds.next();
  double end = spent() + amount;
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      // Timed jobs share what is left, so one that overruns delays no round.
      size_t turnsLeft = (count - index + lanes - 1) / lanes;
      double allowance =
          isTimed() ? (end - elapsed()) / static_cast<double>(turnsLeft)
                    : amount / static_cast<double>(count);
      Worker worker(*this, Random(seed + index).next(), allowance);
      job(index, worker);
    }
  };

  std::mutex mutex;
  std::condition_variable wake;
  size_t finished = 0;
  std::atomic<bool> ranOutOfMemory = false;
  std::vector<std::thread> pool;
  pool.reserve(lanes);
  while (lanes > 1 && pool.size() < lanes) {
    try {
      pool.emplace_back([&] {
        try {
          work();
        } catch (const std::bad_alloc &) {
          ranOutOfMemory = stopped = true;
          next = count;
        }
        std::scoped_lock lock(mutex);
        ++finished;
        wake.notify_one();
      });
    } catch (const std::exception &) {
      break; // The threads that did start take every job.
    }
  }
  if (pool.empty())
    work();
  auto awaitPool = [&] {
    std::unique_lock lock(mutex);
    return wake.wait_for(lock, std::chrono::milliseconds(20),
                         [&] { return finished == pool.size(); });
  };
  while (!awaitPool())
    poll();
  for (std::thread &thread : pool)
    thread.join();
  if (ranOutOfMemory)
    throw std::bad_alloc();
  stepsSpent += amount;
}
