#include "tools/learn/nvidia/register_uses.h"

#include <algorithm>
#include <set>
#include <utility>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/roles.h"
#include "tools/learn/nvidia/exam.h"

namespace unkern::learn {
namespace {

using isa::Use;

constexpr std::size_t kLeastSamples = 32;
constexpr std::size_t kMostSamples = 160;
constexpr std::size_t kBasesToFlip = 5;
constexpr std::size_t kTriesPerCase = 60;
constexpr int kMostRounds = 6;
// A wider number is an offset or an immediate, and does not choose widths as a texture's mask does.
constexpr unsigned kWidestModifier = 8;

// Where the n-th field of a class points, by the number of the field's bits.
unsigned probe_number(const isa::Field& field, unsigned n) {
  const unsigned bits = isa::count_bits(field.mask);
  return bits <= 3                                           ? n
         : bits >= 8 && field.registers.prefix.view() == "R" ? 8 + 40 * n
                                                             : 4 + 12 * n;
}

std::uint8_t run_from(const std::bitset<256>& marks, unsigned first, bool single) {
  if (single) return marks[first] ? 1 : 0;
  if (marks[first - 1]) return 0;  // the tail of another field's registers
  std::uint8_t count = 0;
  while (first + count < marks.size() && marks[first + count]) ++count;
  return count;
}

class FormUses {
 public:
  FormUses(const isa::Table& table, isa::FormSpec& spec, const isa::Form& form,
           const Family& family)
      : table_(table),
        family_(family),
        spec_(spec),
        form_(form),
        examiner_(table, form_, family, family.schedules.front()),
        random_(spec.pattern.value),
        steering_(family.text_bits & ~form_.pattern.mask & ~family.coupled_bits) {
    std::map<std::string_view, unsigned> counts;
    Word read_bits = 0;
    for (const isa::RegisterUse& use : table.get(form_.uses)) {
      const isa::Field& field = table.field(use);
      operands_.push_back({&field, probe_number(field, counts[field.registers.prefix.view()]++)});
      steering_ &= ~field.mask;
    }
    for (const isa::Choice& choice : table.get(form_.choices)) read_bits |= choice.bits;
    for (const Word mask : examiner_.field_masks())
      read_bits |= isa::count_bits(mask) <= kWidestModifier ? mask : 0;
    steering_ &= read_bits;
  }

  /// The words to ask about next; none once it is done.
  std::vector<Word> questions(int round) {
    asked_.clear();
    if (round == 0) {
      std::size_t count = kLeastSamples;
      for (const isa::Choice& choice : table_.get(form_.choices))
        count = std::max<std::size_t>(count, choice.rows.count);
      for (std::size_t i = 0; i < std::min(count, kMostSamples); ++i) offer(draw());
    }
    for (Operand& operand : operands_) round == 1 ? offer_flips(operand) : offer_cases(operand);
    return asked_;
  }

  void take(std::span<const Lives> answers) {
    for (std::size_t i = 0; i < answers.size(); ++i) {
      for (Operand& operand : operands_)
        operand.seen[asked_[i]] = use_in(answers[i], operand, asked_[i]);
    }
  }

  void finish() {
    for (const Operand& operand : operands_) {
      const Word bits = deciding_bits(operand);
      isa::UseSpec use{operand.field->mask, 0, {Use{}}};
      if (isa::count_bits(bits) <= isa::kMaxUseBits && !operand.seen.empty()) {
        use = {use.field, bits, std::vector<Use>(isa::bit(isa::count_bits(bits)))};
        for (const auto& [word, seen] : operand.seen) use.cases[isa::gather(word, bits)] = seen;
      }
      spec_.uses.push_back(std::move(use));
    }
  }

 private:
  struct Operand {
    const isa::Field* field;
    unsigned number;
    std::map<Word, Use> seen;
    Word enumerated = 0;
  };

  Word draw() { return examiner_.draw(random_.below(1 << 20), random_); }

  // Bits that nothing prints are set as usual: the oracle might read a register from them.
  bool offer(Word word) {
    word =
        isa::blend(word, family_.text_bits & ~form_.field_bits & ~steering_, form_.pattern.value);
    word &= ~family_.coupled_bits;
    for (const Operand& operand : operands_) {
      word = isa::blend(word, operand.field->mask,
                        operand.field->bits(operand.number - operand.field->bias));
      if (form_.is_listed && operand.field->value(word, 0) != operand.number) return false;
    }
    if (table_.find_form(word) != &form_) return false;
    // Kepler's `.S` goes where an SSY has said, and the oracle crashes if none has.
    const sass::Instruction instruction(table_, word);
    if (instruction.mnemonic().empty() || (form_.size == 8 && instruction.has(".S"))) return false;
    if (offered_.insert(word).second) asked_.push_back(word);
    return true;
  }

  void offer_flips(const Operand& operand) {
    std::map<Use, Word> examples;
    for (const auto& [word, use] : operand.seen) examples.emplace(use, word);
    if (examples.size() < 2) return;
    std::size_t count = 0;
    for (const auto& [use, word] : examples) {
      if (++count > kBasesToFlip) break;
      for (const Word bit : isa::single_bits(steering_)) offer(word ^ bit);
    }
  }

  void offer_cases(Operand& operand) {
    const Word bits = deciding_bits(operand);
    if (bits == std::exchange(operand.enumerated, bits) || isa::count_bits(bits) > isa::kMaxUseBits)
      return;
    for (const Word value : values_under(bits)) {
      for (std::size_t tries = 0, found = 0; tries < kTriesPerCase && found < 2; ++tries)
        found += offer(isa::blend(draw(), bits, value)) ? 1 : 0;
    }
  }

  static std::size_t conflicts(const Operand& operand, Word bits) {
    std::map<Word, Use> cases;
    return std::ranges::count_if(operand.seen, [&](const auto& seen) {
      return cases.emplace(seen.first & bits, seen.second).first->second != seen.second;
    });
  }

  // Few bits that tell all the different answers apart; all bits, if none do.
  Word deciding_bits(const Operand& operand) const {
    if (conflicts(operand, 0) == 0) return 0;
    if (conflicts(operand, steering_) != 0) return ~Word{0};
    const std::vector<Word> candidates = isa::single_bits(steering_);
    Word bits = 0;
    for (const auto& [word, use] : operand.seen) {
      for (const Word bit : candidates) {
        const auto flipped = operand.seen.find(word ^ bit);
        if (flipped != operand.seen.end() && flipped->second != use) bits |= bit;
      }
    }
    while (conflicts(operand, bits) != 0) {
      bits |= std::ranges::min(isa::single_bits(steering_ & ~bits), {},
                               [&](Word bit) { return conflicts(operand, bits | bit); });
    }
    for (const Word bit : isa::single_bits(bits))
      bits ^= conflicts(operand, bits ^ bit) == 0 ? bit : 0;
    return bits;
  }

  // A register that is printed but not marked is of a class, or an instruction, that the oracle
  // does not follow.
  Use use_in(const Lives& lives, const Operand& operand, Word word) const {
    if (const auto found = lives.find(operand.field->registers.prefix.view());
        found != lives.end()) {
      const bool single = isa::count_bits(operand.field->mask) <= 3;
      const Use use{run_from(found->second.read, operand.number, single),
                    run_from(found->second.written, operand.number, single)};
      if (use.width() != 0) return use;
    }
    bool printed = false;
    if (const auto decoded = isa::decode(table_, word)) {
      isa::for_each_atom(table_, *decoded, [&](const isa::Atom& atom) {
        printed |= atom.is_field() && table_.field(atom).mask == operand.field->mask;
      });
    }
    return printed ? Use{} : Use{0, 0};
  }

  const isa::Table& table_;
  const Family& family_;
  isa::FormSpec& spec_;
  const isa::Form& form_;
  Examiner examiner_;
  Random random_;
  Word steering_;  // the bits that may decide a use
  std::vector<Operand> operands_;
  std::set<Word> offered_;
  std::vector<Word> asked_;
};

// Forms from listings may share a pattern, and are then told apart by their rows.
const isa::Form* find_packed(const isa::Table& table, const isa::FormSpec& spec) {
  Word word = spec.pattern.value;
  for (const isa::ChoiceSpec& choice : spec.choices) {
    for (const auto& row : choice.rows) {
      if (row.cells) word = isa::blend(word, row.pattern.mask, row.pattern.value);
    }
  }
  const isa::Form* form = table.find_form(word);
  return form != nullptr && form->pattern == spec.pattern ? form : nullptr;
}

// The oracle follows these to other code: it refuses a made-up target, or marks all that a callee
// may touch.
bool leaves_the_kernel(sass::Roles& roles, const isa::Form& form) {
  const sass::Role role = roles.of(form.pattern.value);
  if (form.size == 8) return role != sass::Role::kExit && roles.may_branch(form.pattern.value);
  return form.has_code_address || role == sass::Role::kCall || role == sass::Role::kAbsoluteJump;
}

}  // namespace

void learn_register_uses(isa::TableSpec& spec, const Family& family, LifeOracle& oracle) {
  const isa::PackedTable table(spec);
  sass::Roles roles(*table);
  std::vector<FormUses> learners;
  for (auto& [opcode, forms] : spec.opcodes) {
    for (isa::FormSpec& form : forms) {
      const isa::Form* packed = find_packed(*table, form);
      if (packed != nullptr && form.uses.empty() && !leaves_the_kernel(roles, *packed))
        learners.emplace_back(*table, form, *packed, family);
    }
  }
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<std::vector<Word>> questions;
    for (FormUses& learner : learners) questions.push_back(learner.questions(round));
    const auto answers = oracle.ask(questions);
    for (std::size_t i = 0; i < learners.size(); ++i) learners[i].take(answers[i]);
  }
  for (FormUses& learner : learners) learner.finish();
}

}  // namespace unkern::learn
