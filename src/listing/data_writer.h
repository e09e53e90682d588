// The lines for data, attributes and relocations, in kernel and module listings alike.
#pragma once

#include <functional>

#include "listing/symbols.h"
#include "support/text_buffer.h"
#include "target/nvidia/cubin/attribute_kinds.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::listing {

/// By name if that finds it, and as "#12" otherwise.
std::string symbol_text(const Symbols& symbols, std::uint32_t symbol);
std::string relocation_type_text(std::uint32_t type, unsigned machine = EM_CUDA);
std::string signed_hex(std::int64_t number);

/// `.hex` and `.zero` lines.
void put_bytes(Bytes bytes, TextBuffer& out);
/// `.string` lines, and bytes for what follows the last NUL.
void put_strings(Bytes bytes, TextBuffer& out);
/// `.word` and `.zero` lines. `label` gives the text for the word at an offset, or none for its
/// number.
void put_words(Bytes bytes, TextBuffer& out,
               const std::function<std::string(std::size_t)>& label = {});

/// Without cells, a sized value is printed as bytes. `text` gives that of the cells that are no
/// numbers.
void put_attribute(std::string_view name, const nvidia::Attribute& attribute,
                   const std::optional<std::vector<nvidia::Cell>>& cells,
                   const std::function<std::string(const nvidia::Cell&)>& text, TextBuffer& out);

}  // namespace unkern::listing
