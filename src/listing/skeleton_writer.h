// The part of a module listing that any ELF file has.
#pragma once

#include "listing/data_writer.h"

namespace unkern::listing {

/// Writes a section's content and returns true, or leaves it to be written by its type.
using ContentWriter = std::function<bool(std::size_t section)>;

/// The headers, the symbols and the content of `image`, which `symbols` are those of.
void write_elf_skeleton(Bytes image, const Symbols& symbols, const ContentWriter& put_content,
                        TextBuffer& out);

/// "    .reloc OFFSET, TYPE, symbol, addend"
void put_relocation(const Symbols& symbols, const elf::Relocation& relocation, bool has_addend,
                    TextBuffer& out);

}  // namespace unkern::listing
