// The inverse of data_writer.h.
#pragma once

#include <functional>

#include "listing/line_reader.h"
#include "nvidia/editable_cubin.h"

namespace unkern::listing {

/// Reads a value that is not a number: a label, where there are any.
using AddressReader = std::function<std::uint64_t(LineReader&)>;

/// Appends the bytes of a `.word`, `.hex`, `.zero` or `.string` line. False for any other line.
bool read_data(LineReader& line, Buffer& out, const AddressReader& address = {});

/// What follows `.attribute`.
AttributeDraft read_attribute(LineReader& line, const AddressReader& address = {});

/// "TYPE, symbol", and perhaps ", addend".
RelocationDraft read_relocation(LineReader& line, std::uint64_t offset,
                                const AddressReader& address = {});

/// These blame a symbol that the cubin lacks.
std::uint32_t resolve(const nvidia::EditableCubin& cubin, const SymbolName& symbol);
elf::Relocation resolve(const nvidia::EditableCubin& cubin, const RelocationDraft& draft);
void append_resolved(Buffer& records, const nvidia::EditableCubin& cubin,
                     const AttributeDraft& draft);

}  // namespace unkern::listing
