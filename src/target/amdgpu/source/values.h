// What is left of expressions once the macros are expanded: labels, and symbols that are set later.
#pragma once

#include "text/line_reader.h"
#include "text/symbol_table.h"

namespace unkern::amdgpu::source {

/// Places with the same anchor move together, as those of one section do.
struct Anchored {
  std::size_t anchor;
  std::uint64_t offset;
};

using Labels = std::function<std::optional<Anchored>(std::string_view)>;

/// A number, plus the address of one anchor and minus that of another.
struct Value {
  std::int64_t number = 0;
  std::string_view symbol;  // a label at the anchor that is added, if one is
  std::optional<std::size_t> subtracted;

  bool is_number() const { return symbol.empty() && !subtracted; }
};

struct Scope {
  const SymbolTable& symbols;
  Functions functions;

  std::optional<std::int64_t> number(std::string_view text, const Names& others = {}) const;
  /// Empty if it names something unknown, or does more with addresses than a linker can.
  std::optional<Value> value(std::string_view text, const Labels& labels) const;
  /// Takes an operand that must be a number by now, from 0 to `most`.
  std::uint64_t take_count(LineReader& line, std::uint64_t most) const;
};

/// Up to the next comma outside brackets and quotes.
std::string_view take_operand(LineReader& line);

/// A symbol's name is what stands between its quotes, if it has any.
inline std::string_view symbol_name(std::string_view token) {
  return token.starts_with('"') ? token.substr(1, token.size() - 2) : token;
}

}  // namespace unkern::amdgpu::source
