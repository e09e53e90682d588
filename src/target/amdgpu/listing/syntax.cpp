#include "target/amdgpu/listing/syntax.h"

#include "support/strings.h"
#include "target/amdgpu/gcn/formats.h"
#include "target/amdgpu/listing/keywords.h"
#include "text/operands.h"

namespace unkern::amdgpu {
namespace {

constexpr ir::DirectiveBlock kBlocks[] = {kDescriptorBlock, kOldHeaderBlock, kMetadataBlock,
                                          kPrologueBlock};

// An operand comes first or next to a comma, and has no colon outside its brackets. Counters, as in
// `s_waitcnt vmcnt(0) lgkmcnt(0)`, make up one operand.
ir::Words split_words(std::string_view text) {
  take_operation(text);
  ir::Words parts;
  parts.operands.reserve(kUsualMostOperands);
  for (bool is_due = true; !text.empty();) {
    const std::string_view word = take_word(text);
    const bool has_comma = take_separator(text);
    const bool has_value = word.find(':') < word.find_first_of("[(");
    const bool may_be_operand = !has_value && word != "gds";
    const bool continues =
        (word.ends_with(')') || word == "|" || word == "&") && !parts.operands.empty();
    if (starts_ignoring_case(word, "bits[") || equal_ignoring_case(word, "unchecked")) {
      extend(parts.hidden_bits, word);
    } else if (word == "::") {
      parts.modifiers.push_back(take_word(text));
    } else if (may_be_operand && (is_due || has_comma)) {
      parts.operands.push_back(word);
    } else if (may_be_operand && continues) {
      extend(parts.operands.back(), word);
    } else {
      parts.modifiers.push_back(word);
    }
    is_due = has_comma || word == "::";
  }
  return parts;
}

}  // namespace

const ir::Syntax& syntax() {
  static const ir::Syntax kSyntax{
      .lines = {.has_remarks = true, .has_data_in_code = true, .blocks = kBlocks},
      .split = split_words,
      .stem = gcn::stem_of,
      .register_files = {"v", "a", "s", "ttmp"},
      .named_registers = {{"vcc", 2},
                          {"vcc_lo", 1},
                          {"vcc_hi", 1},
                          {"exec", 2},
                          {"exec_lo", 1},
                          {"exec_hi", 1},
                          {"m0", 1},
                          {"null", 0}}};
  return kSyntax;
}

}  // namespace unkern::amdgpu
