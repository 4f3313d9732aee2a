/* Calls the runtime from an atexit handler, which runs after the main thread's
 * thread-local objects are destroyed. It must write to no freed memory. */

#include "cube.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Sizes = 256, Step = 8 };

static void refuse(void) {
  if (cube(NULL, NULL, 6, NULL, 0, NULL) != EINSUM_ERROR_INVALID_ARGUMENT)
    abort();
}

static void last(void) {
  /* These take over whatever the thread's destructors have freed. */
  static char *blocks[Sizes * 4];
  static const char zeros[Sizes * Step];
  for (int i = 0; i < Sizes * 4; ++i)
    blocks[i] =
        memset(realloc(NULL, (i / 4 + 1) * Step), 0, (i / 4 + 1) * Step);
  refuse();
  for (int i = 0; i < Sizes * 4; ++i)
    if (memcmp(blocks[i], zeros, (i / 4 + 1) * Step) != 0)
      abort();
  puts(einsum_last_error());
}

int main(void) {
  atexit(last);
  refuse();
  return 0;
}
