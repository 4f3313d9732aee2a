// A driver that passes everything on to the simulator, which it is linked with.
// It loads the PTX in the file $REPLACEMENT_PTX in place of what it is given,
// and appends the work and the time of each launch to the file $LAUNCH_LOG.
// With $MULTIPROCESSORS, persistent blocks take several tiles of a small job.

#define _GNU_SOURCE
#include "einsum-c/Simulator.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *original(const char *name) {
  return dlsym(dlopen("libeinsum_sim.so", RTLD_NOW | RTLD_NOLOAD), name);
}

#define ORIGINAL(function) ((__typeof__(function) *)original(#function))

int cuModuleLoad(void *module, const char *path);

int cuModuleLoadDataEx(void *module, const void *image, unsigned count,
                       int *options, void **values) {
  const char *path = getenv("REPLACEMENT_PTX");
  if (path && *(const char *)image != '\177')
    return ORIGINAL(cuModuleLoad)(module, path);
  return ORIGINAL(cuModuleLoadDataEx)(module, image, count, options, values);
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { Multiprocessors = 16 };
  int status = ORIGINAL(cuDeviceGetAttribute)(value, attribute, device);
  const char *count = getenv("MULTIPROCESSORS");
  if (!status && count && attribute == Multiprocessors)
    *value = atoi(count);
  return status;
}

static double seconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double cpuStart, wallStart;

static void start(void) {
  cpuStart = seconds(CLOCK_PROCESS_CPUTIME_ID);
  wallStart = seconds(CLOCK_MONOTONIC);
}

static int finish(int status) {
  const char *path = getenv("LAUNCH_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  einsum_sim_counters counters;
  if (log && einsum_sim_get_counters(&counters, sizeof(counters)) == 0)
    fprintf(log, "%lu %lu %f %f\n", counters.thread_instructions,
            counters.flops_issued, seconds(CLOCK_PROCESS_CPUTIME_ID) - cpuStart,
            seconds(CLOCK_MONOTONIC) - wallStart);
  if (log)
    fclose(log);
  return status;
}

int cuLaunchKernel(void *function, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned shared, void *stream,
                   void **parameters, void **extra) {
  start();
  return finish(ORIGINAL(cuLaunchKernel)(function, gridX, gridY, gridZ, blockX,
                                         blockY, blockZ, shared, stream,
                                         parameters, extra));
}

int cuLaunchKernelEx(const void *config, void *function, void **parameters,
                     void **extra) {
  start();
  return finish(
      ORIGINAL(cuLaunchKernelEx)(config, function, parameters, extra));
}
