// The symbols of `.set` and its kin.
#pragma once

#include <deque>
#include <unordered_map>

#include "text/expression.h"

namespace unkern {

class SymbolTable {
 public:
  struct Definition {
    std::optional<std::int64_t> value;
    /// If it had no value at its line: its expression, with numbers for what had one.
    std::string text;
    bool is_hex = false;  // it was made from a hexadecimal number
  };

  struct Symbol {
    std::string name;
    Definition first;                 // which a use before any definition means
    std::optional<Definition> later;  // the latest, if there is more than one
    bool is_fixed = false;            // by `.equiv`

    const Definition& last() const { return later ? *later : first; }
    Definition& last() { return later ? *later : first; }
  };

  /// In the order of their first definitions.
  const std::deque<Symbol>& symbols() const { return symbols_; }
  const Symbol* find(std::string_view name) const;
  Symbol* find(std::string_view name);
  Symbol& define(std::string_view name, Definition definition);
  void clear();

  /// Of an expression that is left in the expanded text, or in a definition. `others` gives the
  /// names that the table lacks, such as labels.
  std::optional<std::int64_t> evaluate(std::string_view text, const Names& others = {},
                                       const Functions& functions = {}) const;

 private:
  std::deque<Symbol> symbols_;
  std::unordered_map<std::string_view, Symbol*> by_name_;
};

}  // namespace unkern
