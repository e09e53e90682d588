#include "sass/caution.h"

#include <algorithm>
#include <map>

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

class Scheduler {
 public:
  Scheduler(const isa::Table& table, const ControlRules& rules, std::span<Word> words)
      : table_(table), rules_(rules), words_(words) {}

  std::vector<Unsafe> run(std::span<const std::size_t> lines) && {
    for (std::size_t i = 0; !lines.empty(); ++i) {
      const isa::Form* form = form_at(i);
      if (i == lines.front()) {
        lines = lines.subspan(1);
        schedule(i, *table_.find_form(words_[i]));
      }
      if (form != nullptr) note_accesses(i, *form);
    }
    return std::move(unsafe_);
  }

 private:
  struct Accesses {
    std::optional<std::size_t> write;     // the last
    std::vector<std::size_t> slow_reads;  // since then, by instructions that signal nothing
  };

  const isa::Form* form_at(std::size_t index) const {
    const auto decoded = index < words_.size() ? isa::decode(table_, words_[index]) : std::nullopt;
    return decoded ? decoded->form : nullptr;
  }

  template <typename Change>
  void change(std::size_t index, Change apply) {
    Control control = Control::of(words_[index]);
    apply(control);
    control.yield |= control.stall > kLongestStallWithoutYield;
    if (control.yield && !Control::of(words_[index]).yield) words_[index] &= ~kReuseBits;
    words_[index] = isa::blend(words_[index], kControlBits, control.bits());
  }

  // P2R and R2P touch all predicates, and name them only as `PR`.
  template <typename Visitor>
  void for_each_touched(std::size_t index, const isa::Form& form, Visitor visit) {
    for_each_register(table_, form, words_[index], [&](const Registers& registers) {
      for (unsigned i = 0; i < registers.use.width(); ++i) {
        visit(accesses_[{registers.kind(), registers.first + i}], i < registers.use.written);
      }
    });
    const std::string_view mnemonic = Anatomy(table_, words_[index], 0).mnemonic();
    if (mnemonic != "P2R" && mnemonic != "R2P" && mnemonic != "UP2UR" && mnemonic != "UR2UP")
      return;
    for (unsigned i = 0; i < 7; ++i)
      visit(accesses_[{mnemonic.starts_with('U') ? "UP" : "P", i}], mnemonic.ends_with('P'));
  }

  void note_accesses(std::size_t index, const isa::Form& form) {
    const Control control = Control::of(words_[index]);
    const bool is_silent = rules_.signals_read(form.traits) &&
                           control.read_barrier == Control::kNoBarrier &&
                           control.write_barrier == Control::kNoBarrier;
    for_each_touched(index, form, [&](Accesses& accesses, bool writes) {
      if (writes) accesses = {index};
      if (!writes && is_silent) accesses.slow_reads.push_back(index);
    });
  }

  void schedule(std::size_t index, const isa::Form& form) {
    bool has_result = false;
    bool has_source = false;
    for_each_register(table_, form, words_[index], [&](const Registers& registers) {
      has_result |= registers.use.written != 0;
      has_source |= registers.use.read != 0 && !registers.kind().ends_with('P');
    });
    // Once the result is there, the sources have been read.
    const bool signals_write = has_result && rules_.signals_write(form.traits);
    const bool signals = signals_write || (has_source && rules_.signals_read(form.traits));
    words_[index] &= ~kReuseBits;
    change(index, [&](Control& control) {
      control = {.stall = kLongestStall, .wait_mask = (1U << Control::kBarriers) - 1};
      if (signals) (signals_write ? control.write_barrier : control.read_barrier) = kSharedBarrier;
    });

    if (index != 0 && form_at(index - 1) != nullptr) words_[index - 1] &= ~kReuseBits;
    for_each_touched(index, form, [&](Accesses& accesses, bool writes) {
      if (accesses.write) await_result(*accesses.write, index);
      if (!writes) return;
      for (const std::size_t reader : accesses.slow_reads) {
        change(reader, [](Control& control) { control.read_barrier = kSharedBarrier; });
        keep_apart(reader, index, kBarrierLatency);
      }
    });

    if (index + 1 == words_.size()) return;
    if (signals && form_at(index + 1) == nullptr) {
      unsafe_.push_back({index, "the raw word after it cannot be made to wait"});
    } else if (signals) {
      change(index + 1, [](Control& control) { control.wait_mask |= 1U << kSharedBarrier; });
    } else if (latency_of(index) > kLongestStall) {
      unsafe_.push_back({index, "a matrix product takes longer than one line can stall"});
    }
  }

  unsigned latency_of(std::size_t index) const {
    return Anatomy(table_, words_[index], 0).mnemonic().ends_with("MMA") ? kMatrixLatency
                                                                         : kLongestStall;
  }

  // Loads of one kind return in order, so the compiler gives a barrier only to the last of them.
  void await_result(std::size_t writer, std::size_t index) {
    const bool is_slow = rules_.signals_write(table_.find_form(words_[writer])->traits);
    if (is_slow && Control::of(words_[writer]).write_barrier == Control::kNoBarrier) {
      change(writer, [](Control& control) { control.write_barrier = kSharedBarrier; });
    }
    const bool is_matrix = latency_of(writer) == kMatrixLatency;
    keep_apart(writer, index, is_slow && !is_matrix ? kBarrierLatency : latency_of(writer));
  }

  // Lengthens stalls, the latest first, until `later` issues that many cycles after `earlier`.
  void keep_apart(std::size_t earlier, std::size_t later, unsigned cycles) {
    unsigned apart = 0;
    for (std::size_t i = later; i-- > earlier && apart < cycles;)
      apart += std::max(Control::of(words_[i]).stall, 1U);
    for (std::size_t i = later; i-- > earlier && apart < cycles;) {
      if (form_at(i) == nullptr) continue;
      change(i, [&](Control& control) {
        const unsigned old = std::max(control.stall, 1U);
        control.stall = std::min(old + cycles - apart, kLongestStall);
        apart += control.stall - old;
      });
    }
    if (apart < cycles)
      unsafe_.push_back(
          {later, "the matrix product before it takes longer than the lines between can stall"});
  }

  const isa::Table& table_;
  const ControlRules& rules_;
  std::span<Word> words_;
  std::map<std::pair<std::string_view, unsigned>, Accesses> accesses_;
  std::vector<Unsafe> unsafe_;
};

}  // namespace

std::vector<Unsafe> schedule_cautiously(const isa::Table& table, const ControlRules& rules,
                                        std::span<Word> words, std::span<const std::size_t> lines) {
  return Scheduler(table, rules, words).run(lines);
}

}  // namespace unkern::sass
