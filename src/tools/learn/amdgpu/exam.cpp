#include "tools/learn/amdgpu/exam.h"

#include "target/amdgpu/gcn/printer.h"
#include "tools/learn/random.h"

namespace unkern::gcn::learn {
namespace {

using unkern::learn::Random;

constexpr unsigned kWordsForEachForm = 32;

constexpr std::uint32_t kOddLiterals[] = {0,      64,     0xfff0,     0xfffffff0, 0x3118,
                                          0x3e22, 0xc000, 0x3e22f983, 0xc0100000, 0x40004000};

/// One that the slot takes, more often than not. Literals get more than their share.
std::uint32_t random_code(const SlotSpec& slot, Random& random) {
  if (slot.notation != Notation::kLookup || !slot.lookup) return random.word_of_any_density();
  const auto& texts = slot.lookup->texts;
  if (texts.size() > kLiteralCode && random.percent(10)) {
    const std::uint32_t code = random.percent(70) ? kLiteralCode : kLiteral64Code;
    if (texts[code]) return code;
  }
  std::size_t code = random.below(texts.size());
  for (int tries = 0; tries < 20 && !texts[code]; ++tries) code = random.below(texts.size());
  return code;
}

Word random_word(const LearnedForm& form, Random& random) {
  const Format& format = *form.subject.format;
  Word word = form.base.word;
  if (random.percent(50)) {
    for (unsigned bit = 0; bit < 8 * format.size; bit += 32)
      word =
          Bits{{Run{static_cast<std::uint8_t>(bit), 32}}}.with(word, random.word_of_any_density());
  }
  for (const SlotSpec& slot : form.spec.slots) {
    if (random.percent(80)) word = slot.bits.with(word, random_code(slot, random));
  }
  for (unsigned bit = 8 * format.size; bit < std::min(8 * format.size + 64, 160U); bit += 32) {
    word.add(bit, random.percent(50) ? kOddLiterals[random.below(std::size(kOddLiterals))]
                                     : static_cast<std::uint32_t>(random.word_of_any_density()));
  }
  return harmless(format, form.pattern().imposed_on(word));
}

bool is_misread(const FormSpec& form, const Instruction& instruction) {
  return (instruction.form->fixed_literal_size != 0 && may_be_misread(instruction.literal)) ||
         std::ranges::any_of(form.slots, [&](const SlotSpec& slot) {
           return slot.notation == Notation::kLanes &&
                  may_be_misread(slot.bits.get(instruction.word));
         });
}

}  // namespace

std::vector<Failure> examine(Oracle& oracle, Wave wave, const Table& table,
                             std::span<const LearnedForm> forms) {
  const Printer printer(table, wave);
  std::vector<Failure> trials;
  std::vector<Word> words;
  std::vector<unsigned> sizes;
  TextBuffer text;
  for (std::size_t index = 0; index < forms.size(); ++index) {
    const LearnedForm& form = forms[index];
    if (form.spec.only_wave.value_or(wave) != wave) continue;
    const Pattern pattern = form.pattern();
    Random random(form.base.word.parts[0]);
    for (unsigned i = 0; i < kWordsForEachForm; ++i) {
      const Word word = random_word(form, random);
      const Instruction instruction = printer.decoder().decode({word.bytes(), Word::kMostBytes});
      text.clear();
      if (!printer.print_llvm(instruction, text)) continue;
      // A narrower form may have taken it, and has its own turn.
      if (instruction.form->mask != Form::Halves{pattern.mask.parts[0], pattern.mask.parts[1]})
        continue;
      // Without what follows it, the word may be of a longer format.
      if (instruction.size == 4 && is_escape(word.get(0, 9))) continue;
      if (is_misread(form.spec, instruction)) continue;
      words.push_back(word & Word::ones(0, 8 * instruction.size));
      sizes.push_back(instruction.size);
      trials.push_back({index, words.back(), std::string(text.view())});
    }
  }

  std::vector<Answer> answers = oracle.ask(words, wave);
  std::vector<Failure> failures;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    // LLVM has a second blank behind tensor_stop, where other mnemonics have their operands.
    const bool has_no_operand =
        std::ranges::all_of(forms[trials[i].form].spec.slots, &SlotSpec::is_modifier);
    if (const std::size_t at = answers[i].text.find("  ");
        has_no_operand && at != std::string::npos)
      answers[i].text.erase(at, 1);
    if (answers[i].text == trials[i].ours && answers[i].size == sizes[i]) continue;
    if (answers[i].text.empty() && oracle.is_inverse()) continue;
    failures.emplace_back(std::move(trials[i])).theirs = std::move(answers[i].text);
  }
  return failures;
}

}  // namespace unkern::gcn::learn
