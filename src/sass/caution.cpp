#include "sass/caution.h"

#include <algorithm>
#include <map>
#include <utility>

#include "sass/anatomy.h"

namespace unkern::sass {
namespace {

constexpr unsigned kLongestStall = 15;
constexpr unsigned kLongestStallWithoutYield = 11;
// A matrix product signals no barrier either. The compiler leaves up to this long after one.
constexpr unsigned kMatrixLatency = 36;
// A barrier is seen as set only from the second cycle.
constexpr unsigned kBarrierLatency = 2;
// Barriers are counters, so sharing one with the compiler's code only makes a wait longer.
constexpr unsigned kSharedBarrier = 5;
constexpr Control kFence{.stall = kLongestStall, .wait_mask = (1U << Control::kBarriers) - 1};

/// A register that an instruction reads or writes.
struct Touch {
  std::uint16_t id;  // its class and number
  bool writes;
};

class Scheduler {
 public:
  Scheduler(const isa::Table& table, const ControlRules& rules, const Flow& flow,
            std::span<Word> words)
      : table_(table),
        generation_(generation_of(table.arch())),
        rules_(rules),
        flow_(flow),
        words_(words),
        lines_(words.size()) {}

  std::vector<Unsafe> run(std::span<const std::size_t> unprefixed) && {
    for (const std::size_t index : unprefixed) lines_[index].unprefixed = true;
    for (const std::size_t index : unprefixed) fence(index);
    for (const std::size_t index : unprefixed) {
      for (const Touch touch : line(index).touches) give_barriers_before(index, touch);
    }
    // One stall does not cover a matrix product, so it can be too near a line with a prefix.
    const bool has_matrix =
        std::ranges::any_of(unprefixed, [&](std::size_t index) { return line(index).is_matrix; });
    for (std::size_t index = 0; index < words_.size(); ++index) {
      if (has_matrix || lines_[index].unprefixed) lengthen_stalls_before(index);
    }
    return std::move(unsafe_);
  }

 private:
  struct Line {
    bool unprefixed = false;
    bool examined = false;  // the rest is filled in when first needed
    bool is_matrix = false;
    const isa::Form* form = nullptr;
    std::vector<Touch> touches;

    bool has(std::uint16_t id, bool writes) const {
      return std::ranges::any_of(touches,
                                 [&](Touch own) { return own.id == id && own.writes == writes; });
    }
  };

  /// An instruction on a path back from some line.
  struct Step {
    unsigned cycles;   // from it to that line
    std::size_t next;  // toward that line
  };

  std::uint16_t id_of(std::string_view kind, unsigned number) {
    constexpr unsigned kClassSize = 512;
    if (std::ranges::count(kinds_, kind) == 0) kinds_.push_back(kind);
    return (std::ranges::find(kinds_, kind) - kinds_.begin()) * kClassSize + number;
  }

  const Line& line(std::size_t index) {
    Line& line = lines_[index];
    if (std::exchange(line.examined, true)) return line;
    const Anatomy instruction(table_, words_[index], 0);
    const std::string_view mnemonic = instruction.mnemonic();
    if (mnemonic.empty()) return line;
    line.form = table_.find_form(words_[index]);
    line.is_matrix = mnemonic.ends_with("MMA");
    for_each_register(table_, *line.form, words_[index], [&](const Registers& registers) {
      for (unsigned i = 0; i < registers.use.width(); ++i)
        line.touches.push_back(
            {id_of(registers.kind(), registers.first + i), i < registers.use.written});
    });
    // Many modifiers read the condition code, so take it that any instruction may.
    if (!generation_.layout.is_wide())
      line.touches.push_back({id_of("CC", 0), instruction.has(".CC")});
    // These touch all predicates, and name them only as `PR`.
    if (mnemonic == "P2R" || mnemonic == "R2P" || mnemonic == "UP2UR" || mnemonic == "UR2UP") {
      for (unsigned i = 0; i < 7; ++i)
        line.touches.push_back(
            {id_of(mnemonic.starts_with('U') ? "UP" : "P", i), mnemonic.ends_with('P')});
    }
    return line;
  }

  template <typename Change>
  void change(std::size_t index, Change apply) {
    Control control = Control::of(words_[index]);
    apply(control);
    if (control.stall != Control::of(words_[index]).stall)
      control.yield |= control.stall > kLongestStallWithoutYield;
    if (control.yield && !Control::of(words_[index]).yield)
      words_[index] &= ~generation_.reuse_bits;
    words_[index] = isa::blend(words_[index], kControlBits, control.bits());
  }

  void part_from_previous(std::size_t index) {
    if (index == 0 || line(index - 1).form == nullptr) return;
    words_[index - 1] &= ~generation_.reuse_bits;
    change(index - 1,
           [](Control& control) { control.stall += !control.yield && control.stall == 0 ? 1 : 0; });
  }

  void fence(std::size_t index) {
    part_from_previous(index);
    if (line(index).form == nullptr)
      return change(index, [](Control& control) { control = kFence; });
    const isa::Form& form = *line(index).form;
    bool has_result = false;
    bool has_source = false;
    for_each_register(table_, form, words_[index], [&](const Registers& registers) {
      has_result |= registers.use.written != 0;
      has_source |= registers.use.read != 0 && !registers.kind().ends_with('P');
    });
    // Once the result is there, the sources have been read. An instruction with neither, such as
    // LDGDEPBAR, signals the end of other work.
    const bool signals_write = rules_.signals_write(form.traits) && (has_result || !has_source);
    const bool signals = signals_write || rules_.signals_read(form.traits);
    words_[index] &= ~generation_.reuse_bits;
    change(index, [&](Control& control) {
      control = kFence;
      if (signals) (signals_write ? control.write_barrier : control.read_barrier) = kSharedBarrier;
    });

    if (!signals || index + 1 == words_.size()) return;
    if (line(index + 1).form == nullptr)
      return unsafe_.push_back({index, "the raw word after it cannot be made to wait"});
    change(index + 1, [](Control& control) { control.wait_mask |= 1U << kSharedBarrier; });
  }

  // Loads and stores of one kind finish in order, so the compiler gives a barrier only to the last.
  // The search ends where the register is written, and where an earlier search has been.
  void give_barriers_before(std::size_t index, Touch touch) {
    std::vector<bool>& seen = searched_[{touch.id, touch.writes}];
    seen.resize(words_.size());
    for (std::vector<std::size_t> open = {index}; !open.empty();) {
      const std::size_t later = open.back();
      open.pop_back();
      flow_.for_each_before(later, [&](std::size_t i) {
        if (seen[i]) return;
        seen[i] = true;
        const Line& earlier = line(i);
        const bool writes = earlier.has(touch.id, true);
        if (writes || (touch.writes && earlier.has(touch.id, false))) give_barrier(i, writes);
        if (!writes) open.push_back(i);
      });
    }
  }

  void give_barrier(std::size_t index, bool for_result) {
    const std::uint32_t traits = line(index).form->traits;
    change(index, [&](Control& control) {
      if (control.write_barrier != Control::kNoBarrier) return;
      if (for_result && rules_.signals_write(traits)) control.write_barrier = kSharedBarrier;
      if (!for_result && rules_.signals_read(traits) && control.read_barrier == Control::kNoBarrier)
        control.read_barrier = kSharedBarrier;
    });
  }

  unsigned cycles_wanted(const Line& earlier, const Line& later) const {
    if (!later.unprefixed && !(earlier.unprefixed && earlier.is_matrix)) return 0;
    unsigned cycles = 0;
    for (const Touch touch : later.touches) {
      if (earlier.has(touch.id, true)) {
        if (earlier.is_matrix) return kMatrixLatency;
        return rules_.signals_write(earlier.form->traits) ? kBarrierLatency : kLongestStall;
      }
      if (touch.writes && earlier.has(touch.id, false) && rules_.signals_read(earlier.form->traits))
        cycles = kBarrierLatency;
    }
    return cycles;
  }

  // Before Volta, the compiler gives branches such codes. They are not counts of cycles.
  bool has_special_stall(std::size_t index) const {
    const Control control = Control::of(words_[index]);
    return !control.yield && control.stall > kLongestStallWithoutYield;
  }

  unsigned stall_of(std::size_t index) const {
    if (has_special_stall(index)) return 1;
    return std::max(Control::of(words_[index]).stall, generation_.layout.is_wide() ? 1U : 0U);
  }

  // The quickest path from each instruction that may be too near.
  std::map<std::size_t, Step> paths_to(std::size_t index) const {
    std::map<std::size_t, Step> paths;
    for (std::vector<std::pair<std::size_t, unsigned>> open = {{index, 0}}; !open.empty();) {
      const std::pair later = open.back();
      open.pop_back();
      flow_.for_each_before(later.first, [&](std::size_t i) {
        const Step step{later.second + stall_of(i), later.first};
        const auto known = paths.find(i);
        if (step.cycles >= (known != paths.end() ? known->second.cycles : kMatrixLatency)) return;
        paths[i] = step;
        if (i != index) open.emplace_back(i, step.cycles);
      });
    }
    return paths;
  }

  void lengthen_stalls_before(std::size_t index) {
    for (;;) {
      const std::map<std::size_t, Step> paths = paths_to(index);
      const auto near = std::ranges::find_if(paths, [&](const auto& path) {
        return path.second.cycles < cycles_wanted(line(path.first), line(index));
      });
      if (near == paths.end()) return;
      std::vector<std::size_t> path = {near->first};
      while (paths.at(path.back()).next != index) path.push_back(paths.at(path.back()).next);
      if (lengthen(path, cycles_wanted(line(path[0]), line(index)) - near->second.cycles)) continue;
      return unsafe_.push_back(
          lines_[index].unprefixed
              ? Unsafe{index,
                       "the matrix product before it takes longer than the lines between can stall"}
              : Unsafe{path[0], "its result is used sooner than the lines between can stall"});
    }
  }

  // The latest first. Returns whether there was room for all the cycles.
  bool lengthen(std::span<const std::size_t> path, unsigned cycles) {
    for (std::size_t step = path.size(); step-- > 0 && cycles != 0;) {
      const std::size_t index = path[step];
      if (line(index).form == nullptr || has_special_stall(index)) continue;
      const unsigned more = std::min(cycles, kLongestStall - stall_of(index));
      change(index, [&](Control& control) { control.stall = stall_of(index) + more; });
      cycles -= more;
    }
    return cycles == 0;
  }

  const isa::Table& table_;
  const Generation& generation_;
  const ControlRules& rules_;
  const Flow& flow_;
  std::span<Word> words_;
  std::vector<Line> lines_;
  std::vector<std::string_view> kinds_;  // of registers
  std::map<std::pair<std::uint16_t, bool>, std::vector<bool>> searched_;
  std::vector<Unsafe> unsafe_;
};

}  // namespace

std::vector<Unsafe> schedule_cautiously(const isa::Table& table, const ControlRules& rules,
                                        const Flow& flow, std::span<Word> words,
                                        std::span<const std::size_t> lines) {
  return Scheduler(table, rules, flow, words).run(lines);
}

}  // namespace unkern::sass
