#include "tools/learn/nvidia/kin_lives.h"

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/encoder.h"
#include "target/nvidia/sass/generation.h"
#include "target/nvidia/sass/instruction.h"

namespace unkern::learn {

KinLives::KinLives(const isa::TableSpec& table, LifeOracle* first) : table_(table), first_(first) {
  const unsigned sm = sass::sm_number(table.header.arch);
  if (sm < 50) kin_ = Table::built_in(sm < 32 ? "sm_35" : "sm_50");
}

std::vector<std::vector<Lives>> KinLives::ask(std::span<const std::vector<Word>> groups) {
  auto answers =
      first_ != nullptr ? first_->ask(groups) : std::vector<std::vector<Lives>>(groups.size());
  for (std::size_t group = 0; group < groups.size() && kin_; ++group) {
    answers[group].resize(groups[group].size());
    for (std::size_t i = 0; i < groups[group].size(); ++i)
      mark(groups[group][i], answers[group][i]);
  }
  return answers;
}

void KinLives::mark(Word word, Lives& lives) const {
  const isa::Table& kin = kin_.value().impl();
  const std::string text = isa::vendor_text(*table_, word, 0).value_or("");
  std::vector<isa::Token> tokens;
  isa::lex(text, kin.registers(), isa::Spaces::kDrop, tokens);
  const auto twin = isa::Encoder(kin).encode(tokens, 0);
  if (!twin) return;
  // Maxwell packs the operands of its texture instructions in another way.
  if (kin.arch() == "sm_50" && sass::Instruction(kin, twin->word).mnemonic().starts_with('T'))
    return;
  sass::for_each_register(kin, *twin->form, twin->word, [&](const sass::Registers& registers) {
    if (!registers.known) return;
    Touched& touched = lives[std::string(registers.kind())];
    for (unsigned i = 0; i < registers.use.read; ++i) touched.read.set(registers.first + i);
    for (unsigned i = 0; i < registers.use.written; ++i) touched.written.set(registers.first + i);
  });
}

}  // namespace unkern::learn
