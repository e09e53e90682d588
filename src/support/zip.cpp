#include "support/zip.h"

#include <libdeflate.h>
#include <minizip/unzip.h>
#include <zlib.h>

#include <limits>
#include <memory>

#include "support/fail.h"

namespace unkern {
namespace {

constexpr std::uint64_t kLargestDeflateRatio = 258 * 4;  // two bits can repeat 258 bytes
constexpr unsigned kEncryptedFlag = 1;
constexpr std::string_view kZipEndMagic = "PK\5\6";
constexpr std::size_t kZipEndSize = 22;  // and a comment, whose size is in the last two bytes

/// An archive in memory, behind minizip's interface for files.
struct ZipCursor {
  Bytes bytes;
  std::uint64_t position = 0;

  static ZipCursor& of(void* stream) { return *static_cast<ZipCursor*>(stream); }

  static uLong read(void* /*opaque*/, void* stream, void* to, uLong size) {
    auto& [bytes, position] = of(stream);
    if (position >= bytes.size()) return 0;
    size = std::min<std::uint64_t>(size, bytes.size() - position);
    std::memcpy(to, &bytes[position], size);
    position += size;
    return size;
  }

  // NOLINTNEXTLINE(google-runtime-int): minizip's type
  static long seek(void* /*opaque*/, void* stream, ZPOS64_T offset, int origin) {
    auto& [bytes, position] = of(stream);
    position = offset + (origin == ZLIB_FILEFUNC_SEEK_CUR   ? position
                         : origin == ZLIB_FILEFUNC_SEEK_END ? bytes.size()
                                                            : 0);
    return position <= bytes.size() ? 0 : -1;
  }

  unzFile open() {
    zlib_filefunc64_def functions{
        .zopen64_file = [](void* cursor, const void*, int) { return cursor; },
        .zread_file = read,
        .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; },
        .zseek64_file = seek,
        .zclose_file = [](void*, void*) { return 0; },
        .zerror_file = [](void*, void*) { return 1; },  // asked only after a short read
        .opaque = this};
    return unzOpen2_64("", &functions);
  }
};

[[noreturn]] void fail_zip_directory() {
  fail("the directory at the end of this zip archive is damaged or cut off");
}

/// Throws Error if the current member cannot be read.
Bytes find_stored_bytes(unzFile zip, const unz_file_info64& info, Bytes archive) {
  if ((info.flag & kEncryptedFlag) != 0) fail("it is encrypted");
  if (info.compression_method != 0 && info.compression_method != Z_DEFLATED) {
    fail("it is packed by zip's method ", info.compression_method,
         ", and only deflate is read; unpack the archive first");
  }
  if (unzOpenCurrentFile2(zip, nullptr, nullptr, /*raw=*/1) != UNZ_OK)
    fail("its header is damaged");
  const std::uint64_t offset = unzGetCurrentFileZStreamPos64(zip);
  unzCloseCurrentFile(zip);
  if (info.compression_method == 0
          ? info.uncompressed_size != info.compressed_size
          : info.uncompressed_size / kLargestDeflateRatio > info.compressed_size) {
    fail(info.compressed_size, " stored bytes cannot hold the declared ", info.uncompressed_size);
  }
  return slice(archive, offset, info.compressed_size, "its data");
}

ZipMember read_zip_entry(unzFile zip, Bytes archive) {
  unz_file_info64 info{};
  if (unzGetCurrentFileInfo64(zip, &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK)
    fail_zip_directory();
  ZipMember member{.name = std::string(info.size_filename, '\0'),
                   .size = info.uncompressed_size,
                   .crc = static_cast<std::uint32_t>(info.crc),
                   .is_deflated = info.compression_method == Z_DEFLATED};
  unzGetCurrentFileInfo64(zip, nullptr, member.name.data(), member.name.size(), nullptr, 0, nullptr,
                          0);
  try {
    member.stored = find_stored_bytes(zip, info, archive);
  } catch (const Error& error) {
    member.problem = error.what();
  }
  return member;
}

[[noreturn]] void fail_deflate(std::uint64_t size) {
  fail("its packed data is corrupt, or does not hold the declared ", size, " bytes");
}

}  // namespace

bool starts_as_zip(Bytes bytes) {
  return as_text(bytes).starts_with(kZipMemberMagic) || as_text(bytes).starts_with(kZipEndMagic);
}

bool ends_as_zip(Bytes bytes) {
  const Bytes tail = bytes.last(std::min(bytes.size(), kZipEndSize + UINT16_MAX));
  for (std::size_t at = as_text(tail).find(kZipEndMagic); fits(tail, at, kZipEndSize);
       at = as_text(tail).find(kZipEndMagic, at + 1)) {
    const std::size_t comment = at + kZipEndSize;
    if (comment + read_at<std::uint16_t>(tail, comment - 2, "a size") == tail.size()) return true;
  }
  return false;
}

std::vector<ZipMember> read_zip_directory(Bytes archive) {
  // minizip cannot open an archive that is only its end record.
  if (as_text(archive).rfind(kZipEndMagic) == 0 && ends_as_zip(archive)) return {};
  ZipCursor cursor{archive};
  const std::unique_ptr<void, decltype(&unzClose)> zip(cursor.open(), unzClose);
  unz_global_info64 directory{};
  if (unzGetGlobalInfo64(zip.get(), &directory) != UNZ_OK) fail_zip_directory();

  std::vector<ZipMember> members;
  std::uint64_t stored = 0;
  for (std::uint64_t i = 0; i < directory.number_entry; ++i) {
    if ((i == 0 ? unzGoToFirstFile : unzGoToNextFile)(zip.get()) != UNZ_OK) fail_zip_directory();
    ZipMember member = read_zip_entry(zip.get(), archive);
    stored += member.stored.size();
    if (stored > archive.size()) fail("the members of this zip archive overlap");
    if (member.size != 0 || !member.name.ends_with('/')) members.push_back(std::move(member));
  }
  return members;
}

void ZipMember::inflate(std::uint8_t* to) const {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  if (libdeflate_deflate_decompress(inflater.get(), stored.data(), stored.size(), to, size,
                                    nullptr) != LIBDEFLATE_SUCCESS)
    fail_deflate(size);
  check({to, size});
}

void ZipMember::check(Bytes bytes) const {
  if (libdeflate_crc32(0, bytes.data(), bytes.size()) != crc)
    fail("it is corrupt: its CRC is wrong");
}

bool ZipMember::contains_any(std::span<const std::string_view> patterns) const {
  constexpr std::size_t kOverlap = 64;  // no pattern is longer
  constexpr std::size_t kStep = 256 << 10;
  z_stream stream{.next_in = stored.data()};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);

  Buffer window(kOverlap + kStep);
  for (int status = Z_OK; status != Z_STREAM_END;) {
    std::memcpy(window.data(), &window[kStep], kOverlap);
    stream.next_out = &window[kOverlap];
    stream.avail_out = kStep;
    stream.avail_in =
        std::min<std::uint64_t>(stored.size() - stream.total_in, std::numeric_limits<uInt>::max());
    status = ::inflate(&stream, Z_NO_FLUSH);
    if ((status != Z_OK && status != Z_STREAM_END) || stream.total_out > size) fail_deflate(size);
    const std::string_view seen = as_text(window).substr(0, window.size() - stream.avail_out);
    for (const std::string_view pattern : patterns) {
      if (seen.find(pattern) != std::string_view::npos) return true;
    }
  }
  return false;
}

}  // namespace unkern
