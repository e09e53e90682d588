#include "tools/learn/nvidia/samples.h"

#include <algorithm>
#include <map>

#include "target/arch_names.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/code.h"

namespace unkern::learn {
namespace {

// The opcode and the bits where modifiers usually are. This only steers the thinning.
constexpr Word kWideKindBits = isa::bit_range(0, 12) | isa::bit_range(72, 33);
constexpr Word kNarrowKindBits = isa::bit_range(0, 2) | isa::bit_range(47, 17);
constexpr std::size_t kWordsPerKind = 16;
constexpr std::size_t kQuestionsPerOpcode = 200;

class Votes {
 public:
  void add(Word value, std::uint64_t weight) {
    weights_[value] += weight;
    total_ += weight;
  }
  std::uint64_t total() const { return total_; }
  Word winner() const { return std::ranges::max_element(weights_, {}, &Entry::second)->first; }

 private:
  using Entry = std::pair<const Word, std::uint64_t>;
  std::map<Word, std::uint64_t> weights_;
  std::uint64_t total_ = 0;
};

struct Tally {
  isa::FormSpec* spec = nullptr;
  Word hidden_bits = 0;
  Votes hidden;
  std::vector<std::vector<Votes>> rows;  // for the free bits of each row of each choice
};

// Of rows that say the same, the encoder takes the first. Rows that test the same fields are
// disjoint, so they can change places.
void settle_rows(isa::ChoiceSpec& choice, std::vector<Votes>& votes) {
  std::vector<isa::RowSpec>& rows = choice.rows;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (votes[i].total() == 0) continue;
    isa::Pattern& pattern = rows[i].pattern;
    pattern.value = isa::blend(votes[i].winner(), pattern.mask, pattern.value);
    for (std::size_t j = 0; j < i; ++j) {
      const bool same_fields = ((rows[j].pattern.mask ^ rows[i].pattern.mask) & ~choice.bits) == 0;
      if (same_fields && rows[j].cells == rows[i].cells && votes[j].total() < votes[i].total()) {
        std::swap(rows[i], rows[j]);
        std::swap(votes[i], votes[j]);
      }
    }
  }
}

void borrow(Tally& form, std::span<Tally* const> relatives, std::uint32_t compiled) {
  Word open = form.hidden_bits;
  Word usual = 0;
  for (const Tally* relative : relatives) {
    if ((relative->spec->traits & compiled) == 0) continue;
    usual |= relative->spec->pattern.value & relative->hidden_bits & open;
    open &= ~relative->hidden_bits;
  }
  form.spec->pattern.value = isa::blend(form.spec->pattern.value, form.hidden_bits & ~open, usual);
}

}  // namespace

void Samples::add(const Binary& binary, std::string_view arch) {
  Counts counts;
  for (const Image& image : binary.images()) {
    if (image.kind != ImageKind::kCubin || target::base_arch(image.arch) != target::base_arch(arch))
      continue;
    const Module module = binary.open(image.index);
    for (const Kernel& kernel : module.kernels()) {
      const sass::Code code(sass::generation_of(arch), kernel.code);
      const Word kind_bits = code.layout.is_wide() ? kWideKindBits : kNarrowKindBits;
      for (std::size_t i = 0; i < code.size(); ++i)
        add(code.word(i) & ~sass::kScheduleBits, kind_bits, counts);
    }
  }
  weigh(counts);
}

void Samples::add(std::span<const Word> file) {
  Counts counts;
  for (const Word word : file) add(word, kWideKindBits, counts);
  weigh(counts);
}

void Samples::weigh(const Counts& counts) {
  std::uint64_t total = 0;
  for (const auto& [kind, count] : counts) total += count;
  for (const auto& [kind, count] : counts) kind->weight += (count << 32) / total;
}

void Samples::add(Word word, Word kind_bits, Counts& counts) {
  Kind& kind = kinds_[word & kind_bits];
  ++counts[&kind];
  // Ever more rarely, so that the words come from many kernels.
  if (std::has_single_bit(++kind.count) && kind.words.size() < kWordsPerKind)
    kind.words.push_back(word);
}

std::vector<Word> Samples::some_of_each_opcode(const Family& family) const {
  std::map<std::uint32_t, std::vector<Word>> words;
  for (const auto& [bits, kind] : kinds_) {
    std::vector<Word>& list = words[family.opcode_of(bits)];
    list.insert(list.end(), kind.words.begin(), kind.words.end());
  }
  std::vector<Word> all;
  for (auto& [opcode, list] : words) {
    std::ranges::sort(list, {}, [](Word word) { return std::pair(isa::WordHash{}(word), word); });
    list.resize(std::min(list.size(), kQuestionsPerOpcode));
    all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

void settle_usual_bits(isa::TableSpec& spec, const Family& family, const Samples& samples) {
  const isa::PackedTable table(spec);
  const Word settled_bits = family.text_bits & ~family.coupled_bits;
  std::map<const isa::Form*, Tally> tallies;
  for (auto& [opcode, forms] : spec.opcodes) {
    for (isa::FormSpec& form : forms) {
      const isa::Form* packed = table->find_form(form.pattern.value);
      Tally& tally = tallies[packed];
      tally.spec = &form;
      tally.hidden_bits = settled_bits & ~form.pattern.mask & ~packed->field_bits;
      for (const isa::ChoiceSpec& choice : form.choices) {
        tally.hidden_bits &= ~choice.bits;
        tally.rows.emplace_back(choice.rows.size());
      }
    }
  }

  for (const auto& [bits, kind] : samples.kinds()) {
    for (const Word word : kind.words) {
      const auto decoded = isa::decode(*table, word);
      if (!decoded) continue;
      const std::uint64_t weight = kind.weight / kind.words.size() + 1;
      Tally& tally = tallies.at(decoded->form);
      tally.hidden.add(word & tally.hidden_bits, weight);
      for (std::size_t i = 0; i < tally.rows.size(); ++i) {
        const isa::ChoiceSpec& choice = tally.spec->choices[i];
        const Word free = choice.bits & ~choice.rows[decoded->rows[i]].pattern.mask & settled_bits;
        tally.rows[i][decoded->rows[i]].add(word & free, weight);
      }
    }
  }

  const std::uint32_t compiled = table->trait(isa::kCompiledTrait);
  for (auto& [packed, tally] : tallies) {
    if (tally.hidden.total() == 0) continue;
    isa::FormSpec& form = *tally.spec;
    form.traits |= compiled;
    form.pattern.value = isa::blend(form.pattern.value, tally.hidden_bits, tally.hidden.winner());
    for (std::size_t i = 0; i < form.choices.size(); ++i)
      settle_rows(form.choices[i], tally.rows[i]);
  }

  for (const isa::Mnemonic& mnemonic : table->mnemonics()) {
    std::vector<Tally*> relatives;
    for (const isa::FormIndex index : table->get(mnemonic.forms))
      relatives.push_back(&tallies.at(&table->form(index)));
    for (Tally* form : relatives) {
      if ((form->spec->traits & compiled) == 0) borrow(*form, relatives, compiled);
    }
  }
}

}  // namespace unkern::learn
