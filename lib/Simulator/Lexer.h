//===- Lexer.h - The tokens of PTX ------------------------------*- C++ -*-===//

#ifndef EINSUM_LIB_SIMULATOR_LEXER_H
#define EINSUM_LIB_SIMULATOR_LEXER_H

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace einsum::sim {

struct Token {
  /// A word is a name, a directive, or an opcode with all its modifiers.
  enum Kind : uint8_t { Word, Number, String, Punctuation, End } kind;
  uint32_t line;
  std::string_view text;
};

/// Throws the fault for invalid PTX.
[[noreturn]] void failAtLine(uint32_t line, const std::string &message);

/// A position in a list of tokens. The source must outlive it.
class Lexer {
public:
  explicit Lexer(std::string_view source);

  const Token &peek(size_t ahead = 0) const;
  /// Fails at the end of the source.
  const Token &next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view expectName();
  uint64_t expectInteger();
  /// The same, but no greater than `limit`.
  uint32_t expectCount(uint32_t limit);
  void skipLine();
  /// Skips from a `{` to just after its `}`.
  void skipBraces();
  [[noreturn]] void error(const std::string &message) const;
  /// Fails with "expected <what>", and what was found.
  [[noreturn]] void expected(const std::string &what) const;

  size_t position = 0;

private:
  std::vector<Token> tokens;
};

} // namespace einsum::sim

#endif // EINSUM_LIB_SIMULATOR_LEXER_H
