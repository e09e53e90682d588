// Listings as people save and type them give the same bytes.

#include <cctype>

#include "driver/edit/editing.h"

namespace unkern::test {
namespace {

std::string all_replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// YAML has rules of its own, and names keep their spelling.
std::string in_code(std::string_view text, const std::function<std::string(std::string)>& change) {
  bool in_yaml = false;
  return map_lines(text, [&](const std::string& line) {
    if (line.starts_with('.') && line.find("_metadata") != std::string::npos) in_yaml = !in_yaml;
    return in_yaml || line.find('"') != std::string::npos ? line : change(line);
  });
}

std::string with_case(std::string line, int (*change)(int)) {
  if (!line.starts_with("    ") || line.starts_with("    .")) return line;
  const std::size_t end = std::min(
      {line.find(" ."), line.find(" $"), line.find("(."), line.find("reloc("), line.size()});
  if (line.find("@rel") == std::string::npos && line.find("@got") == std::string::npos)
    std::transform(line.begin(), line.begin() + std::ptrdiff_t(end), line.begin(), change);
  return line;
}

std::string in_decimal(std::string line) {
  for (std::size_t at = 1; (at = line.find("0x", at)) != std::string::npos; ++at) {
    if (std::isalnum(line[at - 1]) != 0) continue;
    std::size_t size = 0;
    const auto number = std::stoull(line.substr(at), &size, 16);
    line.replace(at, size, std::to_string(number));
  }
  return line;
}

std::vector<std::pair<std::string, std::string>> habits(const std::string& text) {
  const auto line_ends = [&](std::string_view end) { return all_replaced(text, "\n", end); };
  const auto swap = [&](std::string_view from, std::string_view to) {
    return in_code(text, [&](std::string line) { return all_replaced(std::move(line), from, to); });
  };
  return {
      {"CRLF", line_ends("\r\n")},
      {"byte-order mark", "\xef\xbb\xbf" + text},
      {"tabs", swap(" ", "\t")},
      {"indented", "\t" + line_ends("\n\t")},
      {"empty lines", "\n" + line_ends("\n\n \t\n")},
      {"comments", "/* Ядро\nFunction : \"é */\n" + line_ends(" // 内核 نواة; \"\n")},
      {"no last newline", text.substr(0, text.find_last_not_of('\n') + 1)},
      {"tight commas", swap(", ", ",")},
      {"lower case", in_code(text, [](const auto& line) { return with_case(line, ::tolower); })},
      {"upper case", in_code(text, [](const auto& line) { return with_case(line, ::toupper); })},
      {"decimal", in_code(text, in_decimal)},
  };
}

void expect_same_bytes(const std::string& text, const std::function<Buffer(std::string)>& build) {
  const Buffer wanted = build(text);
  for (const auto& habit : habits(text))
    EXPECT_EQ(error_of([&] { EXPECT_TRUE(build(habit.second) == wanted) << habit.first; }),
              "no error")
        << habit.first;
}

class Typed : public testing::TestWithParam<const char*> {
 protected:
  const Binary binary_ = load_fixture(GetParam());
};

TEST_P(Typed, Module) {
  expect_same_bytes(text_of(binary_, {.images = {0}}, {.module = true}),
                    [](const std::string& text) { return assemble(text).bytes; });
}

TEST_P(Typed, Kernels) {
  expect_same_bytes(text_of(binary_, {.images = {0}}),
                    [&](const std::string& text) { return patch_with(binary_, text).bytes(); });
}

TEST_P(Typed, BareCode) {
  const Module module = binary_.open(0);
  const std::string arch = binary_.images()[0].arch.empty() ? "gfx900" : binary_.images()[0].arch;
  const Table table = Table::built_in(arch.substr(0, arch.find(':'))).value();
  std::string lines;
  disassemble_raw(module.kernels().back().code, table, 0, {},
                  [&](std::string_view text) { lines += text; });
  expect_same_bytes(lines,
                    [&](const std::string& text) { return assemble_raw(text, {.table = table}); });
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Typed,
                         testing::Values("../older/sm_35.cubin", "../older/sm_50.cubin",
                                         "moving.fatbin", "small.sm_90a.cubin", "../amd/gfx1100.co",
                                         "../amd/v2.co"));

TEST(TypedNumbers, APayloadAndAControlByteMayBeDecimal) {
  const AssembleOptions kepler{.default_arch = "sm_35"};
  EXPECT_EQ(assemble_raw("[40] FMUL32I R0, R1, -QNAN(17)", kepler),
            assemble_raw("[0x28] FMUL32I R0, R1, -QNAN(0x11)", kepler));
  EXPECT_THAT(error_of([&] { assemble_raw("[256] NOP", kepler); }),
              testing::HasSubstr("expected a prefix like [0x28]"));
}

TEST(TypedMetadata, OlderLlvmsBlanksAfterKeysAreNotLeftToEditors) {
  const std::string plain = text_of(load_fixture("../amd/v2.co"), {}, {.module = true});
  const Buffer padded = assemble(replaced(plain, "_metadata\n", "_metadata padded\n")).bytes;
  EXPECT_THAT(as_text(padded), testing::HasSubstr("\n    Args:            \n"));
  const std::string again = text_of(Binary::from_bytes(padded), {}, {.module = true});
  EXPECT_THAT(again, testing::HasSubstr("\n    Args:\n"));
  EXPECT_TRUE(assemble(again).bytes == padded);
}

}  // namespace
}  // namespace unkern::test
