#include "object/container/pack.h"

#include <lz4hc.h>
#include <zlib.h>
#include <zstd.h>

#include "support/fail.h"

namespace unkern::container {
namespace {

Buffer pack_lz4(Bytes image, Effort effort) {
  if (image.size() > LZ4_MAX_INPUT_SIZE) fail(image.size(), " bytes are more than LZ4 allows");
  const auto size = static_cast<int>(image.size());
  Buffer packed(LZ4_compressBound(size));
  packed.resize(LZ4_compress_HC(as_text(image).data(), reinterpret_cast<char*>(packed.data()), size,
                                static_cast<int>(packed.size()),
                                effort == Effort::kQuick ? LZ4HC_CLEVEL_MIN : LZ4HC_CLEVEL_MAX));
  return packed;
}

Buffer pack_zstd(Bytes image, Effort effort) {
  constexpr int kQuickLevel = 3;
  constexpr int kUtmostLevel = 19;  // the highest whose window every reader accepts
  Buffer packed(ZSTD_compressBound(image.size()));
  const std::size_t size = ZSTD_compress(packed.data(), packed.size(), image.data(), image.size(),
                                         effort == Effort::kQuick ? kQuickLevel : kUtmostLevel);
  if (ZSTD_isError(size) != 0) fail("zstd: ", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

Buffer pack_zlib(Bytes image, Effort effort) {
  uLongf size = compressBound(image.size());
  Buffer packed(size);
  const int status =
      compress2(packed.data(), &size, image.data(), image.size(),
                effort == Effort::kQuick ? Z_DEFAULT_COMPRESSION : Z_BEST_COMPRESSION);
  if (status != Z_OK) fail("zlib: ", zError(status));
  packed.resize(size);
  return packed;
}

}  // namespace

Buffer pack(Compression compression, Bytes image, Effort effort) {
  switch (compression) {
    case Compression::kNone:
      return {image.begin(), image.end()};
    case Compression::kLz4:
      return pack_lz4(image, effort);
    case Compression::kZstd:
      return pack_zstd(image, effort);
    case Compression::kZlib:
      return pack_zlib(image, effort);
    case Compression::kUnknown:
      break;
  }
  fail("an image whose compression is unknown cannot be replaced");
}

}  // namespace unkern::container
