#include "tools/infer/probes.h"

#include <map>
#include <set>
#include <unordered_set>

#include <unkern/table.h>

#include "target/nvidia/isa/decoder.h"
#include "tools/infer/meetings.h"
#include "tools/learn/nvidia/exam.h"

namespace unkern::infer {
namespace {

using learn::Random;

// Of the values of a group that were never seen, all are tried up to this many.
constexpr std::size_t kMostValues = 2400;
constexpr std::size_t kExamSize = 100;
constexpr std::size_t kMostPairs = 48;
constexpr std::size_t kMostPerCluster = 2500;
constexpr std::size_t kPortion = 250;
constexpr std::size_t kDonorsPerOpcode = 6;
constexpr std::size_t kFillersTried = 16;
// For each form of a neighbouring architecture.
constexpr std::size_t kLeastDraws = 40;
constexpr std::size_t kMostDraws = 500;

// How much of its form a shape shows, as tools/learn/nvidia/survey.cpp has it.
int richness(const Shape& shape, const Cluster& cluster) {
  int score = (shape.compiled != 0 ? 20 : 0) - (shape.is_torn ? 500 : 0);
  for (const Operand& operand : cluster.operands) score += operand.is_special(shape.bits) ? 0 : 100;
  for (const std::uint32_t piece : shape.pieces)
    score += isa::is_reserved(cluster.pieces[piece].text) ? -50 : 1;
  return score;
}

/// The probes for one cluster.
class Inquiry {
 public:
  Inquiry(const Cluster& cluster, const Priors& priors)
      : cluster_(cluster),
        priors_(priors),
        factoring_(factor(cluster, priors)),
        base_(std::ranges::max(cluster.shapes, {},
                               [&](const Shape& shape) { return richness(shape, cluster); })
                  .bits),
        random_(base_ + cluster.shapes.size()) {}

  bool has_flipped() const {
    const Word others = priors_.family.text_bits & ~cluster_.field_bits() & ~priors_.key_bits;
    return 4 * isa::count_bits(factoring_.flipped) > 3 * isa::count_bits(others);
  }

  std::vector<Word> flips() {
    const Word settled = cluster_.field_bits() | factoring_.flipped |
                         (priors_.key_bits & isa::bit_range(0, 12)) |
                         (cluster_.guard ? priors_.guard_bits() : 0);
    std::vector<Word> words = {word_of(base_)};
    for (const Word bit : isa::single_bits(priors_.family.text_bits & ~settled))
      words.push_back(word_of(base_ ^ bit));
    for (const Operand& operand : cluster_.operands) {
      for (const Word special : operand.specials)
        words.push_back(word_of(isa::blend(base_, operand.mask, special)));
    }
    return words;
  }

  // Each word is for one pair of values that have not met, and serves as many others as it can.
  std::vector<Word> meetings() {
    if (factoring_.flipped == 0) return {};
    list_values();
    if (values_.empty()) return {};
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (std::size_t a = 0; a < values_.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        if (!met_[a][b]) pairs.emplace_back(a, b);
      }
    }
    for (std::size_t i = pairs.size(); i > 1; --i) std::swap(pairs[i - 1], pairs[random_.below(i)]);
    std::ranges::stable_sort(pairs, {}, [&](const auto& pair) {
      return values_[pair.first].doubt + values_[pair.second].doubt;
    });

    std::vector<Word> words;
    for (const auto& [a, b] : pairs) {
      if (words.size() == kMostPerCluster) break;
      if (!met_[a][b]) words.push_back(word_of(meeting(a, b)));
    }
    for (const Value& value : values_) {
      if (value.seen == nullptr && !value.is_asked && words.size() < kMostPerCluster)
        words.push_back(
            word_of(isa::blend(base_, factoring_.groups[value.group].mask, value.bits)));
    }
    // Enough to tell what decides each piece from what merely goes with it.
    for (std::size_t count = factoring_.exam.size() + words.size(); count < kExamSize; ++count) {
      Word shape = base_;
      for (const std::vector<std::size_t>& fillers : fillers_) {
        const Value& value = values_[fillers.empty() ? 0 : random_.pick(fillers)];
        shape = isa::blend(shape, factoring_.groups[value.group].mask, value.bits);
      }
      words.push_back(word_of(shape));
    }
    return words;
  }

 private:
  struct Value {
    std::size_t group;
    Word bits;
    const Group::Value* seen;  // null if it was never seen
    int doubt;                 // that it is legal and of use
    bool is_asked = false;
  };

  Word word_of(Word shape) {
    for (const Operand& operand : cluster_.operands) {
      if (operand.is_special(shape)) continue;
      const auto is_no_number = [&] {
        return operand.float_field &&
               operand.float_field->text(shape, 0).find('N') != std::string::npos;
      };
      for (int tries = 0; tries == 0 || operand.is_special(shape) || (tries < 8 && is_no_number());
           ++tries)
        shape = isa::blend(shape, operand.mask, random_.word());
    }
    return shape;
  }

  std::vector<Word> all_values(const Group& group) const {
    const Word bits = group.mask & ~cluster_.field_bits();
    if (isa::bit(isa::count_bits(bits)) > kMostValues) return {};
    std::vector<Word> values = learn::values_under(bits);
    for (const Operand& operand : cluster_.operands) {
      if ((operand.mask & group.mask) == 0) continue;
      if (values.size() * (operand.specials.size() + 1) > kMostValues) return {};
      for (std::size_t i = 0, count = values.size(); i < count; ++i) {
        for (const Word special : operand.specials) values.push_back(values[i] | special);
        values[i] |= operand.ordinary;
      }
    }
    return values;
  }

  // Of a group too large for all: those that mix two that were seen.
  std::vector<Word> some_values(const Group& group) {
    std::set<Word> values;
    for (std::size_t i = 0; i < kMostValues / 6; ++i) {
      Word mask = random_.word();
      for (const Operand& operand : cluster_.operands)
        mask = isa::blend(mask, operand.mask, random_.percent(50) ? ~Word{0} : 0);
      values.insert(isa::blend(group.values[random_.below(group.values.size())].bits, mask,
                               group.values[random_.below(group.values.size())].bits));
    }
    return {values.begin(), values.end()};
  }

  void list_values() {
    const std::vector<Group>& groups = factoring_.groups;
    fillers_.resize(groups.size());
    for (std::size_t i = 0; i < groups.size(); ++i) {
      for (const Group::Value& value : groups[i].values) {
        const Shape& shown = cluster_.shapes[value.example];
        const bool is_reserved = std::ranges::any_of(groups[i].pieces, [&](std::uint32_t piece) {
          return isa::is_reserved(cluster_.pieces[piece].text) && shown.has(piece);
        });
        if (is_reserved) continue;
        fillers_[i].push_back(values_.size());
        values_.push_back({i, value.bits, &value, 0});
      }
      std::vector<Word> others = all_values(groups[i]);
      if (others.empty() && !groups[i].values.empty()) others = some_values(groups[i]);
      for (const Word bits : others) {
        if (std::ranges::count(groups[i].values, bits, &Group::Value::bits) == 0)
          values_.push_back({i, bits, nullptr, 1});
      }
    }
    // Each value of a large group is asked for with both values of a small one; of a huge group,
    // with one.
    std::vector<std::size_t> sizes(groups.size());
    for (const Value& value : values_) ++sizes[value.group];
    const auto is_plain_pair = [&](const Group& group) {
      return group.values.size() == 2 && sizes[&group - groups.data()] == 2;
    };
    const std::size_t touchstone = std::ranges::find_if(groups, is_plain_pair) - groups.begin();
    const auto touches = [&](const Value& x, const Value& y) {
      return x.group == touchstone &&
             (sizes[y.group] <= kMostValues / 8 || x.seen == groups[x.group].values.data());
    };
    met_.assign(values_.size(), std::vector<bool>(values_.size()));
    for (std::size_t a = 0; a < values_.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) {
        const Value& x = values_[a];
        const Value& y = values_[b];
        const bool is_wanted =
            sizes[x.group] * sizes[y.group] <= kMostPairs
                ? must_meet(groups[x.group], groups[y.group])
                : touches(x, y) || touches(y, x) ||
                      (x.seen != nullptr && y.seen != nullptr &&
                       are_unordered(cluster_, groups[x.group], *x.seen, groups[y.group], *y.seen));
        met_[a][b] = met_[b][a] =
            x.group == y.group || !is_wanted ||
            (x.seen != nullptr && y.seen != nullptr && x.seen->shapes.meets(y.seen->shapes));
      }
    }
  }

  // A word with a value that may be illegal vouches only for the pairs that this one is in.
  Word meeting(std::size_t a, std::size_t b) {
    std::vector<std::size_t> chosen = {a, b};
    const std::size_t doubtful = values_[a].doubt != 0   ? a
                                 : values_[b].doubt != 0 ? b
                                                         : values_.size();
    const auto counts = [&](std::size_t other) {
      return doubtful == values_.size() || other == doubtful;
    };
    for (std::size_t group = 0; group < fillers_.size(); ++group) {
      const std::vector<std::size_t>& fillers = fillers_[group];
      if (group == values_[a].group || group == values_[b].group || fillers.empty()) continue;
      const auto gain = [&](std::size_t value) {
        return std::ranges::count_if(
            chosen, [&](std::size_t other) { return counts(other) && !met_[value][other]; });
      };
      std::size_t best = random_.pick(fillers);
      for (std::size_t i = 0, first = random_.below(fillers.size());
           i < std::min(fillers.size(), kFillersTried); ++i) {
        const std::size_t other = fillers[(first + i) % fillers.size()];
        if (gain(other) > gain(best)) best = other;
      }
      chosen.push_back(best);
    }
    Word shape = base_;
    for (const std::size_t value : chosen) {
      shape = isa::blend(shape, factoring_.groups[values_[value].group].mask, values_[value].bits);
      for (const std::size_t other : chosen) {
        if (counts(other)) met_[value][other] = met_[other][value] = true;
      }
    }
    met_[a][b] = met_[b][a] = values_[a].is_asked = values_[b].is_asked = true;
    return shape;
  }

  const Cluster& cluster_;
  const Priors& priors_;
  Factoring factoring_;
  Word base_;
  Random random_;
  std::vector<Value> values_;
  std::vector<std::vector<std::size_t>> fillers_;  // for each group, its values that were seen
  std::vector<std::vector<bool>> met_;
};

enum class Side : std::uint8_t { kNewer, kOlder };

/// From the forms that compilers use on a neighbouring architecture.
struct Hints {
  std::set<Key> keys;
  std::vector<Word> words;  // some of each, and two with each bit flipped
};

// The nearest on that side, or else on the other.
std::optional<Table> neighbour_of(const Priors& priors, Side side) {
  const unsigned own = sass::sm_number(priors.family.header.arch);
  std::optional<Table> older;
  std::optional<Table> newer;
  for (const Table& table : Table::all_built_in()) {
    const unsigned sm = sass::sm_number(table.arch());
    if (table.gcn() != nullptr || &sass::generation_of(sm) != &priors.generation) continue;
    if (sm < own) older = table;
    if (sm > own && !newer) newer = table;
  }
  return (side == Side::kNewer && newer) || !older ? newer : older;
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

// A neighbouring architecture's built-in table says which words are worth asking about. It is no
// evidence: only the answers go into a table.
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

/// Words of the opcodes of which none is known. They borrow their other bits from known ones.
class Search {
 public:
  Search(const isa::Table& table, const Priors& priors) : table_(table), priors_(priors) {
    for (const isa::FormIndex index : table.form_indices()) {
      const isa::Form& form = table.form(index);
      const bool is_compiled = (form.traits & table.trait(isa::kCompiledTrait)) != 0;
      const Word word = learn::Examiner(table, form, priors.family, 0).draw(0, random_);
      const Word plain =
          isa::blend(form.pattern.value, form.field_bits, word) & ~priors.family.coupled_bits;
      known_.insert(plain & priors.key_bits);
      if (is_compiled) donors_[plain & operation_bits()].push_back(plain);
    }
    for (const auto& [operation, words] : donors_) all_donors_.push_back(&words);
  }

  std::vector<Word> round(std::size_t number) {
    const Word bits = priors_.generation.opcode_bits | priors_.key_bits;
    std::vector<Word> words;
    for (const Word opcode : learn::values_under(bits)) {
      const bool is_known = priors_.generation.layout.is_wide()
                                ? known_.contains(opcode)
                                : !table_.forms_like(opcode).empty();
      if (is_known) continue;
      const auto relatives = donors_.find(opcode & operation_bits());
      Word word = random_.word() & random_.word() & isa::bit_range(0, 40);
      if (relatives != donors_.end() && number % 2 == 0) {
        word = random_.pick(relatives->second);
      } else if (number % 3 != 0 && !all_donors_.empty()) {
        word = random_.pick(*random_.pick(all_donors_));
      }
      words.push_back(
          isa::blend(isa::blend(word, priors_.guard_bits(), priors_.no_guard()), bits, opcode));
    }
    return words;
  }

 private:
  Word operation_bits() const {
    return priors_.generation.opcode_bits & ~priors_.family.variant_bits;
  }

  const isa::Table& table_;
  const Priors& priors_;
  Random random_{table_.form_indices().size()};
  std::set<Word> known_;
  std::map<Word, std::vector<Word>> donors_;
  std::vector<const std::vector<Word>*> all_donors_;
};

}  // namespace

std::vector<Word> choose_probes(const isa::Table& table, std::span<const Cluster> clusters,
                                std::size_t most, const isa::Table* sieve, const Priors& priors) {
  Random random(table.form_indices().size());
  const Hints newer = hints_from_neighbour(priors, Side::kNewer, random);
  const Hints older = hints_from_neighbour(priors, Side::kOlder, random);
  std::set<std::string> compiled;
  std::map<Key, std::vector<const Cluster*>> by_key;
  for (const Cluster& cluster : clusters) {
    if (cluster.is_compiled()) compiled.insert(cluster.key.mnemonic);
    by_key[cluster.key].push_back(&cluster);
  }

  std::multimap<std::size_t, std::vector<Word>> by_urgency;
  for (auto& [key, own] : by_key) {
    std::ranges::stable_sort(own, std::greater{}, [](const Cluster* c) {
      return std::pair(c->is_compiled(), c->shapes.size() * (1 + c->operands.size()));
    });
    for (std::size_t rank = 0; rank < own.size(); ++rank) {
      const bool is_likely = newer.keys.contains(key) || older.keys.contains(key);
      const std::size_t doubt = is_likely ? 0 : compiled.contains(key.mnemonic) ? 3 : 5;
      const std::size_t urgency = own[rank]->is_compiled() ? 0 : doubt + rank / 2;
      if (urgency > 10 || std::ranges::all_of(own[rank]->shapes, &Shape::is_torn)) continue;
      Inquiry inquiry(*own[rank], priors);
      // Those that are left after a round of flips are mostly illegal.
      by_urgency.emplace(urgency + (inquiry.has_flipped() ? 6 : 0), inquiry.flips());
      // In portions, so that a few large clusters do not crowd out the rest.
      const std::vector<Word> words = inquiry.meetings();
      for (std::size_t first = 0; first < words.size(); first += kPortion) {
        by_urgency.emplace(
            1 + urgency + first / kPortion,
            std::vector(&words[first], words.data() + std::min(first + kPortion, words.size())));
      }
    }
  }
  const bool has_searched = !std::ranges::all_of(clusters, &Cluster::is_compiled);
  by_urgency.emplace(has_searched ? 12 : 0, newer.words);
  by_urgency.emplace(has_searched ? 12 : 3, older.words);
  Search search(table, priors);
  for (std::size_t round = 0; round < 2 * kDonorsPerOpcode; ++round)
    by_urgency.emplace(round + (has_searched ? 8 : 0), search.round(round));

  std::vector<Word> probes;
  std::unordered_set<Word, isa::WordHash> taken;
  const isa::Pattern& marker = priors.generation.layout.marker;
  for (const auto& [urgency, words] : by_urgency) {
    for (Word word : words) {
      word = isa::blend(priors.probe_schedule, priors.family.text_bits, word);
      const bool is_control_word = marker.mask != 0 && marker.matches(word);
      if (probes.size() < most && !is_control_word &&
          (sieve == nullptr || isa::decode(*sieve, word)) && !isa::decode(table, word) &&
          taken.insert(word).second)
        probes.push_back(word);
    }
  }
  return probes;
}

}  // namespace unkern::infer
