#include "tools/infer/factoring.h"

#include <map>
#include <numeric>
#include <unordered_map>

namespace unkern::infer {
namespace {

// Any few shapes can be told from the rest by some bits, which proves nothing.
constexpr std::size_t kShapesPerLeap = 5;
constexpr std::size_t kShapesPerValue = 3;
// The bits of one modifier lie side by side, so such a bit need not do as well as a distant one.
// One that was seen to be idle must do better.
constexpr double kBonusForNear = 2;
constexpr Word kCarryBits = isa::bit_range(81, 10);

std::vector<Group::Value> values_of(const Cluster& cluster, const IndexSet& among, Word mask) {
  std::vector<Group::Value> values;
  std::map<Word, std::size_t> indices;
  for (std::size_t i = 0; i < cluster.shapes.size(); ++i) {
    if (!among.contains(i)) continue;
    const Word bits = cluster.shapes[i].bits & mask;
    const auto [index, is_new] = indices.try_emplace(bits, values.size());
    if (is_new) values.push_back({bits, IndexSet(cluster.shapes.size()), i});
    values[index->second].shapes.insert(i);
  }
  return values;
}

// Cuts the sets by the group's values, and keeps the parts in which not all agree about a piece.
std::vector<IndexSet> split(const std::vector<IndexSet>& sets, const Group& by,
                            const IndexSet& having) {
  std::vector<IndexSet> mixed;
  for (const IndexSet& set : sets) {
    for (const Group::Value& value : by.values) {
      if (!set.meets(value.shapes)) continue;
      IndexSet part = set & value.shapes;
      const std::size_t with = part.common(having);
      if (with != 0 && with != part.size()) mixed.push_back(std::move(part));
    }
  }
  return mixed;
}

// Gini's measure.
double impurity(const std::vector<IndexSet>& sets, const IndexSet& having) {
  double sum = 0;
  for (const IndexSet& set : sets) {
    const auto with = static_cast<double>(set.common(having));
    sum += with * (1 - with / static_cast<double>(set.size()));
  }
  return sum;
}

class Explainer {
 public:
  explicit Explainer(const Cluster& cluster)
      : cluster_(cluster),
        result_{{}, IndexSet(cluster.shapes.size()), IndexSet(cluster.shapes.size())},
        having_(cluster.pieces.size(), result_.sound),
        causes_(cluster.pieces.size()) {
    for (std::size_t i = 0; i < cluster.shapes.size(); ++i) {
      const Shape& shape = cluster.shapes[i];
      varying_ |= shape.bits ^ cluster.shapes[0].bits;
      if (!shape.is_torn && !shape.may_move) result_.sound.insert(i);
      for (const std::uint32_t piece : shape.pieces) having_[piece].insert(i);
    }
    for (const Word bit : isa::single_bits(varying_ & ~cluster.field_bits())) join(bit);
    for (const Operand& operand : cluster.operands) join(operand.mask);
    atoms_ = result_.groups;
  }

  Factoring run(const Priors& priors) && {
    compare_neighbours();
    idle_ = result_.flipped;
    for (const Word causes : causes_) idle_ &= ~causes;
    // From Volta on, `.reuse` shows only on an instruction that does not yield.
    const Word coupled = priors.family.coupled_bits;
    const auto is_coupled = [&](const Group& atom) { return (atom.mask & coupled) != 0; };
    if (priors.generation.layout.is_wide() && std::ranges::any_of(atoms_, is_coupled))
      join(coupled);

    // In 64 bits, values of the top byte that were not seen together may be another instruction.
    const Word top = varying_ & ~cluster_.field_bits() & isa::bit_range(56, 8);
    if (!priors.generation.layout.is_wide() && top != 0) join(top);

    // What is left out of an address depends on all its parts.
    for (const Word operand : cluster_.whole_operands) {
      if (operand != 0) join(operand);
    }

    std::vector<std::uint32_t> pieces(cluster_.pieces.size());
    std::iota(pieces.begin(), pieces.end(), 0);
    std::ranges::stable_sort(pieces, std::greater{},
                             [&](std::uint32_t piece) { return minority(piece).size(); });
    for (const std::uint32_t piece : pieces) explain(piece);
    if (cluster_.key.has_aliases()) join_all_of_the_name();
    join_untried_neighbours();

    for (Group& group : result_.groups) {
      group.values = values_of(cluster_, result_.sound, group.mask);
      group.is_idle = group.pieces.empty() && (group.mask & (coupled | ~result_.flipped)) == 0;
    }
    std::ranges::sort(result_.groups, {}, &Group::mask);
    return std::move(result_);
  }

 private:
  Group& join(Word mask) { return result_.join(mask, cluster_, result_.sound); }

  bool is_probed() const { return result_.exam.size() != 0; }

  bool shapes_the_name(const Group& group) const {
    return std::ranges::any_of(group.pieces,
                               [&](auto id) { return cluster_.pieces[id].is_in_name; });
  }

  // An alias depends on the sources, on every other modifier, and on carries that are not printed.
  void join_all_of_the_name() {
    Word mask = cluster_.operands.empty() ? 0 : cluster_.field_bits() & ~cluster_.operands[0].mask;
    for (const Operand& operand : cluster_.operands) {
      if (isa::count_bits(operand.mask) == 3) mask &= ~operand.mask;
    }
    mask |= varying_ & ~cluster_.field_bits() & kCarryBits;
    for (const Group& group : result_.groups) mask |= shapes_the_name(group) ? group.mask : 0;
    if (mask != 0) join(mask);
  }

  // A bit that does nothing under one modifier may choose the next under another, as in BAR.SYNC
  // and BAR.RED.OR. So beside a modifier it is free only if each value was seen with it both ways.
  void join_untried_neighbours() {
    const auto count = [&](Word mask) { return values_of(cluster_, result_.sound, mask).size(); };
    std::vector<Word> joins;
    for (const Group& group : result_.groups) {
      if (!shapes_the_name(group)) continue;
      const Word own = group.mask & ~cluster_.field_bits();
      for (const Word bit : isa::single_bits((own << 1 | own >> 1) & idle_ & ~group.mask)) {
        if (count(own | bit) < 2 * count(own)) joins.push_back(group.mask | bit);
      }
    }
    for (const Word mask : joins) join(mask);
  }

  void compare_neighbours() {
    std::unordered_map<Word, const Shape*, isa::WordHash> by_bits;
    for (const Shape& shape : cluster_.shapes) by_bits[shape.bits] = &shape;
    const Word fields = cluster_.field_bits();
    for (std::size_t i = 0; i < cluster_.shapes.size(); ++i) {
      const Shape& shape = cluster_.shapes[i];
      bool is_lone = shape.compiled == 0;
      for (const Group& atom : atoms_) {
        const bool is_bit = (atom.mask & fields) == 0;
        const Word value = is_bit || atom.values.empty() ? ~shape.bits : atom.values[0].bits;
        const auto other = by_bits.find(isa::blend(shape.bits, atom.mask, value));
        if (other == by_bits.end() || other->second == &shape) continue;
        is_lone = false;
        result_.flipped |= is_bit ? atom.mask : 0;
        std::vector<std::uint32_t> changed;
        std::ranges::set_symmetric_difference(shape.pieces, other->second->pieces,
                                              std::back_inserter(changed));
        for (const std::uint32_t piece : changed) causes_[piece] |= atom.mask;
      }
      if (is_lone) result_.exam.insert(i);
    }
  }

  // The shapes that have the piece, or those that lack it.
  IndexSet minority(std::uint32_t piece) const {
    const IndexSet& sound = result_.sound;
    return 2 * having_[piece].common(sound) <= sound.size() ? sound & having_[piece]
                                                            : sound - having_[piece];
  }

  std::vector<IndexSet> left_mixed(Word mask, const IndexSet& odd) const {
    std::vector<IndexSet> mixed = {result_.sound};
    for (const Group& atom : atoms_) {
      if ((atom.mask & mask) != 0) mixed = split(mixed, atom, odd);
    }
    return mixed;
  }

  Word whole_groups(Word mask) const {
    Word whole = 0;
    for (const Group& group : result_.groups) whole |= (group.mask & mask) != 0 ? group.mask : 0;
    return whole;
  }

  // Adds to `mask`, a bit or an operand at a time, until it decides the piece. 0 if that would take
  // more guessing than so few shapes can bear out.
  Word guess(Word mask, const IndexSet& odd) const {
    std::vector<Word> guesses;
    std::size_t leaps = 0;
    for (auto mixed = left_mixed(mask, odd); !mixed.empty();) {
      const Word near = ((mask << 1 | mask >> 1) & ~cluster_.field_bits()) | whole_groups(mask);
      const bool may_leap = odd.size() >= kShapesPerLeap * (leaps + 1);
      const double before = impurity(mixed, odd);
      const Group* best = nullptr;
      double most = 0;
      for (const Group& atom : atoms_) {
        const bool is_near = (atom.mask & near) != 0;
        if ((atom.mask & mask) != 0 || (!may_leap && !is_near)) continue;
        const double gain = (before - impurity(split(mixed, atom, odd), odd)) *
                            (is_near ? kBonusForNear : 1) /
                            ((atom.mask & idle_) != 0 ? kBonusForNear : 1);
        if (gain > most) best = &atom, most = gain;
      }
      if (best == nullptr) return 0;
      leaps += (best->mask & near) == 0 ? 1 : 0;
      mask |= guesses.emplace_back(best->mask);
      mixed = split(mixed, *best, odd);
    }
    for (const Word atom : guesses) {
      if (atom != mask && left_mixed(mask & ~atom, odd).empty()) mask &= ~atom;
    }
    return mask;
  }

  // Whether the values of `mask` that have the piece have it again and again. Enough bits tell any
  // shapes apart, and so seem to decide anything.
  bool is_borne_out(Word mask, const IndexSet& odd) const {
    return odd.size() >= kShapesPerValue * values_of(cluster_, odd, mask).size();
  }

  // Whether the piece stands in the place of one of the group's, as one name of a register does.
  bool is_alternative(std::uint32_t piece, const Group& group) const {
    return std::ranges::any_of(group.pieces, [&](std::uint32_t other) {
      return cluster_.unordered[std::max(piece, other)].contains(std::min(piece, other)) &&
             !having_[piece].meets(having_[other]);
    });
  }

  // A number whose field is unknown may depend on any bit, unless a few were seen to decide it
  // again and again.
  void explain_literal(std::uint32_t piece, const IndexSet& odd) {
    const Word mask = guess(causes_[piece], odd);
    if (mask != 0 && odd.size() >= kShapesPerLeap && is_borne_out(mask, odd)) {
      join(mask).pieces.push_back(piece);
    } else {
      result_.sound = result_.sound - odd;
    }
  }

  void explain(std::uint32_t piece) {
    const IndexSet odd = minority(piece);
    if (odd.size() == 0) return;
    const Piece& own = cluster_.pieces[piece];
    if (own.is_value && !own.field) return explain_literal(piece, odd);
    if (cluster_.key.has_aliases() && own.is_in_name) join_all_of_the_name();
    // Which text a field has depends on whatever the rest of its operand does.
    const bool is_in_operand = own.field && whole_groups(own.field->mask) != own.field->mask;
    const Word causes = causes_[piece] | (is_in_operand && is_probed() ? own.field->mask : 0);
    Group* owner = nullptr;
    for (Group& group : result_.groups) {
      const bool decides =
          (causes & ~group.mask) == 0 && split({result_.sound}, group, odd).empty() &&
          (causes != 0 || is_borne_out(group.mask, odd) || is_alternative(piece, group));
      if (decides && (owner == nullptr || group.values.size() < owner->values.size()))
        owner = &group;
    }
    const Word mask =
        owner == nullptr ? guess(is_probed() ? whole_groups(causes) : causes, odd) : 0;
    if (mask != 0 && (causes != 0 || is_borne_out(mask, odd))) owner = &join(mask);
    if (owner != nullptr) {
      owner->pieces.push_back(piece);
    } else {
      result_.sound = result_.sound - odd;
    }
  }

  const Cluster& cluster_;
  Factoring result_;
  std::vector<Group> atoms_;      // each bit and operand alone
  std::vector<IndexSet> having_;  // each piece
  std::vector<Word> causes_;      // of each piece, as neighbours show
  Word varying_ = 0;
  Word idle_ = 0;  // the bits that they show to cause none
};

}  // namespace

Group& Factoring::join(Word mask, const Cluster& cluster, const IndexSet& among) {
  Group joined{mask};
  std::erase_if(groups, [&](const Group& group) {
    if ((group.mask & mask) == 0) return false;
    joined.mask |= group.mask;
    joined.pieces.insert(joined.pieces.end(), group.pieces.begin(), group.pieces.end());
    return true;
  });
  joined.values = values_of(cluster, among, joined.mask);
  return groups.emplace_back(std::move(joined));
}

Factoring factor(const Cluster& cluster, const Priors& priors) {
  return Explainer(cluster).run(priors);
}

}  // namespace unkern::infer
