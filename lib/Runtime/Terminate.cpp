// The runtime's private copy of libstdc++ terminates only when the host is out
// of memory. Its own message for that would add a demangler of 42 KB to every
// application.

#include <cstdio>
#include <cstdlib>
#include <exception>

void __gnu_cxx::__verbose_terminate_handler() {
  std::fputs("einsumc: the runtime is out of host memory\n", stderr);
  std::abort();
}
