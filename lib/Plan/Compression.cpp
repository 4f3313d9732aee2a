#include "Compression.h"

#include <algorithm>
#include <cstdlib>
#include <lzma.h>
#include <zlib.h>

using namespace einsum::plan;

/// Code repeats from one variant to another, and seldom further back than this.
constexpr uint32_t mostWindowBytes = 8 << 20;

static const uint8_t *bytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t *>(text.data());
}

static uint8_t *roomOf(std::string &text) {
  return reinterpret_cast<uint8_t *>(text.data());
}

/// Gives the bytes written, if the stream ends within `to`.
static std::optional<size_t> finish(lzma_stream &stream, std::string_view from,
                                    std::string &to) {
  stream.next_in = bytesOf(from);
  stream.avail_in = from.size();
  stream.next_out = roomOf(to);
  stream.avail_out = to.size();
  bool ended = lzma_code(&stream, LZMA_FINISH) == LZMA_STREAM_END;
  size_t size = stream.total_out;
  lzma_end(&stream);
  return ended ? std::optional(size) : std::nullopt;
}

std::string einsum::plan::compressAll(std::string_view plain,
                                      Compression compression) {
  std::string packed(2 * compressBound(plain.size()) + 64, 0);
  std::optional<size_t> size;
  if (compression == Compression::LZMA) {
    lzma_options_lzma options;
    lzma_lzma_preset(&options, LZMA_PRESET_DEFAULT);
    options.dict_size =
        std::clamp<size_t>(plain.size(), LZMA_DICT_SIZE_MIN, mostWindowBytes);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (lzma_alone_encoder(&stream, &options) == LZMA_OK)
      size = finish(stream, plain, packed);
  } else if (uLongf room = packed.size();
             compress(roomOf(packed), &room, bytesOf(plain), plain.size()) ==
             Z_OK) {
    size = room;
  }
  // With this much room, it fails only when the process is out of memory.
  if (!size)
    std::abort();
  packed.resize(*size);
  return packed;
}

std::optional<std::string> einsum::plan::expandAll(std::string_view packed,
                                                   uint64_t expected,
                                                   Compression compression) {
  // No stream grows more than this, so a wrong size cannot exhaust memory.
  uint64_t mostGrowth = compression == Compression::LZMA ? 7100 : 1032;
  if (expected > mostGrowth * packed.size())
    return std::nullopt;
  std::string plain(expected + 1, 0);
  std::optional<size_t> size;
  if (compression == Compression::LZMA) {
    lzma_stream stream = LZMA_STREAM_INIT;
    if (lzma_alone_decoder(&stream, uint64_t{2} * mostWindowBytes) == LZMA_OK)
      size = finish(stream, packed, plain);
  } else if (uLongf room = plain.size();
             uncompress(roomOf(plain), &room, bytesOf(packed), packed.size()) ==
             Z_OK) {
    size = room;
  }
  if (size != expected)
    return std::nullopt;
  plain.pop_back();
  return plain;
}
