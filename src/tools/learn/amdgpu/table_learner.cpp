#include "tools/learn/amdgpu/table_learner.h"

#include <algorithm>

#include "support/fail.h"
#include "support/output_file.h"
#include "support/text.h"
#include "target/amdgpu/gcn/describe.h"
#include "target/amdgpu/gcn/table_file.h"
#include "tools/learn/amdgpu/exam.h"
#include "tools/learn/amdgpu/inverse.h"

namespace unkern::gcn::learn {
namespace {

namespace fs = std::filesystem;
using Forms = std::vector<LearnedForm>;
using OpcodeKey = std::pair<const Format*, unsigned>;

OpcodeKey key_of(const Subject& subject) { return {subject.format, subject.opcode}; }

std::vector<Subject> subjects_of(std::span<const Format> formats) {
  std::vector<Subject> subjects;
  for (const Format& format : formats) {
    for (unsigned opcode = 0; opcode < format.opcodes; ++opcode) {
      for (std::size_t i = 0; i < format.cases.size(); ++i)
        subjects.push_back({&format, opcode, i, format.cases[i]});
    }
  }
  return subjects;
}

/// Only the opcodes that read differently with the other wave size are learned again.
void add_wave64(Oracle& oracle, std::vector<Subject> subjects, Harvest& harvest) {
  std::vector<Word> words;
  for (const LearnedForm& form : harvest.forms) words.push_back(form.base.word);
  const std::vector<Answer> answers = oracle.ask(words, Wave::k64);
  std::map<OpcodeKey, bool> differs;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const ParsedText& before = harvest.forms[i].base.parsed;
    const ParsedText after(answers[i]);
    differs[key_of(harvest.forms[i].subject)] |=
        after.mnemonic != before.mnemonic || after.operands != before.operands;
  }
  for (LearnedForm& form : harvest.forms) {
    if (differs[key_of(form.subject)]) form.spec.only_wave = Wave::k32;
  }
  std::erase_if(subjects, [&](const Subject& subject) {
    const auto found = differs.find(key_of(subject));
    return found != differs.end() && !found->second;
  });
  Harvest more = learn_forms(oracle, Wave::k64, subjects);
  for (LearnedForm& form : more.forms)
    harvest.forms.emplace_back(std::move(form)).spec.only_wave = Wave::k64;
  std::ranges::move(more.unexplained, std::back_inserter(harvest.unexplained));
}

/// Whether a case came out just like the general form, or was reached in two ways.
bool is_covered(const LearnedForm& form, const LearnedForm& general) {
  if (form.subject.held == general.subject.held && form.spec.only_wave == general.spec.only_wave)
    return true;
  const Pattern& own = form.subject.format->cases[form.subject.case_index];
  FormSpec narrowed = general.spec;
  narrowed.fixed = narrowed.fixed + own;
  narrowed.usual = narrowed.usual & ~own.mask;
  return form.subject.case_index != general.subject.case_index &&
         !(general.spec.fixed.mask & own.mask).any() && form_text(narrowed) == form_text(form.spec);
}

/// Sorts them, and drops those that add nothing or belong to another instruction.
void tidy(Forms& forms) {
  std::ranges::sort(forms, {}, [](const LearnedForm& form) {
    const Subject& subject = form.subject;
    return std::tuple(subject.format, subject.opcode, form.spec.only_wave, subject.case_index,
                      subject.held.value.parts[1], subject.held.value.parts[0]);
  });
  std::size_t first = 0;  // of the kept forms of this opcode
  Forms kept;
  for (LearnedForm& form : forms) {
    if (!kept.empty() && key_of(kept.back().subject) != key_of(form.subject)) first = kept.size();
    const auto spoils = [&](const LearnedForm& earlier) { return is_covered(form, earlier); };
    if (std::ranges::none_of(std::span(kept).subspan(first), spoils))
      kept.push_back(std::move(form));
  }
  forms = std::move(kept);
}

TableSpec table_of(const Processor& processor, const Forms& forms) {
  TableSpec table{&processor};
  std::shared_ptr<std::vector<FormSpec>> group;
  for (const LearnedForm& form : forms) {
    OpcodeSpec& opcode = table.opcodes[{form.subject.format->name, form.subject.opcode}];
    if (!opcode.forms) {
      group = std::make_shared<std::vector<FormSpec>>();
      opcode = {form.base.parsed.mnemonic, group};
    }
    group->push_back(form.spec);
  }
  return table;
}

std::string hex_of(const Word& word, unsigned size) {
  std::vector<std::string> dwords;
  for (unsigned bit = 0; bit < 8 * size; bit += 32)
    dwords.push_back(concat(Hex{word.get(bit, 32)}));
  return join(dwords, " ");
}

/// The flags in which all the failing words differ from the one that the form was learned from.
Word suspects(const LearnedForm& form, std::span<const Failure> failures) {
  Word flags;
  for (const SlotSpec& slot : form.spec.slots) {
    if (slot.is_modifier && slot.bits.count() == 1) flags = flags | slot.bits.mask();
  }
  for (const Failure& failure : failures) flags = flags & (failure.word ^ form.base.word);
  return flags;
}

/// Takes out the forms that fail the exam. If it `may_retry`, it learns them again in parts.
void weed(const Processor& processor, Oracle& oracle, Wave wave, bool may_retry, Harvest& harvest) {
  Forms& forms = harvest.forms;
  tidy(forms);
  const TableSpec untested = table_of(processor, forms);
  std::map<std::size_t, std::vector<Failure>, std::greater<>> failed;
  for (Failure& failure : examine(oracle, wave, *PackedTable(untested), forms))
    failed[failure.form].push_back(std::move(failure));

  for (const auto& [index, failures] : failed) {
    const LearnedForm form = std::move(forms[index]);
    forms.erase(forms.begin() + static_cast<std::ptrdiff_t>(index));
    if (const Word bits = suspects(form, failures); may_retry && bits.any()) {
      for (LearnedForm& part : learn_forms(oracle, wave, split(form.subject, bits)).forms)
        forms.emplace_back(std::move(part)).spec.only_wave = form.spec.only_wave;
    } else {
      const Failure& first = failures[0];
      harvest.unexplained.push_back(concat(hex_of(first.word, form.subject.format->size), " (`",
                                           first.ours, "` for `", first.theirs, "`)"));
    }
  }
  if (may_retry && !failed.empty()) weed(processor, oracle, wave, false, harvest);
}

std::vector<FormSpec> joined(const OpcodeSpec& true16, const OpcodeSpec& fake16) {
  std::vector<FormSpec> forms = true16.forms ? *true16.forms : std::vector<FormSpec>();
  std::vector<std::string> texts;
  for (FormSpec& form : forms) {
    texts.push_back(form_text(form));
    form.only_syntax = Syntax::kTrue16;
  }
  if (!fake16.forms) return forms;
  for (const FormSpec& form : *fake16.forms) {
    if (const auto twin = std::ranges::find(texts, form_text(form)); twin != texts.end()) {
      forms[twin - texts.begin()].only_syntax.reset();
    } else {
      forms.emplace_back(form).only_syntax = Syntax::kFake16;
    }
  }
  return forms;
}

/// A scaled product of gfx1250 has a source that it does not use, and LLVM 22 reads the word only
/// with v0 there. Triton's later LLVM puts 0 there, and aiter's kernels s0. The forms that take any
/// source count as true16, which keeps them out of the llvm style.
void free_unused_source(std::vector<FormSpec>& forms) {
  const Word source = Bits::parse("50-58").mask();
  for (FormSpec form : std::vector(forms)) {
    form.usual = form.usual | (form.fixed.value & source);
    form.fixed = {form.fixed.mask & ~source, form.fixed.value & ~source};
    form.only_syntax = Syntax::kTrue16;
    forms.push_back(std::move(form));
  }
}

/// Joins the tables of the two syntaxes. A form that only one of them has is marked so.
void add_true16(LearnedTable true16, LearnedTable& fake16) {
  auto& opcodes = fake16.table.opcodes;
  for (const auto& [key, opcode] : opcodes)
    true16.table.opcodes.try_emplace(key, OpcodeSpec{opcode.mnemonic});
  for (const auto& [key, opcode] : true16.table.opcodes) {
    OpcodeSpec& joint = opcodes[key];
    if (joint.forms && joint.mnemonic != opcode.mnemonic) {
      fake16.unexplained.push_back(concat(joint.mnemonic, " (in true16 ", opcode.mnemonic, ")"));
      joint.forms = nullptr;
    }
    auto forms = std::make_shared<std::vector<FormSpec>>(joined(opcode, joint));
    if (key.first == "vop3px2") free_unused_source(*forms);
    joint = {opcode.mnemonic, std::move(forms)};
  }
  std::ranges::move(true16.unexplained, std::back_inserter(fake16.unexplained));
}

}  // namespace

LearnedTable learn_table(const Processor& processor, Oracle& oracle) {
  const std::vector<Format> formats = formats_of(processor);
  const std::vector<Subject> subjects = subjects_of(formats);
  Harvest harvest = learn_forms(oracle, processor.default_wave(), subjects);
  if (processor.has(Wave::k32) && processor.has(Wave::k64)) add_wave64(oracle, subjects, harvest);
  for (const Wave wave : {Wave::k32, Wave::k64}) {
    if (processor.has(wave)) weed(processor, oracle, wave, true, harvest);
  }
  return {table_of(processor, harvest.forms), std::move(harvest.unexplained)};
}

LearnReport learn_into(const Processor& processor, const LearnOptions& options,
                       const fs::path& output) {
  if (!options.samples.empty())
    fail("the table of ", processor.name, " is learned from LLVM alone; give no FILE");
  TableReader reader;
  const TableSpec* parent = options.extend ? &reader.read(options.start) : nullptr;
  const std::string objdump = options.oracle.empty() ? "llvm-objdump-22" : options.oracle;
  Llvm llvm(objdump, processor, Syntax::kFake16);
  Llvm true16(objdump, processor, Syntax::kTrue16);
  const std::string version = llvm.version();
  OutputFile file(output);  // now, to fail before the work and not after it

  std::optional<InverseOracle> inverse;
  if (!processor.is_read_by_llvm()) inverse.emplace(llvm, processor);
  LearnedTable learned = inverse ? learn_table(processor, *inverse) : learn_table(processor, llvm);
  if (learned.table.opcodes.empty()) fail(version, " knows no instruction of ", processor.name);
  if (processor.has_true16()) add_true16(learn_table(processor, true16), learned);
  learned.table.oracle = version;
  const fs::path folder = fs::absolute(output).parent_path();
  file.write(table_text(learned.table, parent,
                        parent != nullptr ? fs::relative(options.start, folder).string() : ""));
  file.commit();

  const PackedTable table(learned.table);
  return {.mnemonics = mnemonics_of(*table).size(),
          .forms = count_forms(*table),
          .words_asked = llvm.words_asked() + true16.words_asked(),
          .unexplained = std::move(learned.unexplained)};
}

}  // namespace unkern::gcn::learn
