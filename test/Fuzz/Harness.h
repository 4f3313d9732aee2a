// What every fuzzer shares. README.md says how to run them.

#ifndef EINSUM_TEST_FUZZ_HARNESS_H
#define EINSUM_TEST_FUZZ_HARNESS_H

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string_view>

/// Tries one input. Each fuzzer defines it.
static void fuzz(std::string_view input);

/// Ends the run with a finding unless `condition` holds.
inline void
require(bool condition,
        std::source_location place = std::source_location::current()) {
  if (condition)
    return;
  std::fprintf(stderr, "%s:%u: the requirement does not hold\n",
               place.file_name(), place.line());
  std::abort();
}

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz({reinterpret_cast<const char *>(data), size});
  return 0;
}

#endif // EINSUM_TEST_FUZZ_HARNESS_H
