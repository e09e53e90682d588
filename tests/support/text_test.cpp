#include "support/text.h"

#include <gtest/gtest.h>

#include "support/text_buffer.h"

namespace unkern::test {

TEST(Text, Concatenates) {
  EXPECT_EQ(concat("a", INT64_MIN, " ", UINT64_MAX, " ", Hex{0x1c4}),
            "a-9223372036854775808 18446744073709551615 0x1c4");
}

TEST(Text, NamesStayOneToken) {
  EXPECT_EQ(quote_name("$k$_Z1f.2"), "$k$_Z1f.2");
  EXPECT_EQ(quote_name(""), R"("")");
  EXPECT_EQ(quote_name("a b\"\\\n\xff"), R"("a b\"\\\x0a\xff")");
  EXPECT_EQ(quote_json("\"\x1b\x7f"), R"("\"\u001b\u007f")");
  EXPECT_EQ(printable("f(int*)\x1b[2J\x9b"), R"(f(int*)\x1b[2J\x9b)");
}

TEST(Text, ParsesOnlyWholeNumbers) {
  EXPECT_EQ(parse_number("010"), 10U);
  for (const char* text : {"", "-1", "1x", " 1", "18446744073709551616"}) {
    EXPECT_EQ(parse_number(text), std::nullopt) << text;
  }
}

TEST(TextBuffer, KeepsItsTextAsItGrows) {
  TextBuffer buffer;
  std::string expected;
  for (int i = 0; i < 5000; ++i) {
    put(buffer, i);
    char* end = buffer.reserve(100);
    *end++ = ',';
    buffer.commit(end);
    put(expected, i, ",");
  }
  EXPECT_EQ(buffer.view(), expected);
}

}  // namespace unkern::test
