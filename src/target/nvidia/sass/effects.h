// NVIDIA's instructions as steps of an analysis::Program. The table says what each register operand
// is for; the opcode's properties add what no operand shows.
#pragma once

#include <unordered_map>

#include "analysis/program.h"
#include "target/nvidia/isa/table.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/codec.h"
#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/latencies.h"

namespace unkern::sass {

inline constexpr unsigned kLongestStall = 15;

/// What a kernel's words do not say themselves.
struct Surroundings {
  std::vector<std::pair<std::uint64_t, std::string_view>> functions;  // inside it, by offset
  std::map<std::uint64_t, std::vector<std::uint32_t>> jump_targets;   // by the jump's offset
  std::vector<std::uint64_t> relocated;  // the sorted offsets of what the loader fills in
  std::string_view name;
  unsigned registers = 255;
};

/// It learns as it goes, so keep one for each thread.
class Effects {
 public:
  /// What is the same for all words that differ only in their fields and control bits.
  struct Kind {
    struct Operand {
      const isa::Field* field;
      isa::Use use;
      analysis::Register file;
      char slot;
    };

    const isa::Form* form = nullptr;
    std::string_view mnemonic;
    const ir::Properties* properties = nullptr;  // null if they are unknown
    std::vector<Operand> operands;
    analysis::Step step;
    const isa::Field* guard = nullptr;
    const isa::Field* number = nullptr;  // the last
    std::vector<analysis::Access> implicit;
    std::optional<analysis::Access> masked;  // the first of the predicates that a mask picks from
    bool has_late_results = false;
    bool has_late_sources = false;
    bool may_be_timed = false;  // although it can signal a barrier
    bool needs_no_barrier = false;

    bool has(std::string_view key) const { return properties != nullptr && properties->has(key); }
  };

  /// The table must outlive it.
  explicit Effects(const isa::Table& table);
  Effects(const isa::Table& table, std::string_view latencies);

  /// `open` are the sorted indices of the words that are yet to be scheduled.
  analysis::Program read(const Code& code, const Surroundings& surroundings,
                         std::span<const std::size_t> open = {});
  const Kind& kind_of(Word word);
  /// Gives the step what the word's control bits say.
  void take_control(Word word, analysis::Step& step);

  const isa::Table& table() const { return table_; }
  const Generation& generation() const { return generation_; }
  const ControlRules& rules() const { return rules_; }
  Latencies& latencies() { return latencies_; }

 private:
  Kind examine(const isa::Form& form, Word word);
  void take_control(const Kind& kind, Word word, analysis::Step& step) const;
  void add_accesses(const Kind& kind, Word word, analysis::Program& program) const;

  const isa::Table& table_;
  const Generation& generation_;
  ControlRules rules_;
  Codec codec_;
  Latencies latencies_;
  Kind unknown_;
  std::unordered_map<Word, Kind, isa::WordHash> kinds_;
  std::vector<Word>
      telling_;  // by the form's index, the bits that a kind depends on; 0 until needed
};

}  // namespace unkern::sass
