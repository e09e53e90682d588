// How the vendors' listings differ in their lines, as data. text/ reads and writes by it.

#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace unkern::ir {

/// A directive that goes on over several lines.
struct DirectiveBlock {
  std::string_view begin;
  std::string_view end;
};

/// Enough to cut a function's lines into instructions and marks.
struct LineSyntax {
  bool has_prefixes = false;      // a control code in brackets may start an instruction
  bool has_remarks = false;       // llvm-mc's comments, with `;` and `#`
  bool has_data_in_code = false;  // so a label may stand before a directive, on its line
  std::span<const DirectiveBlock> blocks;
};

/// An instruction's words, which are quicker to find than its typed parts.
struct Words {
  std::vector<std::string_view> modifiers;
  std::vector<std::string_view> operands;
  std::string_view hidden_bits;
  std::string_view relocations;
};

struct Syntax {
  LineSyntax lines;
  Words (*split)(std::string_view text);
  /// A mnemonic without the suffix that only says how it is encoded.
  std::string_view (*stem)(std::string_view mnemonic);
  bool has_guards = false;
  bool has_capitals = false;
  bool has_dotted_modifiers = false;  // behind the opcode; or else they follow the operands
  bool hides_widths = false;          // an operand names only the first of its registers
  std::vector<std::string_view> register_files;
  std::vector<std::string_view> predicate_files;
  std::vector<std::pair<std::string_view, unsigned>> named_registers;  // with how many each is
  std::string_view hint;  // behind an operand, and the scheduler's to take away
};

}  // namespace unkern::ir
