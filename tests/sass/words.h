#pragma once

#include <unkern/assemble.h>
#include <unkern/disassemble.h>

#include <cstring>

#include "isa/word.h"
#include "support/files.h"

namespace unkern::test {

using Words = std::vector<isa::Word>;

inline Table table_for(std::string_view arch) { return Table::built_in(arch).value(); }

inline std::string listing_of(const Words& words, const Table& table, std::uint64_t base = 0,
                              Format format = {}) {
  std::string text;
  disassemble_raw(base::bytes_of_all(words), table, base, format,
                  [&](std::string_view lines) { text += lines; });
  return text;
}

inline Words words_of(std::string_view text, const Table& table, std::uint64_t base = 0) {
  const Buffer bytes = assemble_raw(text, {.base = base,
                                           .name = "k.sass",
                                           .default_arch = std::string(table.arch()),
                                           .only_default_arch = true,
                                           .threads = 1});
  Words words(bytes.size() / sizeof(isa::Word));
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(words.data()));
  return words;
}

}  // namespace unkern::test
