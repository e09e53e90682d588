#include "learn/table_learner.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "learn/discovery.h"
#include "learn/exam.h"
#include "learn/nvidia_family.h"
#include "learn/usual_bits.h"

namespace unkern::learn {
namespace {

// A neighbour's form was right for the neighbour, and what changes between them is seldom subtle.
constexpr std::size_t kNeighbourExamSize = kFinalExamSize / 4;
constexpr std::size_t kHintsPerForm = 16;
constexpr std::chrono::milliseconds kWatchInterval{200};

const std::vector<isa::FormSpec>* forms_in(const isa::TableSpec* table, std::uint32_t opcode) {
  if (table == nullptr) return nullptr;
  const auto found = table->opcodes.find(opcode);
  return found != table->opcodes.end() ? &found->second : nullptr;
}

// What was hard to find for the neighbour need not be found again.
void add_words_of(const isa::TableSpec& neighbour, const Family& family,
                  std::map<std::uint32_t, std::vector<Word>>& words) {
  if (neighbour.opcodes.empty()) return;
  const isa::PackedTable table(neighbour);
  for (const isa::FormIndex index : table->form_indices()) {
    const isa::Form& form = table->form(index);
    const Examiner examiner(*table, form, family, 0);
    Random random(form.pattern.value);
    for (std::size_t round = 0; round < kHintsPerForm; ++round) {
      words[family.opcode_of(form.pattern.value)].push_back(examiner.draw(round, random));
    }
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
  opcode.notebook.ask(words);
  return opcode.notebook.contradictions(*table).empty();
}

Findings learn_opcode(Oracle& oracle, Discovery opcode, std::vector<Word> samples,
                      const std::vector<isa::FormSpec>* inherited) {
  for (Word& word : samples) word = opcode.region.with(word);
  Findings findings;
  if (inherited != nullptr && passes_exam(*inherited, opcode, samples)) {
    findings.forms = *inherited;
  } else {
    opcode.notebook.ask(samples);
    findings = learn_region(opcode.region, std::move(opcode.notebook));
  }
  learn_control_traits(*opcode.region.family, oracle, findings.forms);
  return findings;
}

}  // namespace

LearnedTable learn_table(const Family& family, Oracle& oracle, const Samples& samples,
                         HeadStart head, const Watcher& watch) {
  LearnedTable result{{family.header, {}}, {}};
  std::map<std::uint32_t, std::vector<Word>> sample_words = samples.by_opcode(family);
  if (head.neighbour != nullptr) add_words_of(*head.neighbour, family, sample_words);
  std::vector<Word> hints;
  for (const auto& [opcode, words] : sample_words)
    hints.insert(hints.end(), words.begin(), words.end());
  std::map<std::uint32_t, Discovery> opcodes = discover_opcodes(family, oracle, std::move(hints));
  std::map<std::uint32_t, std::future<Findings>> running;
  for (auto& [opcode, discovery] : opcodes) {
    if (const auto* forms = forms_in(head.finished, opcode)) {
      result.table.opcodes[opcode] = *forms;
    } else {
      running[opcode] =
          std::async(std::launch::async, learn_opcode, std::ref(oracle), std::move(discovery),
                     std::move(sample_words[opcode]), forms_in(head.neighbour, opcode));
    }
  }

  while (!running.empty()) {
    running.begin()->second.wait_for(kWatchInterval);
    for (auto next = running.begin(); next != running.end();) {
      const auto current = next++;
      if (current->second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) continue;
      Findings findings = current->second.get();
      if (!findings.forms.empty()) result.table.opcodes[current->first] = std::move(findings.forms);
      std::ranges::copy(findings.unexplained, std::back_inserter(result.unexplained));
      running.erase(current);
    }
    watch(result.table, opcodes.size());
  }
  std::ranges::sort(result.unexplained);
  settle_usual_bits(result.table, family, samples);
  return result;
}

}  // namespace unkern::learn
