// The lines for data and relocations, in kernel and module listings alike.
#pragma once

#include <unkern/binary.h>
#include <unkern/kernel.h>
#include <functional>

#include "support/text_buffer.h"
#include "text/symbols.h"

namespace unkern {

/// By name if that finds it, and as "#12" otherwise.
std::string symbol_text(const Symbols& symbols, std::uint32_t symbol);
std::string relocation_type_text(std::uint32_t type, const elf::RelocationTypes& types);
std::string signed_hex(std::int64_t number);

/// The `.kernel` and `.origin` lines.
void put_heading(const Kernel& kernel, TextBuffer& out);

/// Two for each byte.
void put_digits(Bytes bytes, TextBuffer& out);
/// `.hex` and `.zero` lines.
void put_bytes(Bytes bytes, TextBuffer& out);
/// `.string` lines, and bytes for what follows the last NUL.
void put_strings(Bytes bytes, TextBuffer& out);
/// `.word` and `.zero` lines. `label` gives the text for the word at an offset, or none for its
/// number.
void put_words(Bytes bytes, TextBuffer& out,
               const std::function<std::string(std::size_t)>& label = {});

}  // namespace unkern
