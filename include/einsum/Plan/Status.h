// Errors as values, for the compiler's entry points and for the libraries that
// use neither LLVM nor exceptions.

#ifndef EINSUM_PLAN_STATUS_H
#define EINSUM_PLAN_STATUS_H

#include "einsum-c/Runtime.h"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace einsum::plan {

/// What a failure is blamed on. Python raises ValueError, TypeError or
/// RuntimeError for these.
enum class Blame : uint8_t {
  /// Wrong subscripts, shapes, options or IR.
  Value,
  /// An element type, or a mixture of them, that is not supported.
  Type,
  /// A file or a program that cannot be used.
  Environment,
};

/// Success, or a code and a message that gives the cause.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(einsum_status code, std::string message, Blame blame = Blame::Value)
      : errorCode(code), blamed(blame), text(std::move(message)) {}

  bool ok() const { return errorCode == EINSUM_SUCCESS; }
  einsum_status code() const { return errorCode; }
  Blame blame() const { return blamed; }
  const std::string &message() const { return text; }

private:
  einsum_status errorCode = EINSUM_SUCCESS;
  Blame blamed = Blame::Value;
  std::string text;
};

/// A failure whose message is formatted as by printf.
[[gnu::cold, gnu::format(printf, 2, 3)]] Status
makeError(einsum_status code, const char *format, ...);

/// A value, or the failure that took its place.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : value(std::move(value)) {}
  Result(Status failure) : failure(std::move(failure)) {}

  bool ok() const { return value.has_value(); }
  const Status &status() const { return failure; }
  T &operator*() { return *value; }
  const T &operator*() const { return *value; }
  T *operator->() { return &*value; }
  const T *operator->() const { return &*value; }

private:
  std::optional<T> value;
  Status failure;
};

} // namespace einsum::plan

namespace einsum {
using plan::Blame;
using plan::Result;
using plan::Status;
} // namespace einsum

/// Returns the Status that `call` gives, unless it is a success.
#define EINSUM_TRY(call)                                                       \
  do {                                                                         \
    if (::einsum::plan::Status tried = (call); !tried.ok())                    \
      return tried;                                                            \
  } while (false)

#endif // EINSUM_PLAN_STATUS_H
