// Instructions as tests write them: "7e0002ff 00000001".
#pragma once

#include <gmock/gmock.h>
#include <unkern/assemble.h>
#include <unkern/disassemble.h>

#include "helpers/files.h"
#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/printer.h"

namespace unkern::test {

inline Buffer code_of(std::string_view dwords) {
  Buffer code;
  for (const std::string_view dword : split(dwords, ' '))
    append(code, bytes_of(parse_number<std::uint32_t>(dword, 16).value()));
  return code;
}

/// A processor, with ".wave64" behind it where that is not usual.
struct Gpu {
  explicit Gpu(std::string_view name)
      : table(Table::built_in(name.substr(0, name.find('.'))).value()),
        is_wave64(name.ends_with(".wave64")) {}

  Buffer assemble(std::string_view text) const {
    return assemble_raw(text, {.name = "k.s", .table = table, .wave64 = is_wave64});
  }

  std::string listing(Bytes code, Style style = Style::kSource) const {
    std::string text;
    disassemble_raw(code, table, 0, {.style = style, .wave64 = is_wave64},
                    [&](std::string_view lines) { text += lines; });
    return text;
  }

  /// Without the first line's indent and the last one's end.
  std::string text(std::string_view dwords, Style style = Style::kSource) const {
    const std::string lines = listing(code_of(dwords), style);
    return std::string(trim(std::string_view(lines).substr(0, lines.size() - 1)));
  }

  /// Its first line.
  std::string refusal(std::string_view text) const {
    const std::string message = error_of([&] { assemble(text); });
    return message.substr(0, message.find('\n'));
  }

  Table table;
  bool is_wave64;
};

}  // namespace unkern::test
