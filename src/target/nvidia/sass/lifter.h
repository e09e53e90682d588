// Lifting NVIDIA's words into an ir::Function. The table says what each register operand is for;
// the opcode's properties add what no operand shows.
#pragma once

#include <unordered_map>

#include "ir/function.h"
#include "target/nvidia/isa/table.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/codec.h"
#include "target/nvidia/sass/control.h"
#include "target/nvidia/sass/instruction.h"
#include "target/nvidia/sass/latencies.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::sass {

/// The first register of each file but the general one.
namespace ids {
inline constexpr ir::Register kUniform = 256, kPredicates = 512, kUniformPredicates = 520,
                              kMeetingPoints = 528, kConditionCode = 592;

/// Of the general ones, as the ABI has it, and nvdisasm with it.
constexpr bool is_preserved(ir::Register id) {
  return id == 2 || (id >= 16 && (id < 32 || id % 8 >= 4));
}

constexpr bool is_per_warp(ir::Register id) {
  return (id >= kUniform && id < kPredicates) || (id >= kUniformPredicates && id < kConditionCode);
}
}  // namespace ids

/// What a kernel's words do not say themselves.
struct Surroundings {
  std::vector<std::pair<std::uint64_t, std::string_view>> functions;  // inside it, by offset
  std::map<std::uint64_t, std::vector<std::uint32_t>> jump_targets;   // by the jump's offset
  std::vector<std::uint64_t> relocated;  // the sorted offsets of what the loader fills in
  std::string_view name;
  std::optional<unsigned> registers;
};

/// Those of a DEPBAR's operands, as opposed to those of its control code.
void add_named_waits(const isa::Table& table, Word word, ir::Waits& waits);

/// It learns as it goes, so keep one for each thread.
class Lifter {
 public:
  /// What is the same for all words that differ only in their fields and control bits.
  struct Kind : ir::Opcode {
    struct Operand {
      const isa::Field* field;
      isa::Use use;
      ir::Register file;
      char slot;
    };

    /// What the analyses of warps and warpgroups look for.
    enum class Event : std::uint8_t {
      kNone,
      kProduct,      // of a warpgroup
      kLastProduct,  // which closes its group
      kArrive,
      kAwait,
      kGrant,  // of registers
      kRelease,
      kCommit,  // of a group of copies
      kAnchor,  // BSSY
      kRejoin,  // BSYNC
      kConverge,
    };

    const isa::Form* form = nullptr;
    const isa::Field* number = nullptr;  // the last
    std::vector<Operand> operands;
    ir::Effects effects;
    std::vector<ir::Access> implicit;
    std::optional<ir::Access> masked;  // the first of the predicates that a mask picks from
    bool has_late_results = false;
    bool has_late_sources = false;
    bool may_be_timed = false;  // although it can signal a scoreboard
    bool needs_no_scoreboard = false;
    bool reads_uniform_late = false;
    bool has_channels = false;
    bool merges = false;            // its result into one half of a register
    bool may_follow_fence = false;  // in a way that its registers do not show
    bool is_uniform_branch = false;
    Event event = Event::kNone;

    bool is_warpgroup_product() const {
      return event == Event::kProduct || event == Event::kLastProduct;
    }
  };

  /// The table must outlive it.
  explicit Lifter(const isa::Table& table);
  Lifter(const isa::Table& table, std::string_view latencies);
  Lifter(const Lifter&) = delete;

  /// Gives the function an instruction for each word, and its blocks. Instructions that it has
  /// already keep their text.
  void lift(const Code& code, const Surroundings& surroundings, ir::Function& function);
  const Kind& kind_of(Word word);
  static const Kind& kind_of(const ir::Instruction& instruction) {
    return static_cast<const Kind&>(*instruction.opcode);
  }
  /// Its last number; 0 if it has none.
  static unsigned number_in(const ir::Instruction& instruction);
  /// Gives the instruction what the word's control bits say.
  void take_control(Word word, ir::Instruction& instruction);

  const isa::Table& table() const { return table_; }
  const Generation& generation() const { return generation_; }
  const ControlRules& rules() const { return rules_; }
  Roles& roles() { return roles_; }
  Latencies& latencies() { return latencies_; }
  const Latencies& latencies() const { return latencies_; }

 private:
  Kind examine(const isa::Form& form, Word word);
  void find_timing(const Instruction& decoded, const ir::Properties& properties, Kind& kind);
  void take_control(const Kind& kind, Word word, ir::Instruction& instruction) const;
  void add_accesses(const Kind& kind, Word word, ir::Instruction& instruction,
                    ir::Function& function) const;

  const isa::Table& table_;
  const Generation& generation_;
  ControlRules rules_;
  Roles roles_{table_};
  Codec codec_;
  Latencies latencies_;
  Kind unknown_;
  std::unordered_map<Word, Kind, isa::WordHash> kinds_;
  std::array<std::pair<Word, const Kind*>, 512> recent_{};  // in front of those
  std::vector<Word>
      telling_;  // by the form's index, the bits that a kind depends on; 0 until needed
};

}  // namespace unkern::sass
