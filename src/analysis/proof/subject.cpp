#include "analysis/proof/subject.h"

#include "support/text.h"

namespace unkern::proof {

std::string Subject::place(Index index) const {
  const std::string line = line_of ? line_of(index) : "";
  return !line.empty() ? line : name(index);
}

std::string Subject::name(Index index) const {
  const ir::Instruction& instruction = function.instructions[index];
  const std::string line = line_of ? line_of(index) : "";
  return concat("the ", instruction.opcode->mnemonic,
                !line.empty() ? concat(" of ", line) : concat(" at ", Hex{instruction.offset}));
}

std::string Subject::name_as_original(Index index) const {
  return "the original's" + name(index).substr(std::string_view("the").size());
}

}  // namespace unkern::proof
