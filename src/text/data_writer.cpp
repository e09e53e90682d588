#include "text/data_writer.h"

#include "support/digest.h"
#include "support/fail.h"
#include "support/hex_digits.h"
#include "support/text.h"

namespace unkern {
namespace {

constexpr std::size_t kBytesPerLine = 32;

// Calls `put_line` with the offset and size of each line's worth, except where that is all zeros.
template <typename Line>
void put_lines(Bytes bytes, TextBuffer& out, Line put_line) {
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t end = std::min(as_text(bytes).find_first_not_of('\0', at), bytes.size());
    const std::size_t zeros =
        end == bytes.size() ? end - at : (end - at) / kBytesPerLine * kBytesPerLine;
    const std::size_t size = zeros != 0 ? zeros : std::min(kBytesPerLine, bytes.size() - at);
    zeros != 0 ? put(out, "    .zero ", zeros) : put_line(at, size);
    out.append("\n");
    at += size;
  }
}

}  // namespace

std::string symbol_text(const Symbols& symbols, std::uint32_t symbol) {
  if (symbol >= symbols.all.size())
    fail("an attribute or a relocation names symbol ", symbol, ", of ", symbols.all.size());
  const std::string_view name = symbols.all[symbol].name;
  return !name.empty() && symbols.find(name) == symbol ? quote_name(name) : concat("#", symbol);
}

std::string relocation_type_text(std::uint32_t type, const elf::RelocationTypes& types) {
  const auto known = std::ranges::find(types.all, type, &elf::RelocationType::number);
  return known != types.all.end() ? std::string(known->name) : concat(Hex{type});
}

void put_heading(const Kernel& kernel, TextBuffer& out) {
  constexpr std::size_t kCommentColumn = 36;
  std::string line = concat(".kernel ", quote_name(kernel.name));
  if (const std::string demangled = kernel.demangled(); demangled != kernel.name) {
    line.resize(std::max(line.size() + 2, kCommentColumn), ' ');
    put(line, "// ", printable(demangled));
  }
  put(out, "\n", line, "\n.origin ", kernel.image, " ", digest_text(kernel.code), "\n");
}

void put_digits(Bytes bytes, TextBuffer& out) {
  char* end = out.reserve(2 * bytes.size() + 16);
  for (const std::uint8_t byte : bytes) end = write_hex(end, byte, 2);
  out.commit(end);
}

std::string signed_hex(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  return number < 0 ? concat("-", Hex{-bits}) : concat(Hex{bits});
}

void put_bytes(Bytes bytes, TextBuffer& out) {
  put_lines(bytes, out, [&](std::size_t at, std::size_t size) {
    out.append("    .hex ");
    put_digits(bytes.subspan(at, size), out);
  });
}

void put_strings(Bytes bytes, TextBuffer& out) {
  std::string_view rest = as_text(bytes);
  for (std::size_t end = 0; (end = rest.find('\0')) != std::string_view::npos;
       rest.remove_prefix(end + 1)) {
    put(out, "    .string ", quote_name(rest.substr(0, end)), "\n");
  }
  put_bytes(as_bytes(rest), out);
}

void put_words(Bytes bytes, TextBuffer& out, const std::function<std::string(std::size_t)>& label) {
  constexpr std::size_t kSize = sizeof(std::uint32_t);
  const Bytes whole = bytes.first(bytes.size() / kSize * kSize);
  put_lines(whole, out, [&](std::size_t start, std::size_t size) {
    for (std::size_t at = start; at < start + size; at += kSize) {
      const std::string text = label ? label(at) : "";
      put(out, at == start ? "    .word " : ", ", text);
      if (text.empty()) put(out, Hex{read_at<std::uint32_t>(whole, at, "a word")});
    }
  });
  put_bytes(bytes.subspan(whole.size()), out);
}

}  // namespace unkern
