// The simulator in the guise of a GPU. Link it with libeinsum_sim.so, and
// define einsum_sim_version as 0 to hide it.
//
// Events lie a millisecond apart for each byte of the PTX that was loaded last.
// With SLOW_START, the first that is loaded takes a thousand seconds more.
// From load number TAMPER_AFTER on, counted from 0, each TAMPER_FROM in the PTX
// is replaced by TAMPER_TO, which must be no longer.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Load)(void **, const void *, unsigned, int *, void **);

static size_t bytes;
static int loads;

int cuModuleLoadDataEx(void **module, const void *image, unsigned count,
                       int *options, void **values) {
  const char *from = getenv("TAMPER_FROM"), *to = getenv("TAMPER_TO");
  const char *after = getenv("TAMPER_AFTER");
  char *text = strdup(image);
  bytes = strlen(text);
  if (loads++ >= (after ? atoi(after) : 0) && from)
    for (char *at = text; (at = strstr(at, from)); at += strlen(from))
      memcpy(memset(at, ' ', strlen(from)), to, strlen(to));
  Load load = (Load)dlsym(RTLD_NEXT, "cuModuleLoadDataEx");
  int result = load(module, text, count, options, values);
  free(text);
  return result;
}

int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  *milliseconds =
      (float)bytes + (loads == 1 && getenv("SLOW_START") ? 1e6F : 0);
  return 0;
}
