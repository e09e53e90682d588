#include "learn/discovery.h"

#include <algorithm>

namespace unkern::learn {
namespace {

// A few opcodes accept only one word in a hundred. Those that insist on a schedule of their own are
// not so choosy otherwise.
constexpr std::size_t kFirstTries = 96;
constexpr std::size_t kLaterTries = 12;

}  // namespace

std::map<std::uint32_t, Discovery> discover_opcodes(const Family& family, Oracle& oracle) {
  const Word opcode_bits = family.header.opcode_bits;
  std::map<std::uint32_t, Discovery> found;
  for (const Word schedule : family.schedules) {
    const std::size_t tries = schedule == family.schedules.front() ? kFirstTries : kLaterTries;
    std::vector<Region> regions;
    std::vector<Word> words;
    for (std::uint32_t opcode = 0; opcode < isa::bit(isa::count_bits(opcode_bits)); ++opcode) {
      if (found.contains(opcode)) continue;
      const Region region{&family, {opcode_bits, schedule | isa::deposit(opcode, opcode_bits)}};
      regions.push_back(region);
      Random random(region.pattern.value);
      for (std::size_t i = 0; i < tries; ++i) {
        // Most values of the coupled bits are illegal with most opcodes.
        const Word calm = i % 4 != 0 ? family.coupled_bits : 0;
        words.push_back(region.with(random.word_of_any_density() & ~calm));
      }
    }

    const std::vector<Answer> answers = oracle.ask(words);
    for (std::size_t i = 0; i < regions.size(); ++i) {
      const auto own = std::span(answers).subspan(i * tries, tries);
      if (std::ranges::none_of(own, [](const Answer& answer) { return answer.text.has_value(); })) continue;
      Notebook notebook(oracle);
      for (std::size_t j = 0; j < own.size(); ++j) notebook.note(words[i * tries + j], own[j]);
      const auto opcode = static_cast<std::uint32_t>(isa::gather(regions[i].pattern.value, opcode_bits));
      found.emplace(opcode, Discovery{regions[i], std::move(notebook)});
    }
  }
  return found;
}

}  // namespace unkern::learn
