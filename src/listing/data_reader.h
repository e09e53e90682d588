// The inverse of data_writer.h.
#pragma once

#include <functional>

#include "listing/line_reader.h"
#include "listing/symbols.h"
#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::listing {

/// Reads a value that is not a number: a label, where there are any.
using AddressReader = std::function<std::uint64_t(LineReader&)>;

/// What follows `.origin`.
Origin read_origin(LineReader& line);

/// Reads what follows the `.fixed` at `at`, which stands at `offset`. Blames the first that has
/// moved.
void check_fixed(LineReader& line, const char* at, std::uint64_t offset, bool& has_moved);

/// Appends the bytes of a line of data, such as `.word` or `.hex`. False for any other line.
/// `.zero` and `.fill` cannot make `out` longer than `most`.
bool read_data(LineReader& line, Buffer& out, std::uint64_t most,
               const AddressReader& address = {});

/// What follows `.attribute`.
AttributeDraft read_attribute(LineReader& line, const AddressReader& address = {});

/// "TYPE, symbol", and perhaps ", addend".
RelocationDraft read_relocation(LineReader& line, std::uint64_t offset,
                                const AddressReader& address = {}, unsigned machine = EM_CUDA);

/// These blame a symbol that the image lacks.
std::uint32_t resolve(const Symbols& symbols, const SymbolName& symbol);
elf::Relocation resolve(const Symbols& symbols, const RelocationDraft& draft);
void append_resolved(Buffer& records, const nvidia::EditableCubin& cubin,
                     const AttributeDraft& draft);

}  // namespace unkern::listing
