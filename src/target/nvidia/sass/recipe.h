// How the words of one *shape* become statements. A shape is a word without its control code, its
// registers' numbers and its wide numbers.
//
// Any shape can be an operation whose name is its bits. Plain arithmetic is named by its text
// instead, so that it is one operation whether a source is a register, a number or a constant, and
// so that its sources can change places.
#pragma once

#include "ir/semantics.h"
#include "target/nvidia/sass/lifter.h"

namespace unkern::sass {

struct Recipe {
  /// Where some inputs or results come from.
  struct Part {
    enum class Kind : std::uint8_t { kRegisters, kNumber, kConstants, kFixedNumber };

    Kind kind;
    const isa::Field* field = nullptr;  // null for registers that no operand names
    std::uint16_t base = 0;             // the file's first register, the bank, or the number
    std::uint8_t count = 1;
  };

  ir::Operation operation;
  std::vector<Part> inputs;
  std::vector<Part> results;
  const isa::Field* offset = nullptr;  // of its address
  bool is_never_executed = false;
  std::uint32_t banks = 0;  // as Semantics has them
  std::string_view obstacle;
};

/// One instruction of a shape.
struct Sample {
  const isa::Table& table;
  const ir::Instruction& instruction;
  std::span<const ir::Access> accesses;
  Word word;  // with no control code
  Word shape;
  std::span<const isa::Field* const> numbers;  // the fields that the shape leaves out
  bool is_relocated;
};

/// The wide numbers that words like this one hold.
std::vector<const isa::Field*> find_numbers(const isa::Table& table, const Lifter::Kind& kind,
                                            Word word);

Recipe make_recipe(const Sample& sample, Codec& codec, ir::Names& names);

/// Gives the operation its name, its inputs and all that is known of plain arithmetic. False if it
/// is none such.
bool name_by_text(const Sample& sample, Codec& codec, ir::Names& names, Recipe& recipe);

/// The word with numbers that no alias is made for.
Word with_usual_numbers(Word word, std::span<const isa::Field* const> numbers);

}  // namespace unkern::sass
