#include "text/symbol_table.h"

namespace unkern {

const SymbolTable::Symbol* SymbolTable::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

SymbolTable::Symbol* SymbolTable::find(std::string_view name) {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

SymbolTable::Symbol& SymbolTable::define(std::string_view name, Definition definition) {
  if (Symbol* known = find(name)) {
    known->later = std::move(definition);
    return *known;
  }
  Symbol& symbol = symbols_.emplace_back(Symbol{std::string(name), std::move(definition)});
  by_name_[symbol.name] = &symbol;
  return symbol;
}

void SymbolTable::clear() {
  by_name_.clear();
  symbols_.clear();
}

std::optional<std::int64_t> SymbolTable::evaluate(std::string_view text, const Names& others,
                                                  const Functions& functions) const {
  constexpr unsigned kLongestChain = 128;
  // A symbol is empty here while it is being worked out, so a cycle has no value.
  std::unordered_map<const Symbol*, std::optional<std::int64_t>> seen;
  unsigned depth = 0;
  const Names names = [&](std::string_view name) -> std::optional<std::int64_t> {
    const Symbol* symbol = find(name);
    if (symbol == nullptr) return others ? others(name) : std::nullopt;
    if (symbol->first.value) return symbol->first.value;
    if (seen.try_emplace(symbol).second && depth < kLongestChain) {
      ++depth;
      seen[symbol] = unkern::evaluate(symbol->first.text, names, functions);
      --depth;
    }
    return seen[symbol];
  };
  return unkern::evaluate(text, names, functions);
}

}  // namespace unkern
