// What macros and expressions need to know of an architecture. target/dialects.h has each one's.
#pragma once

#include "ir/syntax.h"
#include "text/expression.h"

namespace unkern {

/// What comes before a word in an instruction.
struct WordContext {
  std::string_view mnemonic;
  std::size_t commas = 0;  // outside brackets
  std::string_view key;    // of `key:word`, `key:[word]` or `key(word)`
};

struct Dialect {
  /// llvm-mc reads this code too. So `;` and `#` start comments, a symbol is only ever an integer,
  /// and it may share its name with a register.
  bool is_llvm = true;

  Names predefined;
  Functions functions;
  bool (*is_register)(std::string_view name) = [](std::string_view) { return false; };
  /// Whether a word is the instruction's own there, even if a symbol has its name.
  bool (*is_reserved)(std::string_view word, const WordContext& context) = nullptr;
  /// Whether a predefined name is that of a place in bank 0.
  bool (*is_place)(std::string_view name) = nullptr;
  std::span<const std::string_view> numbered_files;  // in which `R[4]` is another way to say `R4`
  std::span<const std::string_view> flags;           // words behind the operands, such as `glc`
  std::span<const std::string_view> counters;        // symbols that the target keeps up itself

  std::span<const ir::DirectiveBlock> raw_blocks;  // of another language, such as YAML
  std::span<const ir::DirectiveBlock> key_blocks;  // in which `KEY = VALUE` defines no symbol

  /// Where `.param` puts a parameter, behind one that ends at `end`. Null if it has no such line.
  std::uint64_t (*place_parameter)(std::uint64_t end, std::uint32_t size) = nullptr;
  std::uint32_t parameter_base = 0;
};

/// By an architecture's name, which may be empty or unknown.
using Dialects = Dialect (*)(std::string_view arch);

}  // namespace unkern
