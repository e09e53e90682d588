#include <zlib.h>

#include "object/container/repacking.h"

namespace unkern::test {
namespace {

using container::EntryHeader;
using container::FatbinHeader;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kIdentifier = "small.cu";

/// Two alike entries of this header, each with an identifier right behind it.
Buffer old_fatbin(EntryHeader header, Bytes payload) {
  header.kind = EntryHeader::kElf;
  header.sm = 35;
  header.identifier_offset = header.stored_size();
  header.identifier_size = kIdentifier.size();
  header.header_size = header.stored_size() + kIdentifier.size();
  header.payload_size = payload.size();
  Buffer bytes;
  append(bytes, bytes_of(FatbinHeader{0xba55ed50, 1, sizeof(FatbinHeader),
                                      2 * (header.header_size + payload.size())}));
  for (int i = 0; i < 2; ++i) {
    for (const Bytes part :
         {bytes_of(header).first(header.stored_size()), as_bytes(kIdentifier), payload}) {
      append(bytes, part);
    }
  }
  return bytes;
}

Buffer zlib_fatbin(const Buffer& image) {
  uLongf size = compressBound(image.size());
  Buffer packed(size);
  compress(packed.data(), &size, image.data(), image.size());
  packed.resize(align_up(size + 1, 8));
  return old_fatbin({.version = EntryHeader::kCurrent,
                     .flags = EntryHeader::kZlib,
                     .unpacked_size = image.size()},
                    packed);
}

container::FatbinEntry first_entry(Bytes fatbin) {
  return container::read_entry(fatbin, sizeof(FatbinHeader));
}

TEST(OldFatbins, TheFirstVersionHasShortHeadersAndNoPadding) {
  const Buffer odd = noise(101);
  const Buffer fatbin = old_fatbin({.version = EntryHeader::kFirst}, odd);
  EXPECT_THAT(images_in(fatbin), ElementsAre(odd, odd));
  EXPECT_EQ(with_image(fatbin, 0, odd), fatbin);

  const Buffer grown = with_image(fatbin, 0, noise(203));
  EXPECT_THAT(images_in(grown), ElementsAre(noise(203), odd));
  EXPECT_EQ(first_entry(grown).identifier, kIdentifier);
}

TEST(OldFatbins, ZlibStaysZlib) {
  const Buffer cubin = host_fixture("small32.cubin");
  const Buffer fatbin = zlib_fatbin(cubin);
  EXPECT_THAT(images_in(fatbin), ElementsAre(cubin, cubin));

  const Buffer grown = with_image(fatbin, 0, noise(3001));
  EXPECT_THAT(images_in(grown), ElementsAre(noise(3001), cubin));
  EXPECT_EQ(first_entry(grown).header.flags, EntryHeader::kZlib);
  EXPECT_EQ(first_entry(grown).header.compressed_size, 0U);
}

TEST(OldFatbins, ZlibDataMustBeSoundAndOfTheDeclaredSize) {
  const Buffer fatbin = zlib_fatbin(noise(500));
  for (const int change : {-1, 1}) {
    Buffer bytes = fatbin;
    edit<EntryHeader>(bytes, sizeof(FatbinHeader),
                      [&](auto& entry) { entry.unpacked_size += change; });
    EXPECT_THAT(error_of([&] { images_in(bytes); }), HasSubstr("the declared"));
  }
  Buffer bytes = fatbin;
  bytes[200] ^= 1;
  EXPECT_THAT(error_of([&] { images_in(bytes); }), HasSubstr("corrupt zlib data"));
}

TEST(OldFatbins, WhatIsNotReadIsNamed) {
  const Buffer compressed =
      old_fatbin({.version = EntryHeader::kFirst, .flags = EntryHeader::kZlib}, noise(64));
  EXPECT_THAT(container::find_contents(compressed).damage, testing::Contains(HasSubstr("too old")));

  for (const auto& words : {std::array{0, 0x1ee55a01, 4, 3}, std::array{0, 0x1ee55a01, 0, 4}}) {
    EXPECT_THAT(container::find_contents(bytes_of(words)).damage,
                ElementsAre(HasSubstr("at 0x4: a __cudaFatCudaBinary")));
  }
}

}  // namespace
}  // namespace unkern::test
