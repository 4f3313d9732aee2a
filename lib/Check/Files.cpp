#include "einsum/Check/Files.h"

#include "einsum/Check/Number.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"

namespace einsum::check {

constexpr uint64_t maxJSONBytes = 64 << 20;
constexpr int maxNesting = 64;

Result<std::unique_ptr<llvm::MemoryBuffer>> readFile(const std::string &path,
                                                     uint64_t limit) {
  namespace fs = llvm::sys::fs;
  fs::file_status status;
  if (!fs::status(path, status) &&
      (status.getSize() > limit ||
       status.type() == fs::file_type::character_file))
    return refuse("'" + path + "' is too large, or is not a file");
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return refuse("cannot read '" + path + "': " + buffer.getError().message());
  return std::move(*buffer);
}

/// LLVM's parser recurses, so deep nesting would overflow the stack.
static bool nestsTooDeeply(llvm::StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxNesting; ++i) {
    if (text[i] == '"')
      inString = !inString;
    else if (inString)
      i += text[i] == '\\';
    else
      depth += (text[i] == '[' || text[i] == '{') -
               (text[i] == ']' || text[i] == '}');
  }
  return depth > maxNesting;
}

Result<llvm::json::Value> readJSONFile(const std::string &path,
                                       int64_t version) {
  auto file = readFile(path, maxJSONBytes);
  EINSUM_TRY(file.status());
  llvm::StringRef text = (*file)->getBuffer();
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}))
    return refuse(path + ": it is in UTF-16; save it as UTF-8");
  text.consume_front("\xEF\xBB\xBF");
  if (nestsTooDeeply(text))
    return refuse(path + ": it nests more than " + std::to_string(maxNesting) +
                  " deep");
  llvm::Expected<llvm::json::Value> parsed = llvm::json::parse(text);
  if (!parsed)
    return refuse(path + ": " + llvm::toString(parsed.takeError()));
  if (const llvm::json::Object *object = parsed->getAsObject();
      object && object->getInteger("version").value_or(1) > version)
    return refuse(path + ": it is from a newer version of einsumc");
  return std::move(*parsed);
}

} // namespace einsum::check
