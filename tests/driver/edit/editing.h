// Editing listings as a script would.
#pragma once

#include <gmock/gmock.h>
#include <unkern/assemble.h>
#include <unkern/patch.h>

#include <functional>

#include "helpers/files.h"
#include "support/strings.h"

namespace unkern::test {

inline constexpr std::string_view kNop = "    [B------:R-:W-:-:S09]       NOP ;\n";

inline Binary load_fixture(std::string_view name) { return Binary::load(fixture_path(name)); }

inline Buffer image_of(const Binary& binary, std::size_t index) {
  const Module module = binary.open(index);
  return {module.bytes().begin(), module.bytes().end()};
}

inline std::string text_of(const Binary& binary, const Selection& selection = {},
                           Format format = {}) {
  return disassemble(binary, {{{selection}}, format});
}

/// Each line becomes what `change` makes of it. Lines have their line ends.
inline std::string map_lines(std::string_view text,
                             const std::function<std::string(const std::string&)>& change) {
  std::string result;
  while (!text.empty()) result += change(std::string(take_until(text, '\n')) + '\n');
  return result;
}

inline std::string with_nops(std::string_view text) {
  return map_lines(text, [](const std::string& line) {
    return line.starts_with("    [") ? line + std::string(kNop) : line;
  });
}

inline std::string without(std::string_view start, std::string_view text) {
  return map_lines(text,
                   [&](const std::string& line) { return line.starts_with(start) ? "" : line; });
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

/// At the end of the listing's last kernel.
inline std::string appended(std::string text, std::string_view lines) {
  return text.insert(text.rfind(".end\n"), lines);
}

inline Patched patch_with(const Binary& binary, std::string_view content,
                          const Selection& selection = {}) {
  return patch(binary, std::array{Replacement{"k.sass", content}}, {{selection}});
}

inline Binary patched(const Binary& binary, std::string_view content,
                      const Selection& selection = {}) {
  return Binary::from_bytes(patch_with(binary, content, selection).bytes());
}

inline std::string patch_refusal(const Binary& binary, std::string_view content,
                                 const Selection& selection = {}) {
  return error_of([&] { patch_with(binary, content, selection); });
}

}  // namespace unkern::test
