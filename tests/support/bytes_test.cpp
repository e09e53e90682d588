#include "support/bytes.h"

#include <gtest/gtest.h>

#include <set>

#include "helpers/files.h"
#include "support/digest.h"

namespace unkern::test {

TEST(Bytes, ReadsAtAnyAlignment) {
  const Buffer bytes = {9, 1, 2, 3, 4};
  EXPECT_EQ(read_at<std::uint32_t>(bytes, 1, "word"), 0x04030201U);
  EXPECT_EQ(error_of([&] { read_at<std::uint32_t>(bytes, 2, "word"); }),
            "word at 0x2: 4 bytes run past the end at 0x5");
}

TEST(Bytes, SumsAndProductsThatWrapAreOutOfBounds) {
  const Buffer bytes(16);
  EXPECT_TRUE(fits(bytes, 16, 0));
  EXPECT_FALSE(fits(bytes, 8, UINT64_MAX - 3));
  EXPECT_FALSE(fits(bytes, UINT64_MAX, 2));
  EXPECT_EQ(slice_array(bytes, 0, 2, 8, "table").size(), 16U);
  EXPECT_EQ(error_of([&] { slice_array(bytes, 0, 1ULL << 61, 8, "table"); }),
            "table at 0x0: 2305843009213693952 entries run past the end at 0x10");
}

TEST(Bytes, StringsMustEnd) {
  const Buffer bytes = {'a', 'b', 0, 'c'};
  EXPECT_EQ(read_string(bytes, 1, "name"), "b");
  EXPECT_EQ(error_of([&] { read_string(bytes, 3, "name"); }),
            "name at 0x3: string runs past the end at 0x4");
}

TEST(Digest, EveryBitAndTheLengthCount) {
  Buffer bytes(40);
  std::set<std::uint64_t> seen = {digest_of(bytes), digest_of(Buffer(41))};
  for (std::size_t bit = 0; bit < bytes.size() * 8; ++bit) {
    bytes[bit / 8] ^= 1 << bit % 8;
    seen.insert(digest_of(bytes));
    bytes[bit / 8] = 0;
  }
  EXPECT_EQ(seen.size(), 2 + bytes.size() * 8);
}

TEST(Digest, NeverChanges) {
  EXPECT_EQ(digest_of(as_bytes("sixteen bytes and some")), 0x4bfcf16da5647198U);
}

}  // namespace unkern::test
