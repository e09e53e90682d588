// The inverse of data_writer.h.
#pragma once

#include <functional>

#include "text/line_reader.h"
#include "text/symbols.h"

namespace unkern {

/// Reads a value that is not a number: a label, where there are any.
using AddressReader = std::function<std::uint64_t(LineReader&)>;

std::uint64_t read_value(LineReader& line, unsigned bits, const AddressReader& address);

/// What follows `.origin`.
ir::Origin read_origin(LineReader& line);

/// Reads what follows the `.fixed` at `at`, which stands at `offset`. Blames the first that has
/// moved.
void check_fixed(LineReader& line, const char* at, std::uint64_t offset, bool& has_moved);

/// Appends the bytes of a line of data, such as `.word` or `.hex`. False for any other line.
/// `.zero` and `.fill` cannot make `out` longer than `most`.
bool read_data(LineReader& line, Buffer& out, std::uint64_t most,
               const AddressReader& address = {});

/// "TYPE, symbol", and perhaps ", addend".
ir::Relocation read_relocation(LineReader& line, std::uint64_t offset,
                               const elf::RelocationTypes& types,
                               const AddressReader& address = {});

/// These blame a symbol that the image lacks.
std::uint32_t resolve(const Symbols& symbols, const ir::SymbolName& symbol);
elf::Relocation resolve(const Symbols& symbols, const ir::Relocation& relocation);
}  // namespace unkern
