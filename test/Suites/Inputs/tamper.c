// A driver that is the simulator, except that it loads PTX with each
// TAMPER_FROM replaced by TAMPER_TO, which is no longer. Link it with
// libeinsum_sim.so.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Load)(void **, const void *, unsigned, int *, void **);

int cuModuleLoadDataEx(void **module, const void *image, unsigned count,
                       int *options, void **values) {
  const char *from = getenv("TAMPER_FROM"), *to = getenv("TAMPER_TO");
  char *text = strdup(image);
  for (char *at = text; (at = strstr(at, from)); at += strlen(from))
    memcpy(memset(at, ' ', strlen(from)), to, strlen(to));
  Load load = (Load)dlsym(RTLD_NEXT, "cuModuleLoadDataEx");
  int result = load(module, text, count, options, values);
  free(text);
  return result;
}
