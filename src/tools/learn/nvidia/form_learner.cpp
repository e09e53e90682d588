#include "tools/learn/nvidia/form_learner.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>
#include <variant>

#include "tools/learn/nvidia/exam.h"
#include "tools/learn/nvidia/form_builder.h"

namespace unkern::learn {
namespace {

constexpr std::size_t kFirstExamSize = 48;
constexpr std::size_t kMostRows = 2100;
constexpr std::size_t kContradictionsAtOnce = 4;
constexpr int kMostCorrections = 24;
constexpr unsigned kMostSplits = 10;
// Splitting a wider group until it can be enumerated would take thousands of forms.
constexpr unsigned kWidestGroup = 20;
// A field this narrow can be tried at every value.
constexpr unsigned kNarrowField = 8;
constexpr std::size_t kMostNarrowSpecials = 8;

/// The region needs more than one form: split it on this bit. With no bit, give it up.
struct Split {
  Word bit;
};

// Gini's measure of how mixed a set is, in thousandths, times the set's size.
std::size_t impurity(const std::map<std::size_t, std::size_t>& class_sizes) {
  std::size_t total = 0;
  std::size_t squares = 0;
  for (const auto& [kind, size] : class_sizes) {
    total += size;
    squares += size * size;
  }
  return 1000 * (total * total - squares) / total;
}

// Takes each word that contradicts the table back toward `base`, unit by unit, for as long as it
// still does. The units in which it then differs from the base are what the table misses.
//
// Round trips cost more than words do, so each step asks about all the words and units at once:
// first which units can go singly, then how many of those can go together.
void shrink(std::vector<Word>& words, Word base, std::span<const Word> units,
            const isa::Table& table, AnswerCache& cache) {
  std::vector<Word*> open;
  for (Word& word : words) open.push_back(&word);

  while (!open.empty()) {
    std::vector<Word> questions;
    for (const Word* word : open) {
      for (const Word unit : units) questions.push_back(isa::blend(*word, unit, base));
    }
    cache.ask(questions);

    questions.clear();
    std::vector<std::vector<Word>> paths;
    for (const Word* word : open) {
      std::vector<Word>& path = paths.emplace_back(1, *word);
      for (const Word unit : units) {
        const Word without = isa::blend(*word, unit, base);
        if (without == *word || !cache.contradicts(table, without)) continue;
        path.push_back(isa::blend(path.back(), unit, base));
        questions.push_back(path.back());
      }
    }
    cache.ask(questions);

    std::vector<Word*> still_open;
    for (std::size_t i = 0; i < open.size(); ++i) {
      const Word goal = paths[i].back();
      while (!cache.contradicts(table, paths[i].back())) paths[i].pop_back();
      *open[i] = paths[i].back();
      if (*open[i] != goal) still_open.push_back(open[i]);
    }
    open = std::move(still_open);
  }
}

class FormLearner {
 public:
  FormLearner(const Region& region, AnswerCache& cache, const Survey& survey, Random& random)
      : region_(region), cache_(cache), survey_(survey), random_(random) {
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
      if (contradictions.empty()) return form;
      if (const auto split = correct(*table, contradictions)) return *split;
    }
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

  Word word_for(const isa::Pattern& row) const {
    return isa::blend(survey_.base, row.mask, row.value);
  }
  Word selectors_in(Word mask) const { return mask & ~survey_.field_bits; }

  // The coupled bits follow the form; they do not choose it.
  std::vector<Word> split_candidates(Word mask) const {
    const Word preferred = selectors_in(mask) & ~region_.family->coupled_bits;
    return isa::single_bits(preferred != 0 ? preferred : selectors_in(mask));
  }

  Word most_entangled(Word mask) {
    const std::vector<Word> bits = split_candidates(mask);
    return bits.empty() ? 0
                        : std::ranges::max(bits, {}, [&](Word bit) { return entanglement_[bit]; });
  }

  // Every value of the group's selectors, with each of its fields ordinary and at each special
  // value. Empty if those are too many.
  std::vector<isa::Pattern> combinations(Word group) const {
    const Word selectors = selectors_in(group);
    if (isa::bit(isa::count_bits(selectors)) > kMostRows) return {};
    std::vector<isa::Pattern> rows;
    for (const Word value : values_under(selectors)) rows.push_back({selectors, value});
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
        if (isa::count_bits(selectors_in(group)) > kWidestGroup) return Split{0};
        if (rows.back().empty()) return Split{most_entangled(group)};
        for (const isa::Pattern& row : rows.back()) words.push_back(word_for(row));
      }
      cache_.ask(words);

      enumerated_.clear();
      for (std::size_t i = 0; i < groups_.size(); ++i)
        enumerated_.push_back(tabulate(groups_[i], rows[i]));
      if (other_form_) return Split{other_form_->bit};

      std::vector<Word> merged = groups_;
      for (std::size_t cell = 0; cell < base_cells_.size(); ++cell) {
        Word owners = 0;
        for (std::size_t i = 0; i < groups_.size(); ++i)
          owners |= enumerated_[i].owns[cell] ? groups_[i] : 0;
        join(merged, owners);
      }
      if (merged == groups_) return {};
      groups_ = merged;
    }
  }

  Group tabulate(Word mask, std::span<const isa::Pattern> rows) {
    Group group{selectors_in(mask), {}, std::vector<bool>(base_cells_.size())};
    std::vector<std::pair<Word, std::size_t>> operands;
    for (const isa::Pattern& row : rows) {
      const Word word = word_for(row);
      const Answer& answer = cache_[word];
      group.rows.push_back({row, {}});
      if (!answer.text) continue;
      Alignment alignment =
          align(survey_, read_sentence(*answer.text, *region_.family), word, answer.address);
      if (row.mask == group.selectors) operands.emplace_back(word, alignment.operand_changes);
      for (std::size_t cell = 0; cell < base_cells_.size(); ++cell) {
        if (alignment.cells[cell] == base_cells_[cell]) continue;
        group.owns[cell] = true;
        if (rows.size() == 2) ++entanglement_[mask];
      }
      group.rows.back().cells = std::move(alignment.cells);
    }
    note_other_forms(group.selectors, operands);
    return group;
  }

  // If some of the words have other operands than the base, finds the bit that best tells them
  // apart.
  void note_other_forms(Word selectors, std::span<const std::pair<Word, std::size_t>> changes) {
    std::size_t most_changes = 0;
    for (const auto& [word, count] : changes) most_changes = std::max(most_changes, count);
    if (most_changes == 0) return;
    for (const Word bit : split_candidates(selectors)) {
      std::array<std::map<std::size_t, std::size_t>, 2> halves;
      for (const auto& [word, count] : changes) ++halves[(word & bit) != 0 ? 1 : 0][count];
      if (halves[0].empty() || halves[1].empty()) continue;
      const OtherForm other{(impurity(halves[0]) + impurity(halves[1])) / changes.size(),
                            most_changes, bit};
      if (!other_form_ || other.is_clearer_than(*other_form_)) other_form_ = other;
    }
    if (!other_form_) other_form_ = {SIZE_MAX, most_changes, most_entangled(selectors)};
  }

  // Step 3. A short exam finds the common faults cheaply.
  std::vector<Word> examine(const isa::Table& table) {
    const Examiner examiner(table, *table.find_form(survey_.base), *region_.family,
                            region_.pattern.value);
    std::vector<Word> contradictions = cache_.contradictions(table);
    if (contradictions.size() < kContradictionsAtOnce && !std::exchange(examined_, true)) {
      cache_.ask(examiner.exam(kFirstExamSize, random_));
      contradictions = cache_.contradictions(table);
    }
    if (contradictions.empty()) {
      cache_.ask(examiner.exam(kFinalExamSize, random_));
      contradictions = cache_.contradictions(table);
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

    // The one nearest to the base is the quickest to shrink; the others, by chance, have other
    // causes.
    std::vector<Word> words = {std::ranges::min(
        contradictions, {}, [&](Word word) { return isa::count_bits(word ^ survey_.base); })};
    while (words.size() < std::min(kContradictionsAtOnce, contradictions.size())) {
      words.push_back(random_.pick(contradictions));
    }
    shrink(words, survey_.base, units, table, cache_);
    shrink(words, survey_.base, isa::single_bits(hidden), table, cache_);

    const auto before = std::pair(groups_, specials_);
    for (const Word word : words) {
      Word causes = selectors_in(word ^ survey_.base);
      for (const Word bit : isa::single_bits(causes)) entanglement_[bit] += 2;
      for (const Word field : fields_) {
        if (((word ^ survey_.base) & field) == 0) continue;
        if (!add_specials(table, word, field)) return split_for_field(table, word, field);
        causes |= field;
      }
      join(groups_, causes);
    }
    if (before == std::pair(groups_, specials_))
      return Split{most_entangled(words[0] ^ survey_.base)};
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
    if (width > kNarrowField && isa::count_bits(value) != 1)
      return stands_alone(table, word, field) && known.insert(value).second;
    std::vector<Word> values = width > kNarrowField ? isa::single_bits(field) : values_under(field);
    for (Word& other : values) other = isa::blend(word, field, other);
    cache_.ask(values);
    for (const Word other : values) {
      if (((other ^ survey_.base) & field) != 0 && cache_.contradicts(table, other))
        known.insert(other & field);
    }
    return width > kNarrowField || known.size() <= kMostNarrowSpecials;
  }

  // Whether the table is right about nearly all words that differ from this one in a bit of the
  // field.
  bool stands_alone(const isa::Table& table, Word word, Word field) {
    std::vector<Word> neighbours = isa::single_bits(field);
    for (Word& neighbour : neighbours) neighbour ^= word;
    cache_.ask(neighbours);
    return std::ranges::count_if(neighbours,
                                 [&](Word w) { return cache_.contradicts(table, w); }) <= 1;
  }

  // The field reads differently in the mode that `word` is in, or one of its bits is a selector
  // too.
  Split split_for_field(const isa::Table& table, Word word, Word field) {
    if (const Word mode = selectors_in(word ^ survey_.base); mode != 0)
      return {most_entangled(mode)};
    std::vector<Word> words = {word};
    shrink(words, survey_.base, isa::single_bits(field), table, cache_);
    const std::vector<Word> needed = isa::single_bits((words[0] ^ survey_.base) & field);
    return {needed.empty() ? 0 : needed.back()};
  }

  // A selector bit that changes the operands.
  struct OtherForm {
    std::size_t impurity;  // that a split on it would leave
    std::size_t changes;
    Word bit;

    bool is_clearer_than(const OtherForm& other) const {
      return std::pair(impurity, other.changes) < std::pair(other.impurity, changes);
    }
  };

  const Region& region_;
  AnswerCache& cache_;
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
  for (isa::FormSpec& form : forms) table.add(std::move(form));
  return table;
}

Findings learn_region(const Region& region, AnswerCache cache, std::optional<Word> suggestion) {
  Random random(region.pattern.value + region.pattern.mask);
  const std::optional<Survey> survey = survey_region(region, cache, suggestion, random);
  if (!survey) return {};
  auto outcome = FormLearner(region, cache, *survey, random).learn();
  if (auto* form = std::get_if<isa::FormSpec>(&outcome)) return {{std::move(*form)}, {}};

  const Word bit = std::get<Split>(outcome).bit;
  const Word split_bits = region.pattern.mask & ~region.family->header.opcode_bits;
  if (bit == 0 || isa::count_bits(split_bits) == kMostSplits) return {{}, {region.pattern}};
  const auto learn_half = [&](Word value, AnswerCache known) {
    const isa::Pattern half{region.pattern.mask | bit,
                            isa::blend(region.pattern.value, bit, value)};
    return learn_region({region.family, half}, std::move(known),
                        isa::blend(survey->base, bit, value));
  };
  auto upper = std::async(std::launch::async, learn_half, bit, cache.split_off(bit));
  Findings findings = learn_half(0, std::move(cache));
  Findings more = upper.get();
  std::ranges::move(more.forms, std::back_inserter(findings.forms));
  std::ranges::move(more.unexplained, std::back_inserter(findings.unexplained));
  return findings;
}

}  // namespace unkern::learn
