#include "tools/infer/forms.h"

#include <map>
#include <set>

#include "support/strings.h"
#include "support/text.h"
#include "target/nvidia/isa/decoder.h"
#include "tools/infer/meetings.h"

namespace unkern::infer {
namespace {

using isa::FormSpec;
using Cells = std::vector<std::string>;

// Each round adds the shapes of the forms that the last one found wrong.
constexpr int kMostRounds = 4;

class FormWriter {
 public:
  FormWriter(const Cluster& cluster, const Priors& priors) : cluster_(cluster), priors_(priors) {}

  // Its special values are part of the pattern.
  FormSpec exact(const Shape& shape) && {
    Word open = 0;
    for (const Operand& operand : cluster_.operands) {
      const auto is_register = [&](const Piece& piece) {
        return piece.field && piece.field->mask == operand.mask &&
               (piece.field->notation == isa::Notation::kRegister || piece.field->relative);
      };
      if (operand.is_special(shape.bits) ||
          (shape.is_torn && std::ranges::none_of(cluster_.pieces, is_register)))
        continue;
      open |= operand.mask;
      for (const Word special : operand.specials)
        refusals_.push_back({{operand.mask, special}, {}});
    }
    const Word word = shape.example->word;
    begin(isa::blend(shape.bits, cluster_.field_bits() & ~open, word), open);
    for (const std::uint32_t id : shape.pieces) {
      const Piece& piece = cluster_.pieces[id];
      add_text(piece.field && (piece.field->mask & open) == 0 ? piece.field->text(word, 0)
                                                              : piece.text);
    }
    return finish();
  }

  std::optional<FormSpec> general() && {
    Factoring factoring = factor(cluster_, priors_);
    const std::vector<Group>& groups = factoring.groups;
    if (groups.empty() || !keep_what_has_met(cluster_, factoring)) return {};

    Word usual = cluster_.shapes[groups[0].values[0].example].bits;
    Word open = cluster_.field_bits();
    std::vector<const Group*> owners(cluster_.pieces.size());
    for (const Group& group : groups) {
      usual = isa::blend(usual, group.mask, group.values[0].bits);
      for (const Group::Value& value : group.values) open |= value.bits ^ group.values[0].bits;
      for (const std::uint32_t piece : group.pieces) owners[piece] = &group;
    }
    begin(usual, open);

    std::vector<const Group*> choosers;
    std::map<const Group*, std::vector<std::vector<std::uint32_t>>> columns;
    const std::size_t first_choice = form_.choices.size();
    for (std::uint32_t piece = 0; piece < cluster_.pieces.size(); ++piece) {
      const Group* owner = owners[piece];
      const auto& values = (owner != nullptr ? *owner : groups[0]).values;
      const auto count = std::ranges::count_if(
          values, [&](const Group::Value& value) { return has(value, piece); });
      if (count == std::ssize(values)) add_text(cluster_.pieces[piece].text);
      if (count == 0 || count == std::ssize(values)) continue;
      if (!columns.contains(owner)) choosers.push_back(owner);
      const std::size_t choice =
          first_choice + (std::ranges::find(choosers, owner) - choosers.begin());
      if (form_.slots.empty() || form_.slots.back().choice != choice) {
        form_.slots.push_back({{}, choice});
        columns[owner].emplace_back();
      }
      columns[owner].back().push_back(piece);
    }
    for (const Group* group : choosers)
      form_.choices.push_back(choice_for(*group, columns[group], open));
    for (const Group& group : groups) {
      if (!columns.contains(&group)) restrict(group, open);
    }
    if (form_.choices.size() >= isa::kMaxChoices) return {};
    return finish();
  }

 private:
  bool has(const Group::Value& value, std::uint32_t piece) const {
    return cluster_.shapes[value.example].has(piece);
  }

  void begin(Word value, Word open) {
    form_.size = priors_.word_size();
    form_.pattern = {priors_.family.text_bits & ~open, value & ~(open & cluster_.field_bits())};
    if (!cluster_.guard) return;
    const Word negation = priors_.guard_bits() ^ priors_.no_guard();
    const std::string field =
        concat("<", cluster_.guard->prefix.view(), " ", isa::format_bits(priors_.no_guard()), "> ");
    form_.pattern = {form_.pattern.mask & ~priors_.guard_bits(),
                     form_.pattern.value & ~priors_.guard_bits()};
    form_.slots.push_back({{}, 0});
    form_.choices.push_back({negation,
                             1,
                             {{{priors_.guard_bits(), priors_.no_guard()}, Cells{""}},
                              {{negation, 0}, Cells{"@" + field}},
                              {{negation, negation}, Cells{"@!" + field}}}});
  }

  void add_text(const std::string& text) {
    if (form_.slots.empty() || form_.slots.back().choice) form_.slots.emplace_back();
    form_.slots.back().text += text;
  }

  // A row for ordinary values also matches the special ones, so those that were not seen are
  // refused before it.
  isa::ChoiceSpec choice_for(const Group& group,
                             const std::vector<std::vector<std::uint32_t>>& columns,
                             Word open) const {
    isa::ChoiceSpec choice{group.mask & open & ~cluster_.field_bits(), columns.size()};
    std::set<isa::Pattern> patterns;
    for (const Group::Value& value : group.values) {
      Word mask = choice.bits;
      for (const Operand& operand : cluster_.operands) {
        if ((operand.mask & group.mask) != 0 && operand.is_special(value.bits))
          mask |= operand.mask;
      }
      Cells cells;
      for (const std::vector<std::uint32_t>& column : columns) {
        std::string& cell = cells.emplace_back();
        for (const std::uint32_t piece : column)
          cell += has(value, piece) ? cluster_.pieces[piece].text : "";
      }
      choice.rows.push_back({{mask, value.bits & mask}, cells});
      patterns.insert(choice.rows.back().pattern);
    }
    for (const isa::Pattern& row : std::set(patterns)) {
      for (const Operand& operand : cluster_.operands) {
        if ((operand.mask & group.mask & ~row.mask) == 0) continue;
        for (const Word special : operand.specials) {
          const isa::Pattern unseen{row.mask | operand.mask, row.value | special};
          if (patterns.insert(unseen).second) choice.rows.push_back({unseen, {}});
        }
      }
    }
    const auto specialness = [&](const isa::RowSpec& row) {
      return std::ranges::count_if(
          cluster_.operands, [&](const Operand& o) { return (o.mask & row.pattern.mask) != 0; });
    };
    std::ranges::stable_sort(choice.rows, std::greater{}, specialness);
    return choice;
  }

  // For a group that prints nothing.
  void restrict(const Group& group, Word open) {
    isa::ChoiceSpec choice = choice_for(group, {}, open);
    const bool has_ordinary = choice.rows.back().pattern.mask == 0;
    const auto is_lone = [&](const Operand& operand) { return operand.mask == group.mask; };
    if (has_ordinary && std::ranges::any_of(cluster_.operands, is_lone)) {
      std::ranges::copy_if(choice.rows, std::back_inserter(refusals_),
                           [](const isa::RowSpec& row) { return !row.cells; });
    } else if ((group.mask & cluster_.field_bits()) != 0 ||
               group.values.size() < isa::bit(isa::count_bits(choice.bits))) {
      form_.choices.push_back(std::move(choice));
    }
  }

  FormSpec finish() {
    if (!refusals_.empty()) {
      refusals_.push_back({{}, Cells{}});
      form_.choices.push_back({0, 0, std::move(refusals_)});
    }
    return std::move(form_);
  }

  const Cluster& cluster_;
  const Priors& priors_;
  FormSpec form_;
  std::vector<isa::RowSpec> refusals_;  // of single special values
};

class Writer {
 public:
  Writer(isa::TableSpec& table, const Priors& priors) : table_(table), priors_(priors) {}

  void add_general_form(const Cluster& cluster) {
    if (auto form = FormWriter(cluster, priors_).general()) add(std::move(*form), cluster);
  }

  // These are exceptions to whatever form would take them.
  void add_torn_shapes(const Cluster& cluster) {
    for (const Shape& shape : cluster.shapes) {
      if (shape.is_torn && !shape.may_move && written_.insert(&shape).second)
        add(FormWriter(cluster, priors_).exact(shape), cluster);
    }
  }

  // Returns whether there were any.
  bool add_exact_forms(std::span<const Cluster> clusters) {
    const isa::PackedTable packed(table_);
    const std::size_t before = written_.size();
    for (const Cluster& cluster : clusters) {
      for (const Shape& shape : cluster.shapes) {
        const bool is_wanted =
            !shape.may_move && (shape.compiled != 0 || cluster.shapes.size() == 1);
        if (is_wanted && !isa::decode(*packed, shape.example->word) &&
            written_.insert(&shape).second)
          add(FormWriter(cluster, priors_).exact(shape), cluster);
      }
    }
    return written_.size() != before;
  }

  bool remove_wrong_forms(std::span<const Sighting> sightings) {
    const isa::PackedTable packed(table_);
    std::set<isa::Pattern> wrong;
    for (const Sighting& sighting : sightings) {
      if (misreads(*packed, sighting)) wrong.insert(packed->find_form(sighting.word)->pattern);
    }
    std::size_t count = 0;
    for (auto& [opcode, forms] : table_.opcodes) {
      count += std::erase_if(forms, [&](const FormSpec& form) {
        return wrong.contains(form.pattern) && (form.traits & trait(isa::kProvisionalTrait)) != 0;
      });
    }
    return count != 0;
  }

 private:
  std::uint32_t trait(std::string_view name) const { return table_.header.trait(name); }

  void add(FormSpec form, const Cluster& cluster) {
    form.traits = trait(isa::kListedTrait) | trait(isa::kProvisionalTrait) |
                  (cluster.is_compiled() ? trait(isa::kCompiledTrait) : 0);
    table_.add(std::move(form));
  }

  isa::TableSpec& table_;
  const Priors& priors_;
  std::set<const Shape*> written_;
};

}  // namespace

bool misreads(const isa::Table& table, const Sighting& sighting) {
  const auto text = isa::vendor_text(table, sighting.word, sighting.address);
  return text && trim(*text) != trim(sighting.text);
}

void add_forms(isa::TableSpec& table, std::span<const Cluster> clusters,
               std::span<const Sighting> sightings, const Priors& priors) {
  Writer writer(table, priors);
  for (const Cluster& cluster : clusters) {
    writer.add_general_form(cluster);
    writer.add_torn_shapes(cluster);
  }
  for (int round = 0; round < kMostRounds; ++round) {
    while (writer.remove_wrong_forms(sightings)) {
    }
    if (round + 1 == kMostRounds || !writer.add_exact_forms(clusters)) break;
  }
  std::erase_if(table.opcodes, [](const auto& opcode) { return opcode.second.empty(); });
}

}  // namespace unkern::infer
