/* Calls one generated function many times, with the simulator's launches
 * stubbed out, and prints what the calls cost the host as JSON.
 *
 * usage: repeat CALLS EXTENT
 *
 * Build it with -Wl,--wrap=malloc, which shows it the runtime's allocations,
 * and with -DEXTENTS= as "n," once for each run-time extent of `work`. */

#include "work.h"

#include <einsum-c/Simulator.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int cuInit(unsigned);
int cuDevicePrimaryCtxRetain(void **, int);
int cuCtxSetCurrent(void *);
int cuModuleLoadData(void **, const void *);
int cuModuleGetFunction(void **, void *, const char *);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned, unsigned, void *, void **, void **);

static long allocations;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t size) {
  ++allocations;
  return __real_malloc(size);
}

static void check(int failed) {
  if (failed) {
    fprintf(stderr, "%s%s\n", einsum_last_error(), einsum_sim_last_error());
    exit(1);
  }
}

static void *allocate(void) {
  uint64_t address;
  check(einsum_sim_alloc_lazy(&address, 1ULL << 32, NULL, NULL));
  return (void *)address;
}

/* This thread's processor time, which other programs disturb least. */
static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

/* The time of the stub itself, on a kernel that the runtime does not launch. */
static double time_driver(long calls) {
  void *module, *kernel;
  check(cuModuleLoadData(&module, ".version 8.0\n.target sm_75\n"
                                  ".address_size 64\n.entry k() { ret; }\n"));
  check(cuModuleGetFunction(&kernel, module, "k"));
  double start = nanoseconds();
  for (long i = 0; i < calls; ++i)
    check(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
  return (nanoseconds() - start) / calls;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  long calls = atol(argv[1]), n = atol(argv[2]);
  void *context;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  einsum_sim_stub_launches(1);
  void *a = allocate(), *b = allocate(), *c = allocate(), *space = allocate();

  check(work_prepare(NULL));
  check(work(a, b, c, EXTENTS space, 1ULL << 32, NULL));
  long at_first = allocations;
  uint64_t launches = einsum_sim_launch_count();
  double start = nanoseconds();
  for (long i = 0; i < calls; ++i)
    check(work(a, b, c, EXTENTS space, 1ULL << 32, NULL));
  double call = (nanoseconds() - start) / calls;

  printf(
      "{\"launches\": %ld, \"first_allocations\": %ld, "
      "\"later_allocations\": %ld, \"call_ns\": %.0f, \"driver_ns\": %.0f}\n",
      (long)launches, at_first, allocations - at_first, call,
      time_driver(calls));
  return 0;
}
