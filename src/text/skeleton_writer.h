// The part of a module listing that any ELF file has.
#pragma once

#include "text/data_writer.h"

namespace unkern {

/// Writes a section's content and returns true, or leaves it to be written by its type.
using ContentWriter = std::function<bool(std::size_t section)>;

/// Throws Error if parts overlap or lie outside the file, since they would come back elsewhere.
void check_layout(Bytes original);

/// The headers, the symbols and the content of `image`, which `symbols` are those of. A
/// `keyword` tells its machine.
void write_elf_skeleton(Bytes image, std::string_view keyword, const Symbols& symbols,
                        const ContentWriter& put_content, TextBuffer& out);

/// The same from the fields of the ELF header on, which finish a line.
void write_elf_parts(const Symbols& symbols, const ContentWriter& put_content, TextBuffer& out);

/// "    .reloc OFFSET, TYPE, symbol, addend"
void put_relocation(const Symbols& symbols, const elf::Relocation& relocation, bool has_addend,
                    TextBuffer& out);

}  // namespace unkern
