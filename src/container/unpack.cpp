#include "container/unpack.h"

#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <new>

#include "base/fail.h"
#include "base/huge_pages.h"

namespace unkern::container {
namespace {

using base::fail;

// An LZ4 match grows by 255 for each length byte; a 4-byte zstd block repeats one byte 128 Ki
// times; two bits of zlib data repeat 258 bytes.
constexpr std::uint64_t kMaxLz4Ratio = 255;
constexpr std::uint64_t kMaxZstdRatio = ZSTD_BLOCKSIZE_MAX / 4;
constexpr std::uint64_t kMaxZlibRatio = 258 * 4;

void expect_size(std::uint64_t actual, std::uint64_t declared) {
  if (actual != declared) fail("it unpacks to ", actual, " bytes, not the declared ", declared);
}

Unpacked allocate(std::uint64_t size) {
  std::unique_ptr<std::uint8_t[]> storage(new (std::nothrow) std::uint8_t[size]);
  if (!storage) fail("no memory for an unpacked size of ", size, " bytes");
  base::prefer_huge_pages(storage.get(), size);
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

Unpacked unpack_zstd(Bytes stored, std::uint64_t size) {
  const auto frame_size = ZSTD_getFrameContentSize(stored.data(), stored.size());
  if (frame_size == ZSTD_CONTENTSIZE_ERROR) fail("corrupt zstd data: no frame header");
  if (frame_size != ZSTD_CONTENTSIZE_UNKNOWN) expect_size(frame_size, size);

  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  Unpacked result = allocate(size);
  const std::size_t actual =
      ZSTD_decompressDCtx(context.get(), result.storage.get(), size, stored.data(), stored.size());
  if (ZSTD_isError(actual) != 0) fail("corrupt zstd data: ", ZSTD_getErrorName(actual));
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

}  // namespace unkern::container
