#include "einsum/Compiler/InputFiles.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

namespace einsum {

using plan::Result;

constexpr uint64_t maxJSONBytes = 64 << 20;
constexpr int maxNesting = 64;

static plan::Status refuse(std::string message) {
  return {EINSUM_ERROR_INVALID_ARGUMENT, std::move(message)};
}

Result<std::unique_ptr<llvm::MemoryBuffer>> readFile(const std::string &path,
                                                     uint64_t limit) {
  namespace fs = llvm::sys::fs;
  auto cannotRead = [&](const std::string &cause) {
    return refuse("cannot read '" + path + "': " + cause);
  };
  auto tooLarge = [&] {
    return refuse("'" + path + "' is too large, or is not a file");
  };
  llvm::Expected<fs::file_t> file =
      path == "-" ? fs::getStdinHandle() : fs::openNativeFileForRead(path);
  if (!file)
    return cannotRead(llvm::toString(file.takeError()));
  llvm::scope_exit close([&] {
    if (path != "-")
      static_cast<void>(fs::closeFile(*file));
  });
  fs::file_status status;
  if (std::error_code error = fs::status(*file, status))
    return cannotRead(error.message());
  if (status.getSize() > limit ||
      status.type() == fs::file_type::character_file)
    return tooLarge();

  // A pipe has no size to check beforehand.
  llvm::SmallVector<char, 0> bytes;
  bytes.reserve(status.getSize());
  for (std::array<char, 1 << 16> chunk; bytes.size() <= limit;) {
    llvm::Expected<size_t> count = fs::readNativeFile(*file, chunk);
    if (!count)
      return cannotRead(llvm::toString(count.takeError()));
    if (*count == 0)
      return std::unique_ptr<llvm::MemoryBuffer>(
          std::make_unique<llvm::SmallVectorMemoryBuffer>(
              std::move(bytes), path, /*RequiresNullTerminator=*/false));
    bytes.append(chunk.data(), chunk.data() + *count);
  }
  return tooLarge();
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
    return refuse(path +
                  ": it is not JSON: " + llvm::toString(parsed.takeError()));
  const llvm::json::Object *object = parsed->getAsObject();
  const llvm::json::Value *stated = object ? object->get("version") : nullptr;
  int64_t found = stated ? stated->getAsInteger().value_or(0) : 1;
  if (found < 1)
    return refuse(path + ": its 'version' must be a positive integer");
  if (found > version)
    return refuse(path + ": it is from a newer version of einsumc");
  return std::move(*parsed);
}

} // namespace einsum
