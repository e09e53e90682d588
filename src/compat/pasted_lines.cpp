#include "compat/pasted_lines.h"

#include "compat/pasted.h"
#include "compat/shown_code.h"
#include "support/fail.h"
#include "support/hex_digits.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "text/line_reader.h"

namespace unkern::compat {
namespace {

bool is_hex_digit(char c) { return hex_value(c) < 16; }

// The source style has no line like these, so nothing is lost by refusing them.
bool is_foreign(std::string_view line) {
  if (line.starts_with("//")) return false;
  const std::string_view code = line.substr(0, line.find("//"));
  const bool is_label = line.ends_with(':') && !line.starts_with("Fatbin ");
  return is_llvm_heading(code) || !colon_code(line).empty() || line.starts_with(".headerflags") ||
         (!is_label && (is_vendor_heading(line) || function_named(line))) ||
         (code.find("`(") != std::string_view::npos && code.ends_with(';'));
}

// Only the start is looked at, and none of a listing that says it is ours or of a file for llvm-mc.
template <typename Test>
std::optional<std::size_t> find_line(std::string_view text, const Test& test) {
  constexpr std::size_t kHead = 64 << 10;
  std::string_view rest = without_byte_order_mark(text.substr(0, kHead));
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = trim(take_any_line(rest));
    if (LineReader reader(line);
        line.starts_with('.') &&
        (reader.accept(".version") || reader.accept(".kernel") || reader.accept(".module") ||
         reader.accept(".amdgcn_target") || reader.accept(".text") || reader.accept(".rodata") ||
         reader.accept(".amdhsa_kernel")))
      break;
    if (test(line)) return number;
  }
  return std::nullopt;
}

}  // namespace

bool is_pasted(std::string_view text) {
  const auto has_mark = [](std::string_view line) {
    return is_foreign(line) || vendor_address(line) || !llvm_comment(line).empty() ||
           (line.starts_with("0000") && line.ends_with(">:"));
  };
  return find_line(text, has_mark).has_value();
}

std::string paste_as_source(std::string_view text, const AssembleOptions& options,
                            const std::optional<Table>& table) {
  const gcn::Table* amd = table ? table->gcn() : nullptr;
  if (amd == nullptr) return nvidia_paste_as_source(text, options);
  return llvm_paste_as_source(text, options.name, *amd,
                              gcn::choose_wave(amd->processor(), options.wave64));
}

void refuse_pasted(const Source& source) {
  const auto number = find_line(source.code(), is_foreign);
  if (!number) return;
  fail(source.name(), ":", *number,
       ": this is another tool's text, which does not hold a whole kernel. Print the binary "
       "with `unkern dis` and edit that; or, for bare bytes, give this to `unkern asm --raw`");
}

std::vector<PastedLine> pasted_lines(std::string_view text, const Source& source) {
  std::vector<PastedLine> lines;
  std::string_view whole = without_byte_order_mark(text);
  std::string_view code = source.code();
  for (std::size_t number = 1; !code.empty(); ++number) {
    const PastedLine line{number, trim(take_any_line(whole)), take_line(code)};
    if (!line.whole.empty()) lines.push_back(line);
  }
  return lines;
}

void Rewritten::add(std::size_t number, std::string_view line) {
  for (++count_; count_ < number; ++count_) text_ += '\n';
  put(text_, line, "\n");
}

std::string squeezed(std::string_view text) {
  std::string letters;
  for (const char c : text) {
    if (!is_blank(c)) letters += to_upper(c);
  }
  return letters;
}

std::optional<std::uint64_t> vendor_address(std::string_view line) {
  // CuAssembler puts its prefix first.
  if (line.starts_with('[') && !take_until(line, ']').empty()) line = trim(line);
  if (!line.starts_with("/*")) return std::nullopt;
  const std::string_view digits = line.substr(2, line.find("*/", 2) - 2);
  return digits.size() >= 4 ? parse_number(digits, 16) : std::nullopt;
}

std::string_view colon_code(std::string_view line) {
  constexpr std::string_view kFrame = "..:.:.:.:.";
  const std::string_view code = line.substr(0, kFrame.size());
  const auto fits = [](char c, char wanted) { return (c == ':') == (wanted == ':'); };
  const bool is_code =
      std::ranges::equal(code, kFrame, fits) && (code[0] == '-' || is_digit(code[0]));
  return is_code ? code : std::string_view();
}

std::string_view llvm_comment(std::string_view line) {
  constexpr std::size_t kDigits = 12;  // `dis --hex` has fewer
  const std::size_t at = line.find("//");
  if (at == 0 || at == std::string_view::npos) return {};
  const std::string_view comment = trim(line.substr(at + 2));
  const bool has_address = comment.size() > kDigits && comment[kDigits] == ':' &&
                           std::ranges::all_of(comment.substr(0, kDigits), is_hex_digit);
  return has_address ? comment : std::string_view();
}

bool is_vendor_heading(std::string_view line) {
  constexpr std::string_view kStarts[] = {"Fatbin ", "member ",  "code for sm_",
                                          "....",    ".elftype", ".__elf_"};
  return std::ranges::any_of(kStarts, [&](auto start) { return line.starts_with(start); });
}

bool is_llvm_heading(std::string_view line) {
  return line.starts_with("Disassembly of section") || line.ends_with("file format elf64-amdgpu");
}

}  // namespace unkern::compat
