#include "tools/learn/nvidia/exam.h"

#include <algorithm>
#include <array>

#include "target/nvidia/isa/decoder.h"

namespace unkern::learn {
namespace {

constexpr std::size_t kMostCombinations = 4096;
constexpr std::size_t kSweepSize = 256;

Word notable_value(Word mask, Random& random) {
  const std::size_t kind = random.below(8);
  if (kind < 3) return mask;
  if (kind < 5) return 0;
  return kind < 6 ? isa::lowest_bit(mask) : random.pick(isa::single_bits(mask));
}

}  // namespace

Examiner::Examiner(const isa::Table& table, const isa::Form& form, const Family& family,
                   Word schedule)
    : table_(table),
      form_(form),
      region_{&family,
              {form.pattern.mask, isa::blend(schedule, form.pattern.mask, form.pattern.value)}} {
  const auto note_fields = [&](isa::Piece piece) {
    for (const isa::Atom& atom : table.get(piece)) {
      if (atom.is_field()) field_masks_.push_back(table.field(atom).mask);
    }
  };
  for (const isa::Slot& slot : table.get(form.slots)) note_fields(slot.text);
  for (const isa::Choice& choice : table.get(form.choices)) {
    std::vector<isa::Pattern>& legal = legal_rows_.emplace_back();
    for (std::uint32_t row = 0; row < choice.rows.count; ++row) {
      if (table.cell(choice, row, 0) == isa::kIllegal) continue;
      legal.push_back(table.get(choice.rows)[row]);
      for (std::uint32_t i = 0; i < choice.columns; ++i) note_fields(table.cell(choice, row, i));
    }
  }
  std::ranges::sort(field_masks_);
  field_masks_.erase(std::unique(field_masks_.begin(), field_masks_.end()), field_masks_.end());
}

Word Examiner::draw(std::size_t round, Random& random) const {
  Word word = random.percent(70) ? random.word() : random.word_of_any_density();
  const std::size_t notable_share = random.pick(std::array<std::size_t, 4>{10, 40, 70, 90});
  for (const Word mask : field_masks_) {
    word = isa::blend(word, mask,
                      random.percent(notable_share) ? notable_value(mask, random) : random.word());
  }
  // Small choices are left to chance; taking all in turn would always pair the same rows.
  for (const std::vector<isa::Pattern>& rows : legal_rows_) {
    if (rows.empty()) continue;
    const isa::Pattern row = rows.size() > 32 ? rows[round % rows.size()] : random.pick(rows);
    word = isa::blend(word, row.mask, row.value);
  }
  return region_.with(word);
}

// Gives every narrow field each of its values, and every wide one each run of low ones and each
// single bit. Neighbouring fields are out of step, so that they differ.
Word Examiner::sweep(std::size_t round, Random& random) const {
  Word word = draw(round, random);
  for (const Word mask : field_masks_) {
    const unsigned width = isa::count_bits(mask);
    const std::size_t step = round + 37 * isa::count_bits(isa::lowest_bit(mask) - 1);
    const Word power = isa::bit(step / 2 % width);
    word = isa::blend(word, mask, isa::deposit(width <= 8 ? step : power - step % 2, mask));
  }
  return word;
}

// Choices that each reject some values may accept them together, as when two types must be equal.
// No change of one choice leads to such an island, so try them jointly.
std::vector<Word> Examiner::island_probes(std::size_t most, Random& random) const {
  std::vector<Word> strict;
  Word all = 0;
  for (const isa::Choice& choice : table_.get(form_.choices)) {
    Word bits = 0;
    for (const Word bit : isa::single_bits(choice.bits & ~region_.family->coupled_bits)) {
      const auto rejects = [&](const isa::Pattern& row) {
        return !isa::select_row(table_, choice, row.value ^ bit);
      };
      if (std::ranges::any_of(table_.get(choice.rows), rejects)) bits |= bit;
    }
    if (bits != 0) strict.push_back(bits);
    all |= bits;
  }
  if (strict.size() < 2) return {};

  const Word combinations = isa::bit(isa::count_bits(all));
  std::vector<Word> words;
  for (std::size_t i = 0; i < std::min<Word>(4 * combinations, most); ++i) {
    const Word word = draw(i, random) & ~region_.family->coupled_bits;
    const Word some =
        i % 2 == 0 ? all : random.pick(strict) | random.pick(strict) | random.pick(strict);
    words.push_back(region_.with(combinations <= most ? isa::blend(word, all, isa::deposit(i, all))
                                                      : isa::blend(word, some, random.word())));
  }
  return words;
}

std::vector<Word> Examiner::exam(std::size_t least, Random& random) const {
  std::size_t count = least;
  for (const auto& rows : legal_rows_) count = std::max(count, 2 * rows.size());
  std::vector<Word> words;
  for (std::size_t round = 0; round < count; ++round) words.push_back(draw(round, random));
  for (std::size_t round = 0; round < std::min(least, kSweepSize); ++round) {
    words.push_back(sweep(round, random));
  }

  const auto add_if_illegal = [&](Word word) {
    if (!isa::decode(table_, word)) words.push_back(word);
  };
  for (const isa::Choice& choice : table_.get(form_.choices)) {
    const Word combinations = isa::bit(isa::count_bits(choice.bits));
    const auto tries = std::clamp<Word>(combinations, least / 8, kMostCombinations);
    for (std::size_t i = 0; i < tries; ++i) {
      const Word value = combinations <= tries ? isa::deposit(i, choice.bits) : random.word();
      add_if_illegal(isa::blend(draw(i, random), choice.bits, value));
    }
  }
  std::ranges::for_each(island_probes(8 * least, random), add_if_illegal);
  for (std::size_t i = 0; i < 2 * least; ++i)
    add_if_illegal(region_.with(region_.family->blind_word(random)));
  return words;
}

}  // namespace unkern::learn
