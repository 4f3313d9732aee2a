// Targets and errors.

#include "einsum/Plan/Plan.h"

#include <charconv>
#include <cstdarg>
#include <cstdio>

using namespace einsum::plan;

Status einsum::plan::makeError(einsum_status code, const char *format, ...) {
  va_list arguments, again;
  va_start(arguments, format);
  va_copy(again, arguments);
  int size = std::vsnprintf(nullptr, 0, format, arguments);
  std::string text(size < 0 ? 0 : size, '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, again);
  va_end(again);
  va_end(arguments);
  return {code, std::move(text)};
}

std::optional<Architecture> Architecture::parse(std::string_view target) {
  if (!target.starts_with("sm_"))
    return std::nullopt;
  Architecture result;
  result.exact = target.ends_with('a');
  const char *end = target.data() + target.size() - result.exact;
  auto [stop, error] = std::from_chars(target.data() + 3, end, result.number);
  if (error != std::errc() || stop != end || result.number <= 0)
    return std::nullopt;
  return result;
}
