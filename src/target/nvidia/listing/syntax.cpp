#include "target/nvidia/listing/syntax.h"

#include "support/strings.h"
#include "text/operands.h"

namespace unkern::nvidia {
namespace {

// Commas part most operands, and blanks those of `RET.REL R20 0x0`, but not `c[0x0] [0x8]`.
ir::Words split_words(std::string_view text) {
  const std::size_t mnemonic_size = mnemonic_in(text).size();
  ir::Words parts{.modifiers = unkern::split(take_operation(text).substr(mnemonic_size), '.')};
  parts.operands.reserve(kUsualMostOperands);
  for (bool follows_word = false; !text.empty(); follows_word = !take_separator(text)) {
    const std::string_view word = take_word(text);
    if (starts_ignoring_case(word, "bits[")) {
      extend(parts.hidden_bits, word);
    } else if (starts_ignoring_case(word, "reloc(")) {
      extend(parts.relocations, word);
    } else if (follows_word && word.starts_with('[')) {
      extend(parts.operands.back(), word);
    } else if (!word.empty()) {
      parts.operands.push_back(word);
    }
  }
  return parts;
}

}  // namespace

const ir::Syntax& syntax() {
  static const ir::Syntax kSyntax{.lines = kLineSyntax,
                                  .split = split_words,
                                  .stem = [](std::string_view mnemonic) { return mnemonic; },
                                  .has_guards = true,
                                  .has_capitals = true,
                                  .has_dotted_modifiers = true,
                                  .hides_widths = true,
                                  .register_files = {"R", "UR", "B", "SB"},
                                  .predicate_files = {"P", "UP"},
                                  .named_registers = {{"RZ", 0}, {"URZ", 0}, {"PT", 0}, {"UPT", 0}},
                                  .hint = ".reuse"};
  return kSyntax;
}

}  // namespace unkern::nvidia
