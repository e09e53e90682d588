#include "tools/infer/specimen.h"

#include "target/nvidia/sass/control.h"
#include "tools/learn/nvidia/nvidia_family.h"

namespace unkern::infer {

using isa::bit_range;

Priors::Priors(const std::string& arch)
    : generation(sass::generation_of(arch)), family(learn::nvidia_family(arch, "listings")) {
  const sass::Layout& layout = generation.layout;
  key_bits = layout.is_wide() ? generation.opcode_bits | isa::bit(91)
                              : generation.opcode_bits & (bit_range(0, 4) | bit_range(61, 3));
  probe_schedule = layout.scheduling == sass::Scheduling::kScoreboards
                       ? sass::Control{.stall = 9, .wait_mask = 0b101101}.bits()
                       : Word{0x55} << sass::kControlShift & layout.bits_at(0);
}

unsigned Priors::width_of(const isa::RegisterClass& registers) const {
  const std::string_view prefix = registers.prefix.view();
  if (prefix == "R") return std::bit_width(generation.most_registers);
  if (prefix == "UR") return sass::sm_number(family.header.arch) < 100 ? 6 : 8;
  return prefix == "B" ? 4 : 3;
}

bool Priors::is_probe(Word word) const {
  return probe_schedule != 0 && ((word ^ probe_schedule) & sass::kScheduleBits) == 0;
}

std::optional<Specimen> Specimen::of(const Sighting& sighting, const Priors& priors) {
  Specimen specimen{&sighting, sighting.word & priors.family.text_bits};
  learn::Sentence& tokens = specimen.tokens = learn::read_sentence(sighting.text, priors.family);
  const auto name = std::ranges::find(tokens, isa::TokenKind::kName, &isa::Token::kind);
  if (name == tokens.end()) return {};
  specimen.key = {std::string(name->text), specimen.word & priors.key_bits};
  if (name == tokens.begin()) return specimen;

  // "@", perhaps "!", the predicate, and a blank.
  const bool is_negated = name - tokens.begin() == 4 && tokens[1].is('!');
  if (!tokens[0].is('@') || name - tokens.begin() != (is_negated ? 4 : 3)) return {};
  const isa::Token& guard = name[-2];
  const Word bits = (guard.top ? 7 : guard.magnitude) | (is_negated ? 8 : 0);
  if (guard.registers == nullptr || isa::gather(specimen.word, priors.guard_bits()) != bits)
    return {};
  specimen.guard = guard.registers;
  tokens.erase(tokens.begin(), name);
  return specimen;
}

}  // namespace unkern::infer
