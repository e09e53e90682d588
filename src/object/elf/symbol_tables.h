// Adding symbols to a 64-bit file and dropping them, with all that goes by their numbers.
#pragma once

#include <functional>

#include "object/elf/model.h"

namespace unkern::elf {

using SymbolFilter = std::function<bool(const Model::Symbol&)>;

/// The content of a .hash section.
Buffer make_hash_table(std::span<const Model::Symbol> symbols);

/// A .gnu.hash section, and the order that it asks of the symbols, by their indices.
struct GnuHashTable {
  Buffer content;
  std::vector<std::uint32_t> order;
};
GnuHashTable make_gnu_hash_table(std::span<const Model::Symbol> symbols);

// Both throw Error, also if a relocation needs a symbol that is dropped.

/// Adds global symbols to the dynamic table, if there is one, and drops others. Its names and its
/// hash tables follow.
void edit_dynamic_symbols(Model& model, std::span<const Model::Symbol> added,
                          const SymbolFilter& is_dropped);
/// From the other table. Debug information is left to point nowhere.
void drop_symbols(Model& model, const std::vector<bool>& is_dropped);

}  // namespace unkern::elf
