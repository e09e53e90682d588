// An address is a sum of a register, a uniform register and an offset. The lines add them by
// multiplying, or find the carry by comparing, so they need no predicate and no condition code.

#include "target/nvidia/address_lines.h"

#include "support/strings.h"
#include "target/nvidia/sass/properties.h"

namespace unkern::nvidia {
namespace {

struct AddressTerm {
  std::vector<std::string> words;
  unsigned scale = 1;
};

// What stands before the last brackets is a descriptor, which only advises the caches.
std::vector<AddressTerm> terms_of(const ir::Operand& operand, bool is_wide) {
  const std::string_view text = operand.text;
  std::vector<AddressTerm> terms;
  for (ir::RegisterRange range : operand.registers) {
    if (range.span.start < text.rfind('[') || range.count == 0) continue;
    const std::string_view rest = text.substr(range.span.start + range.span.size);
    const std::string_view suffix = rest.substr(0, rest.find_first_of("+]"));
    range.count = is_wide && !equal_ignoring_case(suffix, ".U32") ? 2 : 1;
    const bool is_scaled = equal_ignoring_case(suffix.substr(0, 2), ".X");
    terms.push_back(
        {range.names(), is_scaled ? parse_number<unsigned>(suffix.substr(2)).value_or(1) : 1});
  }
  std::ranges::stable_sort(terms, std::greater(), [](auto& term) { return term.words.size(); });
  return terms;
}

std::string word_of(std::int64_t number) { return concat(Hex{static_cast<std::uint32_t>(number)}); }

std::string sum_before_volta(std::span<const AddressTerm> terms, std::int64_t offset,
                             std::string_view pair) {
  const std::string low = concat(pair, "[0]");
  const std::string high = concat(pair, "[1]");
  const std::string base = terms.empty() ? "RZ" : terms[0].words[0];
  const std::string lines =
      concat("IADD32I ", low, ", ", base, ", ", offset < 0 ? "-" : "", word_of(std::abs(offset)));
  if (terms.empty() || terms[0].words.size() == 1) return concat(lines, "\nMOV ", high, ", RZ\n");
  // ISET gives -1 if the low word has wrapped around.
  return concat(lines, "\nISET.", offset < 0 ? "GT" : "LT", ".U32.AND ", high, ", ", low, ", ",
                base, ", PT\nIADD ", high, ", ", terms[0].words[1], offset < 0 ? ", " : ", -", high,
                "\n");
}

std::string narrow_sum(std::span<const AddressTerm> terms, std::int64_t offset,
                       std::string_view pair) {
  std::string lines = concat("MOV ", pair, "[0], ", word_of(offset), "\n");
  for (const AddressTerm& term : terms)
    put(lines, "MOV ", pair, "[1], ", term.words[0], "\nIMAD ", pair, "[0], ", pair, "[1], ",
        Hex{term.scale}, ", ", pair, "[0]\n");
  return concat(lines, "MOV ", pair, "[1], RZ\n");
}

std::string wide_sum(std::span<const AddressTerm> terms, std::int64_t offset,
                     std::string_view pair) {
  std::string lines;
  std::string sum = "RZ";
  const auto add = [&](std::string_view type, std::string_view word) {
    put(lines, "IMAD.WIDE", type, " ", pair, ", ", word, ", 0x1, ", sum, "\n");
    sum = pair;
  };
  // Until the pair holds the sum, it can hold a summand.
  const auto in_register = [&](std::string_view word) {
    const std::string held = sum == pair ? "%summand" : concat(pair, "[0]");
    if (word.starts_with('R')) return std::string(word);
    put(lines, sum == pair ? ".reg %summand, R\n" : "", "MOV ", held, ", ", word, "\n");
    return held;
  };
  for (const AddressTerm& term : terms) {
    const bool is_pair = term.words.size() == 2;
    if (is_pair && sum == "RZ" && term.words[0].starts_with('R')) {
      sum = term.words[0];
    } else if (is_pair && sum == "RZ") {
      put(lines, "MOV ", pair, "[0], ", term.words[0], "\nMOV ", pair, "[1], ", term.words[1],
          "\n");
      sum = pair;
    } else {
      add(".U32", in_register(term.words[0]));
      if (!is_pair) continue;
      const std::string high = in_register(term.words[1]);
      put(lines, "IMAD ", pair, "[1], ", high, ", 0x1, ", pair, "[1]\n");
    }
  }
  if (offset != 0 || sum != pair) add("", offset != 0 ? in_register(word_of(offset)) : "RZ");
  return lines;
}

}  // namespace

std::string address_lines(unsigned sm, const ir::Parts& parts, std::span<const ir::Memory> memory,
                          std::size_t access, std::string_view pair) {
  std::vector<const ir::Operand*> addresses;
  for (const ir::Operand& operand : parts.operands) {
    if (operand.kind == OperandKind::kMemory) addresses.push_back(&operand);
  }
  const std::string_view space = memory[access].space;
  const bool is_far = space == "global" || space == "generic";
  const ir::Properties& properties = *sass::properties_of(parts.opcode);
  if (sm < 50 || addresses.size() != memory.size() || properties.value_of("pipe") != "lsu" ||
      (!is_far && space != "shared" && space != "local"))
    return {};

  // A copy names its destination first.
  const ir::Operand& operand = *addresses[addresses.size() - 1 - access];
  const bool is_wide = is_far && std::ranges::any_of(parts.modifiers, [](auto& modifier) {
                         return equal_ignoring_case(modifier, "E");
                       });
  const auto sum = sm < 70 ? sum_before_volta : is_wide ? wide_sum : narrow_sum;
  return sum(terms_of(operand, is_wide), std::get<std::int64_t>(operand.value), pair);
}

}  // namespace unkern::nvidia
