// Numbers, the command's arguments and .npy files, with no kernel.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "driver/launch/argument_text.h"
#include "helpers/files.h"
#include "support/text.h"

namespace unkern::launching {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

std::uint64_t bits_of(double number, FloatFormat format) {
  return decode_unsigned(encode_float(number, format).bytes);
}

TEST(Numbers, FloatsRoundAsTheHostRoundsThem) {
  std::mt19937_64 chance(0);
  for (int i = 0; i < 20000; ++i) {
    // Few bits below a float's last make for many ties.
    const auto significand = static_cast<double>(static_cast<std::int64_t>(chance()) >> 37);
    const double number = std::ldexp(significand, static_cast<int>(chance() % 300) - 185);
    ASSERT_EQ(bits_of(number, kSingle), std::bit_cast<std::uint32_t>(static_cast<float>(number)));
    ASSERT_EQ(bits_of(number, kDouble), std::bit_cast<std::uint64_t>(number));
  }
}

TEST(Numbers, EveryHalfComesBack) {
  for (const FloatFormat format : {kHalf, kBfloat}) {
    for (std::uint32_t bits = 0; bits < 0x10000; ++bits) {
      const double number = decode_float(bytes_of(bits).first(2), format);
      if (std::isnan(number)) continue;
      ASSERT_EQ(bits_of(number, format), bits);
    }
  }
  EXPECT_EQ(bits_of(-2.5, kHalf), 0xc100);
  EXPECT_EQ(bits_of(-2.5, kBfloat), 0xc020);
  EXPECT_EQ(bits_of(65519, kHalf), 0x7bff);
  EXPECT_EQ(bits_of(65520, kHalf), 0x7c00);
  EXPECT_EQ(bits_of(NAN, kHalf), 0x7e00);
}

TEST(Numbers, IntegersFitSignedOrUnsigned) {
  EXPECT_THAT(encode_integer(255, 1)->bytes, ElementsAre(0xff));
  EXPECT_THAT(encode_integer(-128, 1)->bytes, ElementsAre(0x80));
  EXPECT_FALSE(encode_integer(256, 1));
  EXPECT_FALSE(encode_integer(-129, 1));
  EXPECT_EQ(encode_integer(-1, 16)->bytes, Buffer(16, 0xff));
  EXPECT_EQ(decode_signed(encode_integer(INT64_MIN, 8)->bytes), INT64_MIN);
  EXPECT_FALSE(encode_integer(0, 128));
}

TEST(Arguments, ArraysRepeatTheirValuesAndShowAsTheyAreWritten) {
  EXPECT_EQ(WrittenArgument("5xi8:-1,0x7f").show(), "5xi8:-1,127,-1,127,-1");
  EXPECT_EQ(WrittenArgument("2xu16").show(), "2xu16:0,0");
  EXPECT_EQ(WrittenArgument("3xf32:0.1,-inf,1e-45").show(), "3xf32:0.1,-inf,1e-45");
  EXPECT_EQ(WrittenArgument("1xbf16:257").show(), "1xbf16:256");
  EXPECT_EQ(WrittenArgument("2xf64:1:a:b.npy").output(), "a:b.npy");
  EXPECT_EQ(WrittenArgument("2xf64:out.npy").output(), "out.npy");
}

TEST(Arguments, WrongOnesSayWhy) {
  const std::pair<const char*, const char*> cases[] = {
      {"u8:256", "u8:256: `256` is no u8"},
      {"i32:2.5", "`2.5` is no i32"},
      {"f32:", "`` is no f32"},
      {"2xi32:1,2,3", "more values than elements"},
      {"2xi32:1:out.txt", "must end in .npy"},
      {"99999999999999xf64", "too large"},
      {"bytes:123", "two hexadecimal digits"},
      {"five", "`five` is no argument; write one like"},
      {"absent.npy", "absent.npy: cannot"},
  };
  for (const auto& one : cases)
    EXPECT_THAT(error_of([&] { WrittenArgument{one.first}; }), HasSubstr(one.second));
}

TEST(Arguments, Extents) {
  EXPECT_EQ(parse_extent("4,2"), (Extent{4, 2, 1}));
  for (const char* text : {"", "1,", "1,,2", "1,2,3,4", "-1", "4294967296"})
    EXPECT_THAT(error_of([&] { parse_extent(text); }), HasSubstr("is not X, X,Y or X,Y,Z"));
}

std::string npy_file(std::string_view type, std::string_view shape, std::size_t size) {
  const std::string header =
      concat("{'descr': ", type, ", 'fortran_order': True, 'shape': ", shape, ", }\n");
  const auto length = static_cast<std::uint32_t>(header.size());
  return concat(std::string_view("\x93NUMPY\x02\x00", 8), as_text(bytes_of(length)), header,
                std::string(size, 'x'));
}

TEST(Npy, HoldsAnyShape) {
  EXPECT_EQ(read_npy(as_bytes(npy_file("'<c8'", "(2, 3)", 48))).data.size(), 48);
  EXPECT_EQ(read_npy(as_bytes(npy_file("'|b1'", "()", 1))).data.size(), 1);
  EXPECT_EQ(read_npy(as_bytes(npy_header("<f4", 0))).header.size(), 128);
}

TEST(Npy, RefusesWhatAKernelCannotUse) {
  const std::pair<std::string, const char*> cases[] = {
      {npy_file("'<f4'", "(3,)", 8), "calls for 12 bytes of data, and it has 8"},
      {npy_file("'>f4'", "(1,)", 4), "big-endian"},
      {npy_file("'|O'", "(1,)", 8), "no plain numbers"},
      {npy_file("[('a', '<f4')]", "(1,)", 4), "have fields"},
      {npy_file("'<f4'", "(4294967296, 4294967296)", 0), "is no shape"},
      {"PK", "no .npy file"},
  };
  for (const auto& one : cases)
    EXPECT_THAT(error_of([&] { read_npy(as_bytes(one.first)); }), HasSubstr(one.second));
  const std::string whole = npy_file("'<f4'", "(1,)", 4);
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(read_npy(as_bytes(whole).first(size)), Error);
}

}  // namespace
}  // namespace unkern::launching
