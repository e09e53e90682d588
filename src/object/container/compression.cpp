#include "object/container/compression.h"

#include <lz4.h>
#include <lz4hc.h>
#include <zlib.h>
#include <zstd.h>

#include <limits>
#include <new>

#include "support/fail.h"
#include "support/huge_pages.h"

namespace unkern::container {
namespace {

// An LZ4 match grows by 255 for each length byte; a 4-byte zstd block repeats one byte 128 Ki
// times; two bits of zlib data repeat 258 bytes.
constexpr std::uint64_t kMaxLz4Ratio = 255;
constexpr std::uint64_t kMaxZstdRatio = ZSTD_BLOCKSIZE_MAX / 4;
constexpr std::uint64_t kMaxZlibRatio = 258 * 4;

// A compressed bundle holds all its images at once, and its format has room for over 4 GiB.
constexpr std::uint64_t kLargestUnpacked = std::uint64_t{16} << 30;

void expect_size(std::uint64_t actual, std::uint64_t declared) {
  if (actual != declared) fail("it unpacks to ", actual, " bytes, not the declared ", declared);
}

Unpacked allocate(std::uint64_t size) {
  if (size > kLargestUnpacked)
    fail("an unpacked size of ", size, " bytes is past the limit of ", kLargestUnpacked);
  std::shared_ptr<std::uint8_t[]> storage(new (std::nothrow) std::uint8_t[size]);
  if (!storage) fail("no memory for an unpacked size of ", size, " bytes");
  prefer_huge_pages(storage.get(), size);
  const Bytes bytes(storage.get(), size);
  return {bytes, std::move(storage)};
}

Unpacked unpack_lz4(Bytes stored, std::uint64_t size) {
  if (std::max<std::uint64_t>(size, stored.size()) > LZ4_MAX_INPUT_SIZE) {
    fail("an unpacked size of ", size, " bytes is more than LZ4 allows");
  }
  Unpacked result = allocate(size);
  const int actual =
      LZ4_decompress_safe(as_text(stored).data(), reinterpret_cast<char*>(result.storage.get()),
                          static_cast<int>(stored.size()), static_cast<int>(size));
  if (actual < 0) fail("corrupt LZ4 data, or more of it than the declared ", size, " bytes");
  expect_size(actual, size);
  return result;
}

ZSTD_DCtx* zstd_context() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

std::size_t checked_zstd(std::size_t result) {
  if (ZSTD_isError(result) != 0) fail("corrupt zstd data: ", ZSTD_getErrorName(result));
  return result;
}

class Inflater {
 public:
  explicit Inflater(Bytes stored) {
    stream_.next_in = stored.data();
    stream_.avail_in = std::min<std::size_t>(stored.size(), std::numeric_limits<uInt>::max());
    if (inflateInit(&stream_) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Fills `out`, or cuts it to size and returns false if the data has ended.
  bool fill(Buffer& out) {
    stream_.next_out = out.data();
    stream_.avail_out = out.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_STREAM_END && (status != Z_OK || stream_.avail_out != 0))
      fail("corrupt zlib data");
    out.resize(out.size() - stream_.avail_out);
    return status == Z_OK;
  }

  std::uint64_t consumed() const { return stream_.total_in; }

 private:
  z_stream stream_{};
};

Unpacked unpack_zstd(Bytes stored, std::uint64_t size) {
  const auto frame_size = ZSTD_getFrameContentSize(stored.data(), stored.size());
  if (frame_size == ZSTD_CONTENTSIZE_ERROR) fail("corrupt zstd data: no frame header");
  if (frame_size != ZSTD_CONTENTSIZE_UNKNOWN) expect_size(frame_size, size);

  Unpacked result = allocate(size);
  const std::size_t actual = checked_zstd(ZSTD_decompressDCtx(zstd_context(), result.storage.get(),
                                                              size, stored.data(), stored.size()));
  expect_size(actual, size);
  return result;
}

Unpacked unpack_zlib(Bytes stored, std::uint64_t size) {
  Unpacked result = allocate(size);
  uLongf actual = size;
  if (uncompress(result.storage.get(), &actual, stored.data(), stored.size()) != Z_OK)
    fail("corrupt zlib data, or more of it than the declared ", size, " bytes");
  expect_size(actual, size);
  return result;
}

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

void check_unpacked_size(Compression compression, std::uint64_t stored_size, std::uint64_t size) {
  const std::uint64_t ratio = compression == Compression::kLz4    ? kMaxLz4Ratio
                              : compression == Compression::kZlib ? kMaxZlibRatio
                                                                  : kMaxZstdRatio;
  if (size / ratio > stored_size) {
    fail(stored_size, " bytes of ", to_string(compression),
         " data cannot hold the declared unpacked size of ", size);
  }
}

Unpacked unpack(Compression compression, Bytes stored, std::uint64_t size) {
  switch (compression) {
    case Compression::kNone:
      return {stored};
    case Compression::kLz4:
      return unpack_lz4(stored, size);
    case Compression::kZstd:
      return unpack_zstd(stored, size);
    case Compression::kZlib:
      return unpack_zlib(stored, size);
    case Compression::kUnknown:
      break;
  }
  fail("it is compressed with none of LZ4, zstd and zlib");
}

Buffer unpack_head(Compression compression, Bytes stored, std::size_t most) {
  Buffer head(most);
  if (compression == Compression::kZlib) {
    Inflater(stored).fill(head);
    return head;
  }
  ZSTD_DCtx* context = zstd_context();
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax,
                         ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  ZSTD_inBuffer in{stored.data(), stored.size(), 0};
  ZSTD_outBuffer out{head.data(), head.size(), 0};
  if (checked_zstd(ZSTD_decompressStream(context, &out, &in)) != 0 && out.pos < most)
    fail("corrupt zstd data: it is cut short");
  head.resize(out.pos);
  return head;
}

std::uint64_t packed_size(Compression compression, Bytes stored) {
  if (compression == Compression::kZstd)
    return checked_zstd(ZSTD_findFrameCompressedSize(stored.data(), stored.size()));
  Inflater inflater(stored);
  Buffer ignored(64 << 10);
  while (inflater.fill(ignored)) continue;
  return inflater.consumed();
}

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
