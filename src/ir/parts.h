// An instruction's guard, opcode, modifiers and operands, typed and open to change.
//
// The tables are learned from the vendors' text, so an operand's spelling is what they encode from.
// Each operand keeps it, and its typed parts say where in it they stand. Changing one part leaves
// the rest as it was: signs, `.reuse`, selectors and whatever else the vendor has.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include <unkern/operand.h>

namespace unkern::ir {

/// Characters of an operand's text.
struct Span {
  std::size_t start = 0;
  std::size_t size = 0;
};

/// Consecutive registers that an operand names at once.
struct RegisterRange {
  std::string file;  // "R", "UP", "v"; or the whole name of one that has no number, such as "m0"
  std::optional<unsigned> first;
  unsigned count = 1;  // 0 for the zero register and the true predicate
  Span span;
  bool shows_count = false;  // as `v[4:5]` does

  /// Each of them: "R2", "R3".
  std::vector<std::string> names() const;
};

struct Operand {
  std::string separator;  // what parts it from the word before
  std::string text;
  OperandKind kind = OperandKind::kName;
  std::vector<RegisterRange> registers;
  OperandValue value;
  Span value_span;

  /// The single registers of all its ranges.
  std::vector<std::string> register_names() const;
  /// Makes each range start at another register; an empty name leaves it. The spans are then void.
  void move_registers(const std::vector<std::string>& firsts);
  /// Throws Error if the operand has no such part. The spans are then void.
  void set_value(const OperandValue& fresh);
};

struct Parts {
  std::optional<Operand> guard;
  std::string opcode;
  std::vector<std::string> modifiers;
  std::vector<Operand> operands;
  std::string hidden_bits;  // with AMD's `unchecked`
  std::string relocations;
};

/// "R12" as "R" and 12. A name that ends in no number, or is AMD's `m0`, stays whole.
std::pair<std::string_view, std::optional<unsigned>> split_register_name(std::string_view name);

}  // namespace unkern::ir
