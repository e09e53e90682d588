#include "tools/infer/clusters.h"

#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "tools/infer/placement.h"

namespace unkern::infer {
namespace {

using isa::Field;
using Fields = std::vector<std::optional<Field>>;

// Narrow numbers are often masks, which go unprinted when they are all ones.
constexpr unsigned kWidestMask = 8;

// These are all the kinds of special value that oracles have shown, in any generation.
Operand operand_for(const Field& field, const Key& key) {
  Operand operand{field.mask};
  if (isa::is_float(field.notation)) operand.float_field = field;
  if (field.registers.top.size != 0) operand.specials = {field.mask};
  // There are six scoreboards.
  if (field.registers.prefix.view() == "SB") operand.specials = {field.bits(6), field.bits(7)};
  if (field.notation == isa::Notation::kHex && !field.relative) {
    operand.specials = {0};
    if (isa::count_bits(field.mask) <= kWidestMask) operand.specials.push_back(field.mask);
    const bool is_factor = key.has_aliases() && key.has_number_for_factor() &&
                           field.runs[0].first - field.runs[0].place == 32;
    if (is_factor)
      std::ranges::copy(isa::single_bits(field.mask), std::back_inserter(operand.specials));
    std::ranges::sort(operand.specials);
    operand.specials.erase(std::unique(operand.specials.begin(), operand.specials.end()),
                           operand.specials.end());
  }
  while (operand.ordinary != field.mask && operand.is_special(operand.ordinary))
    operand.ordinary = (operand.ordinary - field.mask) & field.mask;
  return operand;
}

struct LineUp {
  std::vector<std::uint32_t> row;                  // of items
  std::vector<std::vector<std::uint32_t>> places;  // in it, of each sequence's items; rising
  /// For each place, the earlier ones that no sequence shows to be so.
  std::vector<IndexSet> unordered;
};

// One row of which each sequence is a selection. No sequence may hold an item twice. An item stands
// in the row once, unless it changes places with others, as the two types of a conversion do.
LineUp line_up(std::span<const std::vector<std::uint32_t>> sequences) {
  std::map<std::uint32_t, std::size_t> nodes;
  for (const auto& sequence : sequences) {
    for (const std::uint32_t item : sequence) nodes.try_emplace(item, nodes.size());
  }
  // For each item, itself and all that come before it, directly or not.
  std::vector<IndexSet> earlier(nodes.size(), IndexSet(nodes.size()));
  for (const auto& sequence : sequences) {
    for (std::size_t i = 0; i < sequence.size(); ++i) {
      earlier[nodes[sequence[i]]].insert(nodes[sequence[i]]);
      if (i != 0) earlier[nodes[sequence[i]]].insert(nodes[sequence[i - 1]]);
    }
  }
  for (std::size_t middle = 0; middle < earlier.size(); ++middle) {
    for (IndexSet& set : earlier) {
      if (set.contains(middle)) set.add(earlier[middle]);
    }
  }

  // Items that come before each other go by their turn among those.
  using Rank = std::tuple<std::size_t, std::size_t, std::uint32_t>;
  const auto ranks_of = [&](const std::vector<std::uint32_t>& sequence) {
    std::vector<Rank> ranks;
    for (std::size_t i = 0, turn = 0; i < sequence.size(); ++i) {
      const std::size_t node = nodes[sequence[i]];
      turn = i != 0 && earlier[nodes[sequence[i - 1]]].contains(node) ? turn + 1 : 0;
      ranks.emplace_back(earlier[node].size(), turn, sequence[i]);
    }
    return ranks;
  };
  std::map<Rank, std::uint32_t> places;
  for (const auto& sequence : sequences) {
    for (const Rank& rank : ranks_of(sequence)) places[rank];
  }
  LineUp result;
  for (auto& [rank, place] : places) {
    place = result.row.size();
    const std::uint32_t item = std::get<std::uint32_t>(rank);
    IndexSet& unordered = result.unordered.emplace_back(places.size());
    for (std::size_t other = 0; other < place; ++other) {
      if (!earlier[nodes[item]].contains(nodes[result.row[other]])) unordered.insert(other);
    }
    result.row.push_back(item);
  }
  for (const auto& sequence : sequences) {
    std::vector<std::uint32_t>& own = result.places.emplace_back();
    for (const Rank& rank : ranks_of(sequence)) own.push_back(places[rank]);
  }
  return result;
}

/// Sorts the specimens of one key.
class Sorter {
 public:
  Sorter(const Key& key, std::optional<isa::RegisterClass> guard, const Priors& priors)
      : key_(key), guard_(guard), priors_(priors) {}

  void add(const Specimen& specimen, const Placement::Placed& placed) {
    if (placed.is_vague && priors_.is_probe(specimen.sighting->word)) return;
    const Fields& fields = placed.fields;
    Member member{specimen.sighting, specimen.word, placed.may_move,
                  std::ranges::any_of(specimen.tokens, is_nan)};
    if (guard_ && specimen.guard == nullptr &&
        (member.word & priors_.guard_bits()) != priors_.no_guard())
      return;
    if (specimen.guard != nullptr && guard_ != *specimen.guard) return;
    if (guard_) member.word = isa::blend(member.word, priors_.guard_bits(), priors_.no_guard());
    Word taken = guard_ ? priors_.guard_bits() : 0;
    for (const auto& field : fields) {
      if (!field || !member.masks.insert(field->mask).second) continue;
      if ((std::exchange(taken, taken | field->mask) & field->mask) != 0) return;
      if (!operands_.contains(field->mask))
        operands_.emplace(field->mask, operand_for(*field, key_));
    }
    cut(specimen.tokens, fields, member);
    members_.push_back(std::move(member));
  }

  // A text that lacks an operand joins those that have it, if it could be hiding a special value.
  void finish(Clustering& result) {
    std::ranges::stable_sort(members_, std::greater{},
                             [](const Member& m) { return m.masks.size(); });
    std::vector<Party> parties;
    for (const Member& member : members_) {
      const auto party = std::ranges::find_if(parties, [&](Party& p) { return admits(p, member); });
      Party& own = party != parties.end() ? *party : parties.emplace_back();
      own.masks.insert(member.masks.begin(), member.masks.end());
      own.members.push_back(&member);
    }
    for (const Party& party : parties) result.clusters.push_back(cluster_of(party, result.telling));
  }

 private:
  struct Member {
    const Sighting* sighting;
    Word word;
    bool may_move;
    bool has_nan;
    std::set<Word> masks;
    std::vector<Word> operands;  // the bits of the fields of each
    std::vector<std::uint32_t> pieces;
  };
  struct Party {
    std::set<Word> masks;
    std::set<Word> refused;
    std::vector<const Member*> members;
  };

  // An operand is known by its first field, or else by its number among those with none. An address
  // may hide any of its fields, and is known by its number among addresses.
  void cut(const learn::Sentence& tokens, const Fields& fields, Member& member) {
    std::size_t fieldless = 0;
    std::size_t addresses = 0;
    std::set<Word> named;
    for (std::size_t start = 0, end = 0; start < tokens.size(); start = end) {
      int depth = 0;
      const Field* first = nullptr;
      bool is_address = false;
      for (; end < tokens.size(); ++end) {
        const isa::Token& token = tokens[end];
        const bool parts = start == 0 ? token.kind == isa::TokenKind::kSpace : token.text[0] == ',';
        if (end != start && depth == 0 && parts) break;
        depth += token.is('[') || token.is('{') ? 1 : token.is(']') || token.is('}') ? -1 : 0;
        is_address |= token.is('[');
        if (first == nullptr && fields[end]) first = &*fields[end];
      }
      const bool is_repeat = first != nullptr && !named.insert(first->mask).second;
      const Word operand = is_address                       ? ~(Word{++addresses} << 64)
                           : first != nullptr && !is_repeat ? first->mask
                                                            : ~Word{fieldless++};
      std::map<std::string, std::size_t> counts;
      Word fields_of_operand = 0;
      for (std::size_t i = start; i < end; ++i) {
        fields_of_operand |= fields[i] ? fields[i]->mask : 0;
        std::string text =
            fields[i] ? '<' + isa::format_field(*fields[i]) + '>' : std::string(tokens[i].text);
        const auto [known, is_new] =
            ids_.try_emplace({operand, counts[text]++, text}, pieces_.size());
        if (is_new)
          pieces_.push_back(
              {std::move(text), fields[i], start == 0, isa::is_value(tokens[i].kind)});
        member.pieces.push_back(known->second);
      }
      member.operands.push_back(fields_of_operand);
    }
  }

  bool admits(Party& party, const Member& member) const {
    for (const Word mask : party.masks) {
      if (!member.masks.contains(mask) && !operands_.at(mask).is_special(member.word)) return false;
    }
    for (const Word mask : member.masks) {
      if (party.masks.contains(mask)) continue;
      const bool fits =
          !party.refused.contains(mask) &&
          std::ranges::none_of(party.masks, [&](Word other) { return (other & mask) != 0; }) &&
          std::ranges::all_of(party.members, [&](const Member* m) {
            return operands_.at(mask).is_special(m->word);
          });
      if (fits) continue;
      party.refused.insert(mask);
      return false;
    }
    return true;
  }

  Cluster cluster_of(const Party& party, std::vector<const Sighting*>& telling) const {
    Cluster cluster{key_, guard_};
    for (const Word mask : party.masks) cluster.operands.push_back(operands_.at(mask));
    std::vector<std::vector<std::uint32_t>> texts;
    for (const Member* member : party.members) {
      texts.push_back(member->pieces);
      cluster.whole_operands.insert(member->operands.begin(), member->operands.end());
    }
    LineUp lined_up = line_up(texts);
    for (const std::uint32_t id : lined_up.row) cluster.pieces.push_back(pieces_[id]);
    cluster.unordered = std::move(lined_up.unordered);
    auto places = lined_up.places.begin();
    std::unordered_map<Word, std::size_t, isa::WordHash> by_bits;
    for (const Member* member : party.members) {
      Shape shape{member->word, std::move(*places++), member->sighting};
      for (const Operand& operand : cluster.operands) {
        if (!operand.is_special(shape.bits))
          shape.bits = isa::blend(shape.bits, operand.mask, operand.ordinary);
      }
      const auto [index, is_new] = by_bits.try_emplace(shape.bits, cluster.shapes.size());
      Shape& known = is_new ? cluster.shapes.emplace_back(shape) : cluster.shapes[index->second];
      known.is_torn |= member->has_nan;
      known.may_move |= member->may_move;
      const bool tears = known.pieces != shape.pieces && !std::exchange(known.is_torn, true);
      const bool is_first_compiled =
          !priors_.is_probe(member->sighting->word) && known.compiled++ == 0;
      if (is_new || tears || is_first_compiled) telling.push_back(member->sighting);
    }
    return cluster;
  }

  const Key& key_;
  std::optional<isa::RegisterClass> guard_;
  const Priors& priors_;
  std::map<Word, Operand> operands_;
  std::map<std::tuple<Word, std::size_t, std::string>, std::size_t> ids_;
  std::vector<Piece> pieces_;
  std::vector<Member> members_;
};

}  // namespace

Word Cluster::field_bits() const {
  Word bits = 0;
  for (const Operand& operand : operands) bits |= operand.mask;
  return bits;
}

bool Cluster::is_compiled() const {
  return std::ranges::any_of(shapes, [](const Shape& shape) { return shape.compiled != 0; });
}

Clustering cluster(std::span<const Sighting> sightings, const Priors& priors) {
  struct Lines {
    std::vector<const Sighting*> all;
    std::optional<isa::RegisterClass> guard;
    bool has_other_bits = false;  // where a guard would be, and none printed
  };
  Clustering result;
  Placement placement(priors);
  std::map<Key, Lines> keys;
  std::map<std::string, isa::RegisterClass> guards;  // by mnemonic
  for (const Sighting& sighting : sightings) {
    const auto specimen = Specimen::of(sighting, priors);
    if (!specimen) continue;
    Lines& lines = keys[specimen->key];
    lines.all.push_back(&sighting);
    const bool shows_guard = specimen->guard != nullptr && !lines.guard;
    if (shows_guard) lines.guard = guards[specimen->key.mnemonic] = *specimen->guard;
    lines.has_other_bits |=
        specimen->guard == nullptr && (sighting.word & priors.guard_bits()) != priors.no_guard();
    if (placement.observe(*specimen) || shows_guard) result.telling.push_back(&sighting);
  }
  placement.settle();

  for (auto& [key, lines] : keys) {
    if (!lines.guard && !lines.has_other_bits && guards.contains(key.mnemonic))
      lines.guard = guards.at(key.mnemonic);
    Sorter sorter(key, lines.guard, priors);
    for (const Sighting* sighting : lines.all) {
      const Specimen specimen = Specimen::of(*sighting, priors).value();
      sorter.add(specimen, placement.fields_of(specimen));
    }
    sorter.finish(result);
  }
  std::ranges::sort(result.telling);
  result.telling.erase(std::unique(result.telling.begin(), result.telling.end()),
                       result.telling.end());
  return result;
}

}  // namespace unkern::infer
