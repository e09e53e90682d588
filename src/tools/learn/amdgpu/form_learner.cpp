#include "tools/learn/amdgpu/form_learner.h"

#include <algorithm>

#include "support/text.h"
#include "tools/learn/amdgpu/image_widths.h"

namespace unkern::gcn::learn {
namespace {

constexpr unsigned kLeastNumberBits = 6;
constexpr int kMostSplitBits = 6;
constexpr unsigned kMostSwitchBits = 3;

std::vector<Word> seeds_of(const Format& format, const Pattern& pattern) {
  std::vector<Word> words{Word()};
  for (const Field& field : format.fields) {
    if (field.seeds.empty()) continue;
    for (const Word& word : std::exchange(words, {})) {
      for (const std::uint32_t seed : field.seeds) words.push_back(field.bits.with(word, seed));
    }
  }
  std::vector<Word> distinct;
  for (const Word& word : words) {
    if (std::ranges::count(distinct, pattern.imposed_on(word)) == 0)
      distinct.push_back(pattern.imposed_on(word));
  }
  return distinct;
}

/// A field's own bits come first, so that like operands in other places have the same look-up.
std::optional<Bits> arranged(const Format& format, const Word& bits) {
  const Field* field = field_of(format, bits);
  const bool is_split = field != nullptr && bits.count() <= kMostLookupBits &&
                        2 * (bits & field->bits.mask()).count() > bits.count();
  const Word own = is_split ? bits & field->bits.mask() : bits;
  std::vector<Run> runs = runs_of(own);
  for (const Run run : runs_of(bits & ~own)) runs.push_back(run);
  return Bits::of(runs);
}

/// Some value with which a modifier is printed.
std::uint32_t shown_code(const SlotSpec& slot, const Word& base) {
  const std::uint32_t own = slot.bits.get(base);
  if (slot.notation != Notation::kLookup) return own != 0 ? own : 1;
  const auto is_shown = [](const auto& text) { return text && !text->empty(); };
  const auto& texts = slot.lookup->texts;
  return is_shown(texts[own]) ? own : std::ranges::find_if(texts, is_shown) - texts.begin();
}

struct Workshop {
  QueryPool pool;
  SlotLearner slots{pool};
  Harvest harvest;
};

Task<bool> learn(Workshop& workshop, Subject subject);

class Study {
 public:
  Study(Workshop& workshop, const Subject& subject)
      : workshop_(workshop),
        subject_(subject),
        format_(*subject.format),
        pattern_(format_.pattern_of(subject.opcode) + subject.held) {}

  /// False if the opcode has such words, and they could not be explained.
  Task<bool> run() {
    const bool exists = co_await find_base();
    if (!exists) co_return true;
    if (steering_bits(format_).any()) {
      widths_ = co_await learn_image_widths(workshop_.pool, format_, pattern_, base_);
      if (widths_) base_ = widths_->fullest;
    }
    const std::vector<Word> flips = flips_of(format_, base_, pattern_.mask);
    const std::vector<ParsedText> texts = co_await workshop_.pool.ask(format_, flips);
    roles_ = bit_roles_of(format_, base_, pattern_.mask, texts);
    if (roles_.shaping.any()) co_return spawn_parts();

    form_.fixed = subject_.held + Pattern{roles_.fixed, base_.word & roles_.fixed};
    const std::size_t operands = roles_.operands.size();
    for (std::size_t i = 0; i < operands + roles_.modifiers.size(); ++i) {
      const bool is_learned = co_await learn_slot(i >= operands, i >= operands ? i - operands : i);
      if (!is_learned) co_return false;
    }
    co_await order_modifiers();
    spawn_left_out_values();
    workshop_.harvest.forms.push_back({subject_, base_, std::move(form_)});
    co_return true;
  }

  std::string name() const { return concat(base_.parsed.mnemonic, " (", pattern_.text(), ")"); }

 private:
  Task<bool> find_base() {
    const std::vector<Word> seeds = seeds_of(format_, pattern_);
    const std::vector<ParsedText> texts = co_await workshop_.pool.ask(format_, seeds);
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      const unsigned size = texts[i].size;
      if (!texts[i].is_legal() || size < format_.size) continue;
      if (size > format_.size && !format_.takes_literal) continue;
      base_ = {seeds[i], texts[i]};
      co_return true;
    }
    co_return false;
  }

  bool spawn_parts() const {
    if (roles_.shaping.count() > kMostSplitBits) return false;
    for (const Subject& part : split(subject_, roles_.shaping))
      workshop_.pool.spawn(learn(workshop_, part));
    return true;
  }

  /// A modifier's value may change the operands although no single flip leads to it, as
  /// MATRIX_FMT_FP4 does. Its look-up lacks that value, so each that it lacks is tried as a form.
  void spawn_left_out_values() const {
    for (const SlotSpec& slot : form_.slots) {
      if (!slot.is_modifier || slot.notation != Notation::kLookup ||
          slot.bits.count() > kMostSwitchBits ||
          (slot.bits.mask() & steering_bits(format_)).any()) {
        continue;
      }
      for (std::uint32_t code = 0; code < slot.lookup->texts.size(); ++code) {
        if (slot.lookup->texts[code]) continue;
        Subject part = subject_;
        part.held = part.held + Pattern{slot.bits.mask(), slot.bits.with({}, code)};
        workshop_.pool.spawn(learn(workshop_, part));
      }
    }
  }

  SlotSpec outline_of_operand(std::size_t index) const {
    const BitRoles::Operand& operand = roles_.operands[index];
    const ParsedText::Piece& piece = base_.parsed.operands[index];
    return {.notation = piece.text == "::" ? Notation::kSecond : Notation::kLookup,
            .separator = piece.separator,
            .is_listed = piece.is_listed,
            .negate = operand.negate,
            .absolute = operand.absolute,
            .sign_extend = operand.sign_extend};
  }

  Task<bool> learn_slot(bool is_modifier, std::size_t index) {
    const Word mask = is_modifier ? roles_.modifiers[index].bits : roles_.operands[index].bits;
    const auto bits = arranged(format_, mask);
    if (!bits) co_return false;
    SlotSpec& slot = form_.slots.emplace_back(is_modifier ? SlotSpec() : outline_of_operand(index));
    slot.is_modifier = is_modifier;
    slot.bits = *bits;
    const Site site{format_, base_, roles_, is_modifier, index, *bits};
    const std::string text = site.text_in(base_.parsed).value_or("");
    if (slot.notation == Notation::kSecond) co_return true;
    if (bits->empty() && (is_modifier || !roles_.operands[index].is_literal)) {
      slot.lookup = constant_text(text);
      co_return true;
    }

    const Field* field = field_of(format_, mask);
    if (field != nullptr) {
      slot.is_any_width = field->is_any_width;
      if (is_modifier && field->bits == *bits) slot.fallback = field->fallback;
      if (!field->steer.empty() && widths_) co_return co_await learn_choices(site, *field, slot);
    }
    if (bits->count() >= kLeastNumberBits && !is_register(lex_one(text).key)) {
      const bool is_number = co_await workshop_.slots.learn_number(site, slot);
      if (is_number) co_return true;
    }
    if (bits->count() > kMostLookupBits) co_return false;
    slot.lookup = co_await workshop_.slots.learn_lookup(site);
    co_return slot.lookup != nullptr;
  }

  Task<bool> learn_choices(const Site& site, const Field& field, SlotSpec& slot) {
    slot.steer = field.steer;
    std::map<unsigned, LookupPointer> by_width;
    for (const auto& sample : site.index == 0 ? widths_->by_data : widths_->by_address) {
      Choice& choice = slot.choices.emplace_back(Choice{.is_reserved = !sample});
      if (!sample || site.index >= sample->parsed.operands.size()) continue;
      const Key key = lex_one(sample->parsed.operands[site.index].text).key;
      if (!is_vector(key)) continue;
      LookupPointer& lookup = by_width[register_count(key)];
      if (!lookup) {
        // The operands behind the addresses have moved, and only this one is varied.
        BitRoles alone{.modifiers = roles_.modifiers};
        alone.operands.resize(sample->parsed.operands.size());
        alone.operands[site.index] = roles_.operands[site.index];
        const Site there{format_, *sample, alone, false, site.index, site.bits};
        lookup = co_await workshop_.slots.learn_lookup(there);
      }
      choice = {lookup, lookup == nullptr};
    }
    co_return true;
  }

  /// Asks for each pair of modifiers together, and sorts by who comes first.
  Task<bool> order_modifiers() {
    const auto slots = std::span(form_.slots).subspan(roles_.operands.size());
    std::vector<Word> words{base_.word};
    for (const SlotSpec& slot : slots)
      words[0] = slot.bits.with(words[0], shown_code(slot, base_.word));
    std::vector<ParsedText> texts = co_await workshop_.pool.ask(format_, words);
    // All at once is usually enough.
    if (texts[0].modifiers.size() != slots.size()) {
      words.clear();
      for (const SlotSpec& one : slots) {
        for (const SlotSpec& other : slots.first(&one - slots.data())) {
          words.push_back(other.bits.with(one.bits.with(base_.word, shown_code(one, base_.word)),
                                          shown_code(other, base_.word)));
        }
      }
      texts = co_await workshop_.pool.ask(format_, words);
    }
    sort_modifiers(slots, texts);
    co_return true;
  }

  void sort_modifiers(std::span<SlotSpec> slots, std::span<const ParsedText> texts) const {
    std::vector<std::uint64_t> earlier(slots.size());  // for each, those that were seen before it
    for (const ParsedText& parsed : texts) {
      std::uint64_t seen = 0;
      for (const std::string& text : parsed.modifiers) {
        for (std::size_t i = 0; i < slots.size(); ++i) {
          if (!roles_.modifiers[i].names.contains(name_of(text))) continue;
          earlier[i] |= std::exchange(seen, seen | std::uint64_t{1} << i);
        }
      }
    }
    const std::vector<SlotSpec> unsorted(slots.begin(), slots.end());
    std::uint64_t left = (std::uint64_t{1} << slots.size()) - 1;
    for (SlotSpec& slot : slots) {
      std::size_t next = std::countr_zero(left);
      for (std::size_t i = slots.size(); i-- > 0;) {
        if ((left >> i & 1) != 0 && (earlier[i] & left) == 0) next = i;
      }
      slot = unsorted[next];
      left &= ~(std::uint64_t{1} << next);
    }
  }

  Workshop& workshop_;
  const Subject& subject_;
  const Format& format_;
  Pattern pattern_;
  Sample base_;
  std::optional<ImageWidths> widths_;
  BitRoles roles_;
  FormSpec form_;
};

Task<bool> learn(Workshop& workshop, Subject subject) {
  Study study(workshop, subject);
  const bool is_explained = co_await study.run();
  if (!is_explained) workshop.harvest.unexplained.push_back(study.name());
  co_return is_explained;
}

Word unshown_bits(const LearnedForm& form) {
  const Format& format = *form.subject.format;
  Word bits = Word::ones(0, 8 * format.size) & ~format.pattern_of(0).mask & ~form.spec.fixed.mask;
  for (const SlotSpec& slot : form.spec.slots) bits = bits & ~slot.mask();
  return bits;
}

/// Zero where llvm-mc refuses the text, or gives it another form.
void learn_usual_bits(Oracle& oracle, Wave wave, std::span<LearnedForm> forms) {
  std::vector<LearnedForm*> wanting;
  std::vector<Word> words;
  for (LearnedForm& form : forms) {
    if (!unshown_bits(form).any()) continue;
    wanting.push_back(&form);
    words.push_back(form.base.word);
  }
  std::vector<std::string> lines;
  for (Answer& answer : oracle.ask(words, wave)) lines.push_back(std::move(answer.text));
  const auto assembled = oracle.assemble(lines, wave);
  for (std::size_t i = 0; i < wanting.size(); ++i) {
    const Subject& subject = wanting[i]->subject;
    const auto& [word, answer] = assembled[i];
    if (answer.size != 0 && subject.format->pattern_of(subject.opcode).matches(word))
      wanting[i]->spec.usual = word & unshown_bits(*wanting[i]);
  }
}

}  // namespace

std::vector<Subject> split(const Subject& subject, const Word& bits) {
  std::vector<Subject> parts{subject};
  for (unsigned bit = 0; bit < 8 * subject.format->size; ++bit) {
    if (!bits.test(bit)) continue;
    const Word one = Word::ones(bit, 1);
    for (const Subject& whole : std::exchange(parts, {})) {
      for (const Word& value : {Word(), one})
        parts.emplace_back(whole).held = whole.held + Pattern{one, value};
    }
  }
  return parts;
}

Harvest learn_forms(Oracle& oracle, Wave wave, std::span<const Subject> subjects) {
  Workshop workshop{QueryPool(oracle, wave)};
  for (const Subject& subject : subjects) workshop.pool.spawn(learn(workshop, subject));
  workshop.pool.run();
  learn_usual_bits(oracle, wave, workshop.harvest.forms);
  return std::move(workshop.harvest);
}

}  // namespace unkern::gcn::learn
