#include "tools/learn/nvidia/table_learner.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <list>

#include "tools/learn/nvidia/discovery.h"
#include "tools/learn/nvidia/exam.h"
#include "tools/learn/nvidia/nvidia_family.h"

namespace unkern::learn {
namespace {

// A neighbour's form was right for the neighbour, and what changes between them is seldom subtle.
constexpr std::size_t kNeighbourExamSize = kFinalExamSize / 4;
constexpr std::size_t kHintsPerForm = 16;
constexpr std::chrono::milliseconds kWatchInterval{200};

std::vector<isa::FormSpec> forms_in(const isa::TableSpec* table, const Region& region) {
  std::vector<isa::FormSpec> within;
  if (table == nullptr) return within;
  const isa::Pattern& pattern = region.pattern;
  const auto last =
      table->opcodes.upper_bound(region.family->opcode_of(pattern.value | ~pattern.mask));
  for (auto opcode = table->opcodes.lower_bound(region.family->opcode_of(pattern.value));
       opcode != last; ++opcode) {
    std::ranges::copy_if(
        opcode->second, std::back_inserter(within), [&](const isa::FormSpec& form) {
          return (pattern.mask & ~form.pattern.mask) == 0 && pattern.matches(form.pattern.value) &&
                 (form.traits & table->header.trait(isa::kListedTrait)) == 0;
        });
  }
  return within;
}

// What was hard to find for the neighbour need not be found again.
void add_words_of(const isa::TableSpec& neighbour, const Family& family, std::vector<Word>& words) {
  if (neighbour.opcodes.empty()) return;
  const isa::PackedTable table(neighbour);
  for (const isa::FormIndex index : table->form_indices()) {
    const isa::Form& form = table->form(index);
    const Examiner examiner(*table, form, family, 0);
    Random random(form.pattern.value);
    for (std::size_t round = 0; round < kHintsPerForm; ++round)
      words.push_back(examiner.draw(round, random));
  }
}

bool passes_exam(const std::vector<isa::FormSpec>& forms, Discovery& opcode,
                 std::vector<Word> words) {
  const Region& region = opcode.region;
  const isa::PackedTable table(table_of(*region.family, forms));
  Random random(region.pattern.value);
  for (const isa::FormIndex index : table->form_indices()) {
    const Examiner examiner(*table, table->form(index), *region.family, region.pattern.value);
    std::ranges::copy(examiner.exam(kNeighbourExamSize, random), std::back_inserter(words));
  }
  opcode.cache.ask(words);
  return opcode.cache.contradictions(*table).empty();
}

Findings learn_opcode(Oracle& oracle, Discovery opcode, std::vector<Word> samples,
                      const std::vector<isa::FormSpec>& inherited) {
  for (Word& word : samples) word = opcode.region.with(word);
  Findings findings;
  if (!inherited.empty() && passes_exam(inherited, opcode, samples)) {
    findings.forms = inherited;
  } else {
    opcode.cache.ask(samples);
    findings = learn_region(opcode.region, std::move(opcode.cache));
  }
  learn_control_traits(*opcode.region.family, oracle, findings.forms);
  return findings;
}

}  // namespace

LearnedTable learn_table(const Family& family, Oracle& oracle, const Samples& samples,
                         HeadStart head, const Watcher& watch) {
  LearnedTable result{{family.header, {}}, {}};
  std::vector<Word> hints = samples.some_of_each_opcode(family);
  if (head.neighbour != nullptr) add_words_of(*head.neighbour, family, hints);
  std::vector<Discovery> opcodes = discover_opcodes(family, oracle, hints);
  std::list<std::future<Findings>> running;
  for (Discovery& opcode : opcodes) {
    const Region region = opcode.region;
    if (auto forms = forms_in(head.finished, region); !forms.empty()) {
      for (isa::FormSpec& form : forms) result.table.add(std::move(form));
      ++result.resumed;
      continue;
    }
    std::vector<Word> own_hints;
    std::ranges::copy_if(hints, std::back_inserter(own_hints),
                         [&](Word word) { return region.pattern.matches(word); });
    running.push_back(std::async(std::launch::async, learn_opcode, std::ref(oracle),
                                 std::move(opcode), std::move(own_hints),
                                 forms_in(head.neighbour, region)));
  }

  while (!running.empty()) {
    running.front().wait_for(kWatchInterval);
    running.remove_if([&](std::future<Findings>& future) {
      if (future.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
      Findings findings = future.get();
      for (isa::FormSpec& form : findings.forms) result.table.add(std::move(form));
      std::ranges::copy(findings.unexplained, std::back_inserter(result.unexplained));
      return true;
    });
    watch(result.table, opcodes.size() - running.size(), opcodes.size());
  }
  std::ranges::sort(result.unexplained);
  settle_usual_bits(result.table, family, samples);
  return result;
}

}  // namespace unkern::learn
