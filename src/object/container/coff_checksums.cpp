#include "object/container/coff_checksums.h"

#include <zlib.h>

namespace unkern::container::coff {
namespace {

std::uint64_t fold_to_16_bits(std::uint64_t sum) {
  while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
  return sum;
}

// Carries go round, so wider words give the same sum.
std::uint64_t sum_of(Bytes bytes) {
  std::uint64_t sum = 0;
  std::size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) sum += read_at<std::uint32_t>(bytes, at, "word");
  for (; at < bytes.size(); ++at) sum += std::uint64_t{bytes[at]} << 8 * (at % 2);
  return fold_to_16_bits(sum);
}

}  // namespace

// The ones' complement sum of the file's 16-bit words, plus its size.
std::uint32_t file_checksum(const Rope& file) {
  std::uint64_t sum = 0;
  std::uint64_t offset = 0;
  for (const Rope::Piece& piece : file.pieces()) {
    sum += sum_of(piece.bytes) << 8 * (offset % 2);
    offset += piece.bytes.size() + piece.zeros;
  }
  return fold_to_16_bits(sum) + file.size();
}

// CRC-32, but neither started nor ended by inverting.
std::uint32_t section_checksum(Bytes content) {
  return ~crc32_z(UINT32_MAX, content.data(), content.size());
}

}  // namespace unkern::container::coff
