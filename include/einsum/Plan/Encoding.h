// The byte encoding of packages and of the steps inside them.

#ifndef EINSUM_PLAN_ENCODING_H
#define EINSUM_PLAN_ENCODING_H

#include "einsum/Plan/Program.h"

#include <string_view>
#include <type_traits>

namespace einsum::plan {

// Writer and Reader have the same members, so that one template over both
// describes a structure:
//
//   template <typename IO, typename T> void transferAxis(IO &io, T &axis) {
//     io.field(axis.name);
//     io.choice(axis.kind, Axis::Kind::Last);
//     io.list(axis.strides, [&](auto &stride) { io.field(stride); });
//   }

class Writer {
public:
  /// An integer or a bool.
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  void field(T value) {
    writeInteger(static_cast<int64_t>(value));
  }
  void field(const std::string &text);
  void field(const Expr &expr);
  template <typename T>
  void field(const std::optional<T> &value) {
    field(value.has_value());
    if (value)
      field(*value);
  }
  /// An enumerator from zero to `last`.
  template <typename Enum>
  void choice(Enum value, Enum /*last*/) {
    writeInteger(static_cast<int64_t>(value));
  }
  template <typename T, typename Each>
  void list(const std::vector<T> &items, Each each) {
    field(items.size());
    for (const T &item : items)
      each(item);
  }
  template <typename T>
  void field(const std::vector<T> &items) {
    list(items, [&](const T &item) { field(item); });
  }

  std::string take() { return std::move(bytes); }

private:
  void writeInteger(int64_t value);

  std::string bytes;
  Program expressions;
};

/// After the first flaw in the data it reads zeros and empty lists, so callers
/// check once, at the end.
class Reader {
public:
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  void field(T &value) {
    int64_t wide = readInteger();
    value = static_cast<T>(wide);
    if (static_cast<int64_t>(value) != wide)
      fail();
  }
  void field(std::string &text);
  void field(Expr &expr);
  template <typename T>
  void field(std::optional<T> &value) {
    value.reset();
    if (readBelow(2))
      field(value.emplace());
  }
  template <typename Enum>
  void choice(Enum &value, Enum last) {
    value = static_cast<Enum>(readBelow(static_cast<uint64_t>(last) + 1));
  }
  /// Each item must take at least one byte.
  template <typename T, typename Each>
  void list(std::vector<T> &items, Each each) {
    items.clear();
    for (size_t count = readBelow(rest.size()); count && !failed; --count)
      each(items.emplace_back());
  }
  template <typename T>
  void field(std::vector<T> &items) {
    list(items, [&](T &item) { field(item); });
  }

  void fail() { failed = true; }
  /// Whether the data had no flaw and all of it was read.
  bool finished() const { return !failed && rest.empty(); }

private:
  int64_t readInteger();
  uint64_t readBelow(uint64_t limit);

  std::string_view rest;
  bool failed = false;
  std::vector<Expr> expressions;
};

} // namespace einsum::plan

#endif // EINSUM_PLAN_ENCODING_H
