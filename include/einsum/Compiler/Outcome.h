// How the compiler reports failure to code that does not use LLVM.

#ifndef EINSUM_COMPILER_OUTCOME_H
#define EINSUM_COMPILER_OUTCOME_H

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace einsum {

struct CompileError {
  enum class Kind : uint8_t {
    /// Wrong subscripts, shapes, options or IR.
    Value,
    /// An element type, or a mixture of them, that is not supported.
    Type,
    /// A file or a program that cannot be used.
    Environment,
  };

  Kind kind = Kind::Value;
  /// The cause, with no "error:" before it and no line end after it. For MLIR
  /// text it starts with "file:line:column: ".
  std::string message;
};

/// A value, or the error that took its place.
template <typename T>
class [[nodiscard]] Outcome {
public:
  Outcome(T value) : value(std::move(value)) {}
  Outcome(CompileError error) : failure(std::move(error)) {}

  bool ok() const { return value.has_value(); }
  const CompileError &error() const { return failure; }
  T &operator*() { return *value; }
  const T &operator*() const { return *value; }
  T *operator->() { return &*value; }
  const T *operator->() const { return &*value; }

private:
  std::optional<T> value;
  CompileError failure;
};

} // namespace einsum

#endif // EINSUM_COMPILER_OUTCOME_H
