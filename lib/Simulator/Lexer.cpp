//===- Lexer.cpp - The tokens of PTX --------------------------------------===//

#include "Lexer.h"

#include "Fault.h"

#include <algorithm>
#include <charconv>

namespace einsum::sim {

void failAtLine(uint32_t line, const std::string &message) {
  fail(InvalidPtx, "PTX line %u: %s", line, message.c_str());
}

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%' || c == '.';
}

static size_t wordLength(std::string_view text) {
  bool decimal =
      isDigit(text[0]) && text.substr(0, 2).find_first_of("xXfFdD") != 1;
  size_t length = 0;
  while (length < text.size()) {
    char c = text[length];
    bool exponentSign =
        decimal && (c == '-' || c == '+') && (text[length - 1] | 32) == 'e';
    if (text.substr(length).starts_with("::"))
      length += 2;
    else if (isWordCharacter(c) || exponentSign)
      ++length;
    else
      break;
  }
  return length;
}

Lexer::Lexer(std::string_view source) {
  constexpr size_t missing = std::string_view::npos;
  uint32_t line = 1;
  if (source.starts_with("\xEF\xBB\xBF"))
    source.remove_prefix(3);
  while (!source.empty()) {
    char c = source[0];
    size_t length = 1;
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      line += c == '\n';
    } else if (source.starts_with("//")) {
      length = std::min(source.find('\n'), source.size());
    } else if (source.starts_with("/*")) {
      size_t end = source.find("*/", 2);
      if (end == missing)
        failAtLine(line, "this comment is not closed");
      length = end + 2;
      line += std::ranges::count(source.substr(0, length), '\n');
    } else if (c == '"') {
      size_t end = source.find_first_of("\"\n", 1);
      if (end == missing || source[end] != '"')
        failAtLine(line, "this string is not closed");
      length = end + 1;
      tokens.push_back({Token::String, line, source.substr(0, length)});
    } else if (isWordCharacter(c)) {
      length = wordLength(source);
      tokens.push_back({isDigit(c) ? Token::Number : Token::Word, line,
                        source.substr(0, length)});
    } else if (c > ' ' && c < 127) {
      tokens.push_back({Token::Punctuation, line, source.substr(0, 1)});
    } else {
      failAtLine(line, format("unexpected byte 0x%02x", uint8_t(c)));
    }
    source.remove_prefix(length);
  }
  tokens.push_back({Token::End, line, {}});
}

const Token &Lexer::peek(size_t ahead) const {
  return tokens[std::min(position + ahead, tokens.size() - 1)];
}

const Token &Lexer::next() {
  if (peek().kind == Token::End)
    error("the PTX ends too early");
  return tokens[position++];
}

bool Lexer::accept(std::string_view text) {
  if (peek().text != text)
    return false;
  ++position;
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text))
    expected("'" + std::string(text) + "'");
}

std::string_view Lexer::expectName() {
  if (peek().kind != Token::Word || peek().text[0] == '.')
    expected("a name");
  return next().text;
}

uint64_t Lexer::expectInteger() {
  if (peek().kind != Token::Number)
    expected("an integer");
  std::string_view digits = peek().text;
  if (digits.ends_with('U'))
    digits.remove_suffix(1);
  int base = 10;
  if (digits.size() > 1 && digits[0] == '0') {
    int letter = digits[1] | 32;
    base = letter == 'x' ? 16 : 8;
    if (letter == 'b')
      base = 2;
    digits.remove_prefix(base == 8 ? 1 : 2);
  }
  uint64_t value = 0;
  auto [end, problem] =
      std::from_chars(digits.begin(), digits.end(), value, base);
  if (problem != std::errc() || end != digits.end())
    expected("an integer of at most 64 bits");
  ++position;
  return value;
}

uint32_t Lexer::expectCount(uint32_t limit) {
  uint32_t line = peek().line;
  uint64_t value = expectInteger();
  if (value > limit)
    failAtLine(line, format("%lu is above the limit of %u", value, limit));
  return value;
}

void Lexer::skipLine() {
  uint32_t line = peek().line;
  while (peek().kind != Token::End && peek().line == line)
    ++position;
}

void Lexer::skipBraces() {
  expect("{");
  for (size_t depth = 1; depth;) {
    std::string_view text = next().text;
    depth += text == "{";
    depth -= text == "}";
  }
}

void Lexer::error(const std::string &message) const {
  failAtLine(peek().line, message);
}

void Lexer::expected(const std::string &what) const {
  std::string found = peek().kind == Token::End
                          ? "the end of the PTX"
                          : "'" + std::string(peek().text.substr(0, 80)) + "'";
  error("expected " + what + ", but found " + found);
}

} // namespace einsum::sim
