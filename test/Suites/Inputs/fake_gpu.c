// The simulator in the guise of a GPU. Link it with libeinsum_sim.so, and
// define einsum_sim_version as 0 to hide it.
//
// Events lie a millisecond apart for each byte of the PTX that was loaded last.
// With SLOW_START, the first that is loaded takes a thousand seconds more.
// From load number TAMPER_AFTER on, counted from 0, each TAMPER_FROM in the PTX
// is replaced by TAMPER_TO, which must be no longer.
// From copy number LOSE_AFTER on, the first LOSE_BYTES of each copy to the
// device arrive as zeros.
//
// These variables hold text, and spoil the modules whose PTX has that text:
//   HANG_ON   waiting for the device never ends
//   FAULT_ON  waiting for it fails, then and ever after
//   CRASH_ON  loading kills the process
//   FLAKY_ON  the third copy to the host has a wrong bit

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int (*Load)(void **, const void *, unsigned, int *, void **);
typedef int (*Upload)(unsigned long long, const void *, size_t, void *);
typedef int (*Copy)(void *, unsigned long long, size_t, void *);

static size_t bytes;
static int loads, uploads, hangs, faults, copiesToSpoil;

static int names(const char *variable, const char *text) {
  return getenv(variable) && strstr(text, getenv(variable));
}

int cuModuleLoadDataEx(void **module, const void *image, unsigned count,
                       int *options, void **values) {
  const char *from = getenv("TAMPER_FROM"), *to = getenv("TAMPER_TO");
  const char *after = getenv("TAMPER_AFTER");
  char *text = strdup(image);
  bytes = strlen(text);
  if (names("CRASH_ON", text))
    raise(SIGKILL);
  hangs = names("HANG_ON", text);
  faults |= names("FAULT_ON", text);
  copiesToSpoil = names("FLAKY_ON", text) ? 3 : 0;
  if (loads++ >= (after ? atoi(after) : 0) && from)
    for (char *at = text; (at = strstr(at, from)); at += strlen(from))
      memcpy(memset(at, ' ', strlen(from)), to, strlen(to));
  Load load = (Load)dlsym(RTLD_NEXT, "cuModuleLoadDataEx");
  int result = load(module, text, count, options, values);
  free(text);
  return result;
}

int cuCtxSynchronize(void) {
  const int illegalAddress = 700;
  while (hangs)
    pause();
  return faults ? illegalAddress
                : ((int (*)(void))dlsym(RTLD_NEXT, "cuCtxSynchronize"))();
}

int cuMemcpyHtoDAsync_v2(unsigned long long to, const void *from, size_t size,
                         void *stream) {
  static const char zeros[64];
  const char *lost = getenv("LOSE_BYTES"), *after = getenv("LOSE_AFTER");
  Upload upload = (Upload)dlsym(RTLD_NEXT, "cuMemcpyHtoDAsync_v2");
  int result = upload(to, from, size, stream);
  if (uploads++ >= (after ? atoi(after) : 0) && lost && !result)
    return upload(to, zeros, atoi(lost), stream);
  return result;
}

int cuMemcpyDtoHAsync_v2(void *to, unsigned long long from, size_t size,
                         void *stream) {
  Copy copy = (Copy)dlsym(RTLD_NEXT, "cuMemcpyDtoHAsync_v2");
  int result = copy(to, from, size, stream);
  if (--copiesToSpoil == 0)
    *(char *)to ^= 1;
  return result;
}

int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  *milliseconds =
      (float)bytes + (loads == 1 && getenv("SLOW_START") ? 1e6F : 0);
  return 0;
}
