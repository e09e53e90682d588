#include "learn/form_learner.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>
#include <variant>

#include "learn/exam.h"
#include "learn/form_builder.h"
#include "learn/shrink.h"

#include <cstdio>
#include "isa/decoder.h"
#define TRACE(...) do { if (getenv("UK_TRACE")) { fprintf(stderr, "%s %s: ", isa::to_hex(region_.pattern.value & 0xfff).c_str(), isa::format_bits(region_.pattern.mask >> 12 << 12).c_str()); fprintf(stderr, __VA_ARGS__); } } while (0)

namespace unkern::learn {
namespace {

constexpr std::size_t kFirstExamSize = 48;
constexpr std::size_t kMostRows = 2100;
constexpr std::size_t kContradictionsAtOnce = 4;
constexpr int kMostCorrections = 24;
constexpr unsigned kMostSplits = 8;
// Splitting a wider group until it can be enumerated would take thousands of forms.
constexpr unsigned kWidestGroup = 20;
// A field this narrow can be tried at every value.
constexpr unsigned kNarrowField = 8;
constexpr std::size_t kMostNarrowSpecials = 8;

/// The region needs more than one form: split it on this bit. With no bit, give it up.
struct Split {
  Word bit;
};

class FormLearner {
 public:
  FormLearner(const Region& region, Notebook& notebook, const Survey& survey, Random& random)
      : region_(region), notebook_(notebook), survey_(survey), random_(random) {
    for (const auto& field : survey.fields) {
      if (field) join(fields_, field->mask);
    }
    groups_ = isa::single_bits(survey.selectors);
  }

  std::variant<isa::FormSpec, Split> learn() {
    if (const auto split = enumerate()) return *split;
    join(groups_, region_.family->coupled_bits & region_.free_bits() & ~survey_.field_bits);
    for (int i = 0; i < kMostCorrections; ++i) {
      if (const auto split = enumerate()) return *split;
      isa::FormSpec form = build_form(region_, survey_, enumerated_);
      if (form.choices.size() > isa::kMaxChoices) break;
      const isa::PackedTable table(table_of(*region_.family, {form}));
      const std::vector<Word> contradictions = examine(*table);
      if (contradictions.empty()) { TRACE("done %d %zu %s\n", i, notebook_.entries().size(), notebook_[survey_.base].text->c_str()); return form; }
      if (const auto split = correct(*table, contradictions)) return *split;
    }
    TRACE("too many corrections\n");
    return Split{most_entangled(survey_.selectors)};
  }

 private:
  // Adds `mask` to a list of disjoint masks, merged with all that it touches.
  static void join(std::vector<Word>& masks, Word mask) {
    if (mask == 0) return;
    for (const Word other : masks) mask |= (other & mask) != 0 ? other : 0;
    std::erase_if(masks, [&](Word other) { return (other & mask) != 0; });
    masks.insert(std::ranges::upper_bound(masks, mask), mask);
  }

  Word word_for(const isa::Pattern& row) const { return isa::blend(survey_.base, row.mask, row.value); }
  Word selectors_in(Word mask) const { return mask & ~survey_.field_bits; }

  Word most_entangled(Word mask) {
    const std::vector<Word> bits = isa::single_bits(selectors_in(mask));
    return bits.empty() ? 0 : std::ranges::max(bits, {}, [&](Word bit) { return entanglement_[bit]; });
  }

  // Every value of the group's selectors, with each of its fields ordinary and at each special
  // value. Empty if those are too many.
  std::vector<isa::Pattern> combinations(Word group) const {
    const Word selectors = selectors_in(group);
    if (isa::bit(isa::count_bits(selectors)) > kMostRows) return {};
    std::vector<isa::Pattern> rows;
    for (Word i = 0; i < isa::bit(isa::count_bits(selectors)); ++i) {
      rows.push_back({selectors, isa::deposit(i, selectors)});
    }
    for (const auto& [field, values] : specials_) {
      if ((field & group) == 0) continue;
      if (rows.size() * (values.size() + 1) > kMostRows) return {};
      for (const isa::Pattern& row : std::vector(rows)) {
        for (const Word value : values) rows.push_back({row.mask | field, row.value | value});
      }
    }
    return rows;
  }

  // Steps 2 and 5: fills `enumerated_`, merging groups until no two own the same cell.
  std::optional<Split> enumerate() {
    for (;;) {
      std::vector<std::vector<isa::Pattern>> rows;
      std::vector<Word> words;
      for (const Word group : groups_) {
        rows.push_back(combinations(group));
        if (rows.back().empty()) { TRACE("too large %s\n", isa::format_bits(group).c_str()); return Split{isa::count_bits(selectors_in(group)) > kWidestGroup ? 0 : most_entangled(group)}; }
        for (const isa::Pattern& row : rows.back()) words.push_back(word_for(row));
      }
      notebook_.ask(words);

      enumerated_.clear();
      other_form_.reset();
      for (std::size_t i = 0; i < groups_.size(); ++i) enumerated_.push_back(tabulate(groups_[i], rows[i]));
      if (other_form_) { TRACE("other form %s: %s\n", isa::format_bits(other_form_->flipped).c_str(), notebook_[survey_.base ^ other_form_->flipped].text->c_str()); return Split{most_entangled(other_form_->flipped)}; }

      std::vector<Word> merged = groups_;
      for (std::size_t cell = 0; cell < base_cells_.size(); ++cell) {
        Word owners = 0;
        for (std::size_t i = 0; i < groups_.size(); ++i) owners |= enumerated_[i].owns[cell] ? groups_[i] : 0;
        join(merged, owners);
      }
      if (merged == groups_) return {};
      groups_ = merged;
    }
  }

  Group tabulate(Word mask, std::span<const isa::Pattern> rows) {
    Group group{selectors_in(mask), {}, std::vector<bool>(base_cells_.size())};
    for (const isa::Pattern& row : rows) {
      const Word word = word_for(row);
      const Answer& answer = notebook_[word];
      group.rows.push_back({row, {}});
      if (!answer.text) continue;
      Alignment alignment = align(survey_, read_sentence(*answer.text, *region_.family), word, answer.address);
      const OtherForm other{word ^ survey_.base, alignment.operand_changes};
      if (other.changes != 0 && row.mask == group.selectors &&
          (!other_form_ || other.is_clearer_than(*other_form_))) {
        other_form_ = other;
      }
      for (std::size_t cell = 0; cell < base_cells_.size(); ++cell) {
        if (alignment.cells[cell] == base_cells_[cell]) continue;
        group.owns[cell] = true;
        if (rows.size() == 2) ++entanglement_[mask];
      }
      group.rows.back().cells = std::move(alignment.cells);
    }
    return group;
  }

  // Step 3. A short exam finds the common faults cheaply.
  std::vector<Word> examine(const isa::Table& table) {
    const Examiner examiner(table, *table.find_form(survey_.base), *region_.family, region_.pattern.value);
    std::vector<Word> contradictions = notebook_.contradictions(table);
    if (contradictions.size() < kContradictionsAtOnce && !std::exchange(examined_, true)) {
      notebook_.ask(examiner.exam(kFirstExamSize, random_));
      contradictions = notebook_.contradictions(table);
    }
    if (contradictions.empty()) {
      notebook_.ask(examiner.exam(kFinalExamSize, random_));
      contradictions = notebook_.contradictions(table);
    }
    return contradictions;
  }

  // Step 4.
  std::optional<Split> correct(const isa::Table& table, const std::vector<Word>& contradictions) {
    std::vector<Word> units = fields_;
    Word hidden = region_.free_bits() & ~survey_.field_bits;
    for (const Word group : groups_) {
      if (selectors_in(group) != 0) units.push_back(selectors_in(group));
      hidden &= ~group;
    }
    units.push_back(hidden);

    // The one nearest to the base is the quickest to shrink; the others, by chance, have other causes.
    std::vector<Word> words = {std::ranges::min(
        contradictions, {}, [&](Word word) { return isa::count_bits(word ^ survey_.base); })};
    while (words.size() < std::min(kContradictionsAtOnce, contradictions.size())) {
      words.push_back(random_.pick(contradictions));
    }
    shrink(words, survey_.base, units, table, notebook_);
    shrink(words, survey_.base, isa::single_bits(hidden), table, notebook_);

    const auto before = std::pair(groups_, specials_);
    for (const Word word : words) {
      TRACE("cause %s: %s | %s\n", isa::format_bits(word ^ survey_.base).c_str(), notebook_[word].text.value_or("illegal").c_str(), isa::vendor_text(table, word, notebook_[word].address).value_or("illegal").c_str());
      Word causes = selectors_in(word ^ survey_.base);
      for (const Word bit : isa::single_bits(causes)) entanglement_[bit] += 2;
      for (const Word field : fields_) {
        if (((word ^ survey_.base) & field) == 0) continue;
        if (!add_specials(table, word, field)) { TRACE("broad\n"); return split_for_field(table, word, field); }
        causes |= field;
      }
      join(groups_, causes);
    }
    if (before == std::pair(groups_, specials_)) { TRACE("stuck\n"); return Split{most_entangled(words[0] ^ survey_.base)}; }
    return {};
  }

  // Notes the field's value in `word` as special, and others like it that also contradict the
  // table there. False if it is no matter of a few values.
  bool add_specials(const isa::Table& table, Word word, Word field) {
    const Word value = word & field;
    std::set<Word>& known = specials_[field];
    if (known.contains(value) || value == 0 || value == field) {
      known.insert(value);
      return true;
    }
    const unsigned width = isa::count_bits(field);
    std::vector<Word> values = isa::single_bits(field);
    if (width <= kNarrowField) {
      for (Word i = 0; i < isa::bit(width); ++i) values.push_back(isa::deposit(i, field));
    } else if (isa::count_bits(value) != 1) {
      return false;
    }
    for (Word& other : values) other = isa::blend(word, field, other);
    notebook_.ask(values);
    for (const Word other : values) {
      if (((other ^ survey_.base) & field) != 0 && notebook_.contradicts(table, other)) known.insert(other & field);
    }
    return width > kNarrowField || known.size() <= kMostNarrowSpecials;
  }

  // The field reads differently in the mode that `word` is in, or one of its bits is a selector too.
  Split split_for_field(const isa::Table& table, Word word, Word field) {
    if (const Word mode = selectors_in(word ^ survey_.base); mode != 0) return {most_entangled(mode)};
    std::vector<Word> words = {word};
    shrink(words, survey_.base, isa::single_bits(field), table, notebook_);
    const std::vector<Word> needed = isa::single_bits((words[0] ^ survey_.base) & field);
    return {needed.empty() ? 0 : needed.back()};
  }

  // Selector bits whose flipping changes the operands.
  struct OtherForm {
    Word flipped;
    std::size_t changes;

    bool is_clearer_than(const OtherForm& other) const {
      return std::pair(isa::count_bits(flipped), other.changes) <
             std::pair(isa::count_bits(other.flipped), changes);
    }
  };

  const Region& region_;
  Notebook& notebook_;
  const Survey& survey_;
  Random& random_;
  const Cells base_cells_ = base_cells(survey_);
  std::vector<Word> fields_;
  std::vector<Word> groups_;  // each with its selector bits and the bits of its fields
  std::map<Word, std::set<Word>> specials_;
  std::map<Word, std::size_t> entanglement_;  // how much other text a bit was seen to bear on
  std::vector<Group> enumerated_;
  std::optional<OtherForm> other_form_;
  bool examined_ = false;
};

}  // namespace

isa::TableSpec table_of(const Family& family, std::vector<isa::FormSpec> forms) {
  isa::TableSpec table{family.header, {}};
  for (isa::FormSpec& form : forms) {
    const Word opcode = isa::gather(form.pattern.value, family.header.opcode_bits);
    table.opcodes[static_cast<std::uint32_t>(opcode)].push_back(std::move(form));
  }
  return table;
}

Findings learn_region(const Region& region, Notebook notebook, std::optional<Word> suggestion) {
  Random random(region.pattern.value + region.pattern.mask);
  const std::optional<Survey> survey = survey_region(region, notebook, suggestion, random);
  if (!survey) return {};
  auto outcome = FormLearner(region, notebook, *survey, random).learn();
  if (auto* form = std::get_if<isa::FormSpec>(&outcome)) return {{std::move(*form)}, {}};

  const Word bit = std::get<Split>(outcome).bit;
  const Word split_bits = region.pattern.mask & ~region.family->header.opcode_bits;
  if (bit == 0 || isa::count_bits(split_bits) == kMostSplits) return {{}, {region.pattern}};
  const auto learn_half = [&](Word value, Notebook known) {
    const isa::Pattern half{region.pattern.mask | bit, isa::blend(region.pattern.value, bit, value)};
    return learn_region({region.family, half}, std::move(known), isa::blend(survey->base, bit, value));
  };
  auto upper = std::async(std::launch::async, learn_half, bit, notebook.split_off(bit));
  Findings findings = learn_half(0, std::move(notebook));
  Findings more = upper.get();
  std::ranges::move(more.forms, std::back_inserter(findings.forms));
  std::ranges::move(more.unexplained, std::back_inserter(findings.unexplained));
  return findings;
}

}  // namespace unkern::learn
