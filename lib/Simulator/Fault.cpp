//===- Fault.cpp - Errors of the simulated driver and kernels -------------===//

#include "Fault.h"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace einsum::sim {

static std::atomic<bool> printing = true;

[[gnu::format(printf, 1, 0)]] static std::string formatList(const char *pattern,
                                                            va_list arguments) {
  char *buffer = nullptr;
  if (vasprintf(&buffer, pattern, arguments) < 0)
    return pattern;
  std::string text = buffer;
  std::free(buffer);
  return text;
}

std::string format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = formatList(pattern, arguments);
  va_end(arguments);
  return text;
}

void fail(Status status, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = formatList(pattern, arguments);
  va_end(arguments);
  throw Fault{status, std::move(text)};
}

void printDiagnostic(const char *severity, const std::string &text) {
  if (printing)
    std::fprintf(stderr, "einsum-sim: %s: %s\n", severity, text.c_str());
}

void setPrinting(bool enabled) { printing = enabled; }

} // namespace einsum::sim
