#pragma once

#include <unkern/assemble.h>
#include <unkern/disassemble.h>

#include "helpers/files.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::test {

using Words = std::vector<isa::Word>;

inline Table table_for(std::string_view arch) { return Table::built_in(arch).value(); }

inline const sass::Layout& layout_of(const Table& table) {
  return sass::generation_of(table.arch()).layout;
}

/// With the NOPs that fill their last bundle.
inline Words padded(Words words, const Table& table) {
  const sass::Layout& layout = layout_of(table);
  while (layout.bundle != 0 && words.size() % layout.bundle != 0) words.push_back(layout.padding);
  return words;
}

inline std::string listing_of(const Words& words, const Table& table, std::uint64_t base = 0,
                              Format format = {}) {
  std::string text;
  disassemble_raw(layout_of(table).pack(words), table, base, format,
                  [&](std::string_view lines) { text += lines; });
  return text;
}

inline Words words_of(std::string_view text, const Table& table, std::uint64_t base = 0) {
  const Buffer bytes = assemble_raw(text, {.base = base,
                                           .name = "k.sass",
                                           .default_arch = std::string(table.arch()),
                                           .only_default_arch = true,
                                           .threads = 1});
  return layout_of(table).unpack(bytes);
}

}  // namespace unkern::test
