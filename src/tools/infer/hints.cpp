#include "tools/infer/hints.h"

#include <unkern/table.h>

#include "target/nvidia/isa/decoder.h"
#include "tools/learn/nvidia/exam.h"

namespace unkern::infer {
namespace {

constexpr std::size_t kLeastDraws = 40;
constexpr std::size_t kMostDraws = 500;

// The nearest on that side, or else on the other.
std::optional<Table> neighbour_of(const Priors& priors, Side side) {
  const unsigned own = sass::sm_number(priors.family.header.arch);
  std::optional<Table> legacy;
  std::optional<Table> newer;
  for (const Table& table : Table::all_built_in()) {
    const unsigned sm = sass::sm_number(table.arch());
    if (table.gcn() != nullptr || &sass::generation_of(sm) != &priors.generation) continue;
    if (sm < own) legacy = table;
    if (sm > own && !newer) newer = table;
  }
  return (side == Side::kNewer && newer) || !legacy ? newer : legacy;
}

void add_hints(const isa::Table& table, const isa::Form& form, const Priors& priors,
               learn::Random& random, std::vector<Word>& words) {
  const learn::Examiner examiner(table, form, priors.family, 0);
  Word chosen = 0;
  std::size_t rows = 0;
  for (const isa::Choice& choice : table.get(form.choices)) {
    chosen |= choice.bits;
    rows += choice.rows.count;
  }
  const auto length = [&](Word word) {
    return isa::vendor_text(table, word, 0).value_or("").size();
  };

  const Word plainest = isa::blend(form.pattern.value, form.field_bits, random.word());
  Word richest = plainest;
  for (std::size_t round = 0; round < std::min(kLeastDraws + 3 * rows, kMostDraws); ++round) {
    const Word word = isa::blend(plainest, chosen | form.field_bits, examiner.draw(round, random));
    if (length(word) != 0) words.push_back(word);
    const Word ordinary = isa::blend(word, form.field_bits, random.word());
    if (length(ordinary) > length(richest)) richest = ordinary;
  }
  const Word flipped =
      priors.family.text_bits & ~form.field_bits & ~(priors.key_bits & form.pattern.mask);
  for (const Word base : {plainest, richest}) {
    words.push_back(base);
    for (const Word bit : isa::single_bits(base == richest ? flipped : flipped & chosen))
      words.push_back(isa::blend(base ^ bit, form.field_bits, random.word()));
  }
}

}  // namespace

Hints hints_from_neighbour(const Priors& priors, Side side, learn::Random& random) {
  Hints hints;
  const auto neighbour = neighbour_of(priors, side);
  if (!neighbour) return hints;
  const isa::Table& table = neighbour->impl();
  for (const isa::Mnemonic& mnemonic : table.mnemonics()) {
    for (const isa::FormIndex index : table.get(mnemonic.forms)) {
      const isa::Form& form = table.form(index);
      if ((form.traits & table.trait(isa::kCompiledTrait)) == 0) continue;
      hints.keys.insert(
          {std::string(table.text(mnemonic.name)), form.pattern.value & priors.key_bits});
      add_hints(table, form, priors, random, hints.words);
    }
  }
  return hints;
}

}  // namespace unkern::infer
