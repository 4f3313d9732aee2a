// MLIR's parser and printer recurse, and expand aliases, with no limits of
// their own. So the text is measured before they see it.

#include "einsum/Registration/Source.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace einsum;
namespace fs = llvm::sys::fs;

/// Reads at most one chunk past the limit, so an endless stream is refused too.
static Error readBounded(fs::file_t file, std::string &text) {
  std::array<char, 1 << 16> chunk;
  while (text.size() <= kMaxSourceBytes) {
    Expected<size_t> count = fs::readNativeFile(file, chunk);
    if (!count)
      return count.takeError();
    if (*count == 0)
      break;
    text.append(chunk.data(), *count);
  }
  return Error::success();
}

static Error readPath(StringRef path, std::string &text) {
  if (path == "-")
    return readBounded(fs::getStdinHandle(), text);
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  Error error = readBounded(*file, text);
  return joinErrors(std::move(error), errorCodeToError(fs::closeFile(*file)));
}

Expected<std::string> einsum::readSourceFile(StringRef path) {
  std::string text;
  if (Error error = readPath(path, text))
    return createStringError("cannot read '" + path +
                             "': " + toString(std::move(error)));
  return text;
}

namespace {
class LimitScanner {
public:
  explicit LimitScanner(StringRef text) : text(text) {}

  /// Returns the first limit that the text exceeds, or the empty string.
  std::string run() {
    for (; position < text.size(); ++position) {
      size_t start = position;
      step();
      if (defining)
        defining->bytes += position + 1 - start;
      if (open.size() > kMaxSourceNesting)
        return formatv("brackets nest deeper than the limit of {0}",
                       kMaxSourceNesting);
      if (affineDepth != 0 && position - affineStart > kMaxAffineBytes)
        return formatv("an affine map is longer than the limit of {0} bytes",
                       kMaxAffineBytes);
      if (defining && (defining->bytes > kMaxSourceBytes ||
                       defining->depth > kMaxAliasNesting))
        return formatv(
            "an alias expands past the limit of {0} MiB or {1} levels",
            kMaxSourceBytes >> 20, kMaxAliasNesting);
    }
    return "";
  }

  size_t getLine() const { return text.take_front(position).count('\n') + 1; }

private:
  /// What an alias expands to.
  struct Alias {
    size_t bytes = 0, depth = 0;
  };

  /// Moves to the last character of the token at `position`.
  void step() {
    StringRef rest = text.substr(position);
    char c = rest.front();
    if (c == '"') {
      for (++position; position < text.size() && text[position] != '"' &&
                       text[position] != '\n';
           ++position)
        if (text[position] == '\\')
          ++position;
    } else if (rest.starts_with("//")) {
      position = std::min(text.find('\n', position), text.size());
    } else if (rest.starts_with("->") || rest.starts_with("<=")) {
      ++position;
    } else if (c == '#' || c == '!') {
      readAlias(rest);
    } else if (rest.starts_with("affine_map") ||
               rest.starts_with("affine_set")) {
      isBeforeAffine = true;
    } else if (StringRef("([{<").contains(c)) {
      openBracket(c);
    } else if (!open.empty() &&
               (c == '>' ? open.back() == '<' : StringRef(")]}").contains(c))) {
      // A '>' closes only a '<': it is also part of ">=".
      if (open.size() == affineDepth)
        affineDepth = 0;
      open.pop_back();
    }
  }

  void openBracket(char c) {
    // A region follows the aliases, where a dictionary would follow '='.
    if (c == '{' && open.empty() &&
        !text.take_front(position).rtrim().ends_with("="))
      defining = nullptr;
    open.push_back(c);
    if (std::exchange(isBeforeAffine, false) && c == '<' && affineDepth == 0) {
      affineDepth = open.size();
      affineStart = position;
    }
    if (defining)
      defining->depth = std::max(defining->depth, open.size());
  }

  void readAlias(StringRef rest) {
    size_t length =
        1 + rest.drop_front()
                .take_while([](char c) {
                  return isAlnum(c) || StringRef("_$.-").contains(c);
                })
                .size();
    StringRef name = rest.take_front(length);
    position += length - 1;
    if (open.empty() && rest.drop_front(length).ltrim().starts_with("=")) {
      defining = &aliases[name];
    } else if (defining == &aliases[name]) {
      // No alias uses itself, so this is the signature of a function after it.
      defining = nullptr;
    } else if (defining) {
      Alias used = aliases.lookup(name);
      defining->bytes += used.bytes;
      defining->depth = std::max(defining->depth, open.size() + used.depth);
    }
  }

  StringRef text;
  size_t position = 0;
  std::string open;
  StringMap<Alias> aliases;
  Alias *defining = nullptr;
  bool isBeforeAffine = false;
  /// Inside an affine map: the brackets that are open at its start.
  size_t affineDepth = 0;
  size_t affineStart = 0;
};
} // namespace

Expected<std::unique_ptr<MemoryBuffer>> einsum::prepareSource(StringRef text,
                                                              StringRef name) {
  if (text.size() > kMaxSourceBytes)
    return createStringError(
        formatv("{0}: the file is larger than the limit of {1} MiB", name,
                kMaxSourceBytes >> 20));
  if (text.starts_with("ML\xEFR")) // MLIR's bytecode.
    return MemoryBuffer::getMemBufferCopy(text, name);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return createStringError(name + ": the file is UTF-16; save it as UTF-8");
  text.consume_front("\xEF\xBB\xBF");

  std::string clean;
  clean.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i)
    if (!text.substr(i).starts_with("\r\n"))
      clean.push_back(text[i] == '\r' ? '\n' : text[i]);
  LimitScanner scanner(clean);
  if (std::string excess = scanner.run(); !excess.empty())
    return createStringError(
        formatv("{0}:{1}: {2}", name, scanner.getLine(), excess));
  return MemoryBuffer::getMemBufferCopy(clean, name);
}

Expected<std::unique_ptr<MemoryBuffer>> einsum::openSource(StringRef path) {
  Expected<std::string> text = readSourceFile(path);
  if (!text)
    return text.takeError();
  return prepareSource(*text, path == "-" ? "<stdin>" : path);
}
