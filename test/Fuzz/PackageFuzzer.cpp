// A saved kernel. Changed bytes would hardly ever pass the checksum and the
// decompression, so each input is also taken as the contents inside them, and
// as the description of one launch.

#include "Harness.h"

#include "einsum/Plan/Step.h"
#include "einsum/Plan/Walk.h"
#include "einsum/Runtime/Executable.h"

#include <zlib.h>

using namespace einsum;
using namespace einsum::plan;

/// Puts the header of Serialize.cpp and a zlib stream around `contents`.
static std::string seal(std::string_view contents) {
  uLongf size = compressBound(contents.size());
  std::vector<Bytef> body(size);
  require(compress2(body.data(), &size,
                    reinterpret_cast<const Bytef *>(contents.data()),
                    contents.size(), Z_NO_COMPRESSION) == Z_OK);
  static const std::string start = serialize({}).substr(0, 12);
  std::string file = start;
  auto append = [&](auto number) {
    file.append(reinterpret_cast<const char *>(&number), sizeof number);
  };
  append(static_cast<uint32_t>(crc32_z(0, body.data(), size)));
  append(uint64_t{size});
  append(uint64_t{contents.size()});
  return file.append(reinterpret_cast<const char *>(body.data()), size);
}

static void checkStep(std::string_view bytes, const Signature &signature) {
  Result<Step> step = decodeStep(bytes, signature);
  if (!step.ok())
    return;
  std::string written = encodeStep(*step);
  Result<Step> again = decodeStep(written, signature);
  require(again.ok() && encodeStep(*again) == written);
}

/// Does all that a call does before it needs a device.
static void checkCalls(const Function &function) {
  auto executable = runtime::Executable::create(function);
  require(executable.ok());
  const Signature &signature = function.signature;
  std::vector<runtime::DeviceAddress> tensors(signature.tensors.size());
  std::vector<const void *> scalars(signature.scalars.size(), &function);
  // Small tensors lie apart, and large ones overlap.
  for (size_t i = 0; i < tensors.size(); ++i)
    tensors[i] = (i + 1) << 20;

  for (int64_t usual : {int64_t{0}, int64_t{64}, INT64_MAX}) {
    std::vector<int64_t> symbols;
    symbols.reserve(signature.symbols.size());
    for (const Symbol &symbol : signature.symbols)
      symbols.push_back(usual == 64 ? symbol.typical.value_or(usual) : usual);
    Result<size_t> bytes = (*executable)->workspaceBytes(symbols);
    require(!bytes.ok() || *bytes <= INT64_MAX);
    Status status = (*executable)
                        ->check({tensors, scalars, symbols, uint64_t{1} << 40,
                                 bytes.ok() ? *bytes : 0});
    require(bytes.ok() || !status.ok());
    require(!bytes.ok() ||
            int64_t(*bytes) <= signature.memoryLimit.value_or(INT64_MAX));
    einsum_slice_range last = {function.sliceCount - 1, function.sliceCount};
    if (Result<size_t> chosen = chooseVariant(function, {symbols}); chosen.ok())
      static_cast<void>(countLaunches(function, *chosen, {symbols, 1, last}));
  }
}

static void checkFile(std::string_view file) {
  Result<Package> package = deserialize(file);
  if (!package.ok())
    return require(package.status().code() == EINSUM_ERROR_INVALID_PACKAGE);
  std::string written = serialize(*package);
  Result<Package> again = deserialize(written);
  require(again.ok() && serialize(*again) == written);

  for (const Function &function : package->functions) {
    checkCalls(function);
    for (const Variant &variant : function.variants)
      for (const Launch &launch : variant.launches)
        checkStep(launch.step, function.signature);
  }
}

static void fuzz(std::string_view input) {
  checkFile(input);
  checkFile(seal(input));
  checkStep(input, {std::vector<Tensor>(4), std::vector<Scalar>(2),
                    std::vector<Symbol>(4)});
}
