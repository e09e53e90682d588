// Waits on counters, as LLVM's SIInsertWaitcnts asks for them.
//
// A slow instruction raises a counter, and lowers it when it is done. While all that a counter
// counts is of one kind, it comes down in order, so a wait may leave as many outstanding as came
// later. Otherwise only a wait for zero says anything. The state flows along every path.
//
// LLVM knows more than the code shows: whether a flat address is one of LDS, and which part of LDS
// a copy fills. So there are two leanings. The trusting one takes the best case, and makes
// findings. The wary one takes the worst, leaves what more it needs unchecked, and is the one that
// mends.

#include <bitset>

#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

/// The kinds of work that share a counter, and may overtake each other on it.
enum Event : std::uint16_t {
  kNoEvent = 0,
  kAccess = 1 << 0,
  kScratchStore = 1 << 1,
  kCacheControl = 1 << 2,  // it keeps its place among loads
  kScalarAccess = 1 << 3,  // these even overtake each other
  kGdsAccess = 1 << 4,
  kSentMessage = 1 << 5,
  kBarrierResult = 1 << 6,
  kPosition = 1 << 7,
  kParameter = 1 << 8,
  kOtherExport = 1 << 9,
  kParameterLoad = 1 << 10,
  kOfTheCaller = 1 << 11,
};

/// What is on its way, besides the registers of an instruction.
constexpr ir::Register kLdsMemory = ids::kHardware + 64, kFlatAddress = kLdsMemory + 1,
                       kGdsMemory = kLdsMemory + 2, kRegisterIds = 2 * Scan::kBanks;

/// An access that nothing has waited for.
struct Pending {
  Index producer;
  ir::Register first;
  ir::Register end;
  std::uint8_t counter;
  std::uint8_t queue;
  bool is_result;
  std::uint8_t behind = 0;  // later events of the counter

  bool meets(const Access& access) const {
    return first < access.first + access.count && access.first < end;
  }
  bool is_everything() const { return end == kRegisterIds; }
  bool is_like(const Pending& other) const {
    return first == other.first && end == other.end && counter == other.counter &&
           queue == other.queue && is_result == other.is_result &&
           (first != kLdsMemory || producer == other.producer);
  }
};

struct Counts {
  std::vector<Pending> pending;
  std::array<std::uint16_t, ir::kCounters> events{};  // since the counter was last zero
  std::array<Index, ir::kCounters> latest{};
  /// Only for mending: for each VGPR, a bit for each queue that has loaded it since its last use.
  std::vector<std::uint8_t> queues;

  /// Returns whether it has changed.
  bool absorb(const Counts& other) {
    bool has_changed = false;
    for (unsigned i = 0; i < ir::kCounters; ++i) {
      if (events[i] == 0) latest[i] = other.latest[i];
      has_changed |= (other.events[i] & ~events[i]) != 0;
      events[i] |= other.events[i];
    }
    queues.resize(std::max(queues.size(), other.queues.size()));
    for (std::size_t i = 0; i < other.queues.size(); ++i) {
      has_changed |= (other.queues[i] & ~queues[i]) != 0;
      queues[i] |= other.queues[i];
    }
    for (const Pending& more : other.pending) {
      const auto own =
          std::ranges::find_if(pending, [&](const Pending& one) { return one.is_like(more); });
      if (own != pending.end() && own->behind <= more.behind) continue;
      (own != pending.end() ? *own : pending.emplace_back()) = more;
      has_changed = true;
    }
    return has_changed;
  }
};

/// A wait that an instruction lacks.
struct Need {
  Index consumer;
  Index producer;
  std::uint8_t counter;
  std::uint8_t limit;
  std::string_view reason{};  // if it is not for a register
  ir::Register id = 0;
  bool is_result = true;
  bool is_overwritten = false;
};

enum class Leaning : bool { kTrusting, kWary };

class CounterFlow {
 public:
  CounterFlow(const Scan& scan, Leaning leaning)
      : scan_(scan),
        function_(scan.function),
        is_wary_(leaning == Leaning::kWary),
        starts_(function_.blocks.size()),
        found_(function_.blocks.size()) {
    const unsigned major = scan.lifter.processor().major;
    most_.fill(63);
    most_[kExports] = 7;
    most_[kScalar] = 31;
    if (!scan.is(kGfx1250)) most_[kRays] = 7;
    if (major < 10) most_[kShared] = 15;
    if (major < 9) most_[kLoads] = 15;
  }

  /// By consumer.
  std::vector<Need> run() {
    if (is_wary_ ? scan_.is_callee() : scan_.has_usual_return()) enter_from_a_caller();
    std::vector<bool> is_due;
    for (const ir::Block& block : function_.blocks) is_due.push_back(block.is_reached);
    for (bool goes_back = true; std::exchange(goes_back, false);) {
      for (BlockIndex index = 0; index < is_due.size(); ++index) {
        if (!is_due[index]) continue;
        is_due[index] = false;
        visit(index);
        for (const BlockIndex next : function_.blocks[index].successors) {
          if (!starts_[next].absorb(state_)) continue;
          is_due[next] = true;
          goes_back |= next <= index;
        }
      }
    }
    std::vector<Need> all;
    for (const std::vector<Need>& needs : found_) all.insert(all.end(), needs.begin(), needs.end());
    return all;
  }

  bool has_assumed_a_wait() const { return has_assumed_a_wait_; }

 private:
  // A caller waits for nothing, and the function for all but stores.
  std::vector<WaitCounter> counters_of_a_call() const {
    if (scan_.is(kGfx1250)) return {kLoads, kShared, kScalar};
    if (scan_.is(kGfx1200)) return {kLoads, kShared, kExports, kScalar, kSamples, kRays};
    return {kLoads, kShared, kExports};
  }

  void enter_from_a_caller() {
    for (const WaitCounter counter : counters_of_a_call()) {
      starts_[0].events[counter] = kOfTheCaller;
      starts_[0].latest[counter] = kNowhere;
      starts_[0].pending.push_back({kNowhere, 0, kRegisterIds, counter, kNoQueue, true});
    }
    if (!scan_.is(kGcn)) starts_[0].events[kStores] = kAccess;
  }

  void visit(BlockIndex index) {
    const ir::Block& block = function_.blocks[index];
    state_ = starts_[index];
    just_translated_ = 0;
    summarise();
    // A wait that mending has added stays, as it does in LLVM.
    own_ = &found_[index];
    if (!scan_.is_mending()) own_->clear();
    for (Index i = block.first; i < block.end; ++i) take(i);
  }

  void take(Index index) {
    constexpr Traits kWaitsForKinds =
        kBarrier | kInvalidate | kMessage | kGws | kVccz | kWritesExec | kLds | kFlat | kLdsCopy;
    const ir::Instruction& instruction = function_.instructions[index];
    const Traits traits = scan_.traits(index);
    if ((traits & kRaw) != 0) return forget_all();
    if (scan_.is_mending()) wait_as_needed(index);
    if (instruction.waits.counters() != 0) wait(instruction.waits);
    if ((traits & kWaitcnt) != 0) return;

    if (instruction.flow == ir::Flow::kReturn && scan_.is_usual_return(index)) check_return(index);
    if ((traits & kWaitsForKinds) != 0) check_kind(index);
    if (!state_.pending.empty() || !state_.queues.empty())
      check_registers(index, /*addresses=*/false);
    settle(index);
    // Later releases of LLVM, as in Triton, count on the hardware to wait here by itself.
    if (!is_wary_ && state_.events[kAddresses] != 0 &&
        (traits & (kBranch | kBarrier | kMessage | kHwreg)) != 0) {
      has_assumed_a_wait_ = true;
      wait(kAddresses, 0);
    }
    if (state_.events[kAddresses] != 0) {
      check_registers(index, /*addresses=*/true);
      settle(index);
    }
    just_translated_ = 0;
    if (instruction.flow == ir::Flow::kCall) {
      for (const WaitCounter counter : counters_of_a_call()) wait(counter, 0);
      if (!scan_.is(kGcn)) state_.events[kStores] |= kAccess;
    }
    if ((instruction.result_signals | instruction.source_signals) != 0) start(index);
  }

  // Waiting.

  bool is_out_of_order(unsigned counter) const {
    const unsigned events = state_.events[counter] & ~kCacheControl;
    return (busy_[kFlatAddress] && counter <= kShared) ||
           (events & (kScalarAccess | kOfTheCaller)) != 0 || (events & (events - 1)) != 0;
  }

  void wait(const ir::Waits& waits) {
    for (unsigned rest = waits.counters(); rest != 0; rest &= rest - 1)
      wait(std::countr_zero(rest), waits.limit(std::countr_zero(rest)));
  }

  void wait(unsigned counter, unsigned limit) {
    if (limit != 0 && is_out_of_order(counter)) return;
    if (state_.events[counter] != 0) {
      if (limit == 0) state_.events[counter] = 0;
      const auto is_done = [&](const Pending& one) {
        return one.counter == counter && one.behind >= limit;
      };
      if (std::erase_if(state_.pending, is_done) != 0) summarise();
    }
    // What has come back had its address translated.
    std::uint16_t& addresses = state_.events[kAddresses];
    const std::uint16_t translated = counter == kScalar && limit == 0 ? kScalarAccess
                                     : counter == kLoads && state_.events[kStores] == 0 ? kAccess
                                                                                        : kNoEvent;
    if (addresses != 0 && addresses == translated) {
      wait(kAddresses, limit);
    } else if (limit == 0) {
      just_translated_ |= addresses & translated;
      addresses &= ~translated;
    }
    // With the stores back too, nothing can be replayed. LLVM sees that only at a wait for loads,
    // such as that of a fence, and leaves that wait out if there are none.
    if (!is_wary_ && counter == kStores && limit == 0 && (addresses & kAccess) != 0 &&
        state_.events[kLoads] == 0) {
      has_assumed_a_wait_ = true;
      wait(kLoads, 0);
    }
  }

  void wait_as_needed(Index index) {
    ir::Waits waits;
    for (const Need& need : std::ranges::equal_range(*own_, index, {}, &Need::consumer))
      waits.add(need.counter, need.limit);
    wait(waits);
  }

  // One missing wait makes one finding, so it goes on as if the wait were there. Only a wary check
  // does not, lest an old finding hide what an edit has brought in.
  void settle(Index index) {
    if (needs_.empty()) return;
    if (!scan_.is_mending() || scan_.mends(index)) {
      own_->insert(std::ranges::upper_bound(*own_, index, {}, &Need::consumer), needs_.begin(),
                   needs_.end());
      if (scan_.is_mending() || !is_wary_) wait_as_needed(index);
    }
    needs_.clear();
  }

  void forget_all() {
    state_ = {};
    summarise();
  }

  void summarise() {
    busy_.reset();
    for (const Pending& pending : state_.pending) note(pending);
  }

  void note(const Pending& pending) {
    if (pending.is_everything()) busy_.set();
    for (unsigned id = pending.first; id < pending.end && !pending.is_everything(); ++id)
      busy_[id] = true;
  }

  // What an instruction needs.

  std::uint8_t limit_for(const Pending& pending) const {
    if (is_out_of_order(pending.counter)) return 0;
    return std::min<unsigned>(pending.behind, most_[pending.counter] - 1);
  }

  void need_zero(Index index, unsigned counter, std::string_view reason) {
    if (state_.events[counter] != 0)
      needs_.push_back(
          {index, state_.latest[counter], static_cast<std::uint8_t>(counter), 0, reason});
  }

  void need_done(Index index, ir::Register memory, std::string_view reason) {
    if (!busy_[memory]) return;
    for (const Pending& pending : state_.pending) {
      if (pending.first == memory)
        needs_.push_back({index, pending.producer, pending.counter, limit_for(pending), reason});
    }
  }

  void check_return(Index index) {
    for (const WaitCounter counter : counters_of_a_call()) {
      if (state_.events[counter] != kCacheControl)
        need_zero(index, counter, "the function returns");
    }
  }

  void check_kind(Index index) {
    constexpr unsigned kGsDone = 3;
    const Traits traits = scan_.traits(index);
    const auto has = [&](Traits any) { return (traits & any) != 0; };
    // These processors cannot leave a barrier for an exception.
    if (has(kBarrier) && scan_.is(kGcn & ~kFromGfx90a)) {
      for (const WaitCounter counter : counters_of_a_call())
        need_zero(index, counter, "the barrier is reached");
    }
    if (has(kBarrier) && (state_.events[kScalar] & kBarrierResult) != 0) pass_barrier(index);
    if (has(kInvalidate)) need_zero(index, kLoads, "the cache is invalidated");
    if (has(kMessage) && scan_.is(kGcn | kGfx10) && scan_.kind(index).mnemonic != "s_ttracedata" &&
        (scan_.immediate(index) & 15) == kGsDone)
      need_zero(index, kLoads, "the shader says that it is done");
    if (has(kFreesVgprs) && (state_.events[kStores] & kScratchStore) != 0)
      need_zero(index, kStores, "the VGPRs are freed");
    if (has(kGws)) need_done(index, kGdsMemory, "this starts");
    if (has(kVccz) && scan_.is(kGfx6 | kGfx7) && (state_.events[kShared] & kScalarAccess) != 0)
      need_zero(index, kShared, "vccz is read");
    if (has(kWritesExec) &&
        (state_.events[kExports] & (kPosition | kParameter | kOtherExport | kGdsAccess)) != 0)
      need_zero(index, kExports, "exec is written");
    if (is_wary_ && has(kLds | kFlat) && !has(kGds | kArrive) &&
        !scan_.kind(index).properties->memory.empty())
      need_done(index, kLdsMemory, "LDS is accessed, perhaps at the same place,");
  }

  // s_barrier_wait also waits for the answer of an s_barrier_signal_isfirst on the same barrier.
  void pass_barrier(Index index) {
    // LLVM does not count on that while anything else is on the counter.
    if (scan_.is_mending() && state_.events[kScalar] != kBarrierResult) return;
    const auto is_answer = [&](const Pending& pending) {
      return pending.first == ids::kScc &&
             scan_.kind(pending.producer).mnemonic == "s_barrier_signal_isfirst" &&
             constant_of(scan_.word(pending.producer) & 0xff) ==
                 static_cast<std::int16_t>(scan_.immediate(index));
    };
    if (std::erase_if(state_.pending, is_answer) != 0) state_.events[kScalar] &= ~kBarrierResult;
  }

  static int constant_of(int code) { return code <= 192 ? code - 128 : 192 - code; }

  void check_registers(Index index, bool addresses) {
    const ir::Instruction& instruction = function_.instructions[index];
    // A call needs only its own registers, and the function waits for the rest.
    const bool is_call = instruction.flow == ir::Flow::kCall;
    if (addresses && is_call) return;
    if (!addresses && busy_[kRegisterIds - 1]) check_entry(index);
    for (const Access& access : scan_.accesses(index)) {
      if ((addresses && !access.writes) || (access.slot == ir::kAssumed && !is_wary_)) continue;
      const bool mixes_queues = scan_.is_mending() && !addresses && use_queues(instruction, access);
      bool is_busy = false;
      for (unsigned id = access.first; id < access.first + access.count; ++id) is_busy |= busy_[id];
      if (!is_busy) continue;
      for (const Pending& pending : state_.pending) {
        if (pending.meets(access) && (pending.counter == kAddresses) == addresses &&
            (clash(pending, instruction, access) ||
             (mixes_queues && pending.counter == kLoads && !pending.is_everything())))
          needs_.push_back({index, pending.producer, pending.counter, limit_for(pending), "",
                            std::max(pending.first, access.first), pending.is_result,
                            access.writes});
      }
    }
    // Vector memory translates its addresses in order.
    if (addresses && is_translated(index) && scan_.has(index, kVmem)) {
      for (const Need& need : std::exchange(needs_, {})) wait(kAddresses, need.limit);
    }
  }

  // LLVM remembers a VGPR's queues until its next use, even past a wait. If a load's result has a
  // VGPR of another queue, it waits for all of that operand. Returns whether that is so here.
  bool use_queues(const ir::Instruction& instruction, const Access& access) {
    if (state_.queues.empty() || access.first + access.count > ids::kAgprs) return false;
    const auto queues = std::span(state_.queues).subspan(access.first, access.count);
    const auto is_other = [&](unsigned bits) { return (bits & ~(1U << instruction.queue)) != 0; };
    const bool is_load = access.writes && instruction.queue != kNoQueue;
    if (is_load && std::ranges::none_of(queues, is_other)) return false;
    std::ranges::fill(queues, 0);
    return is_load;
  }

  void note_queues(Index index) {
    const unsigned queue = function_.instructions[index].queue;
    if (queue == kNoQueue || !scan_.has_any(kImage)) return;
    state_.queues.resize(ids::kAgprs);
    for (const Access& access : scan_.accesses(index)) {
      const unsigned end = std::min<unsigned>(access.first + access.count, ids::kAgprs);
      for (unsigned id = access.first; id < end && access.writes; ++id)
        state_.queues[id] |= 1U << queue;
    }
  }

  void check_entry(Index index) {
    // On gfx1150, a function that exports or calls raises its priority before all else.
    const Lifter::Kind& kind = scan_.kind(index);
    const bool may_raise = !scan_.is_mending() || (index == 0 && scan_.has_any(kExport | kCall));
    if (kind.idles || (scan_.is(kGfx1150) && kind.mnemonic == "s_setprio" && may_raise)) return;
    for (const Pending& pending : state_.pending) {
      if (pending.is_everything()) needs_.push_back({index, kNowhere, pending.counter, 0});
    }
    if (!scan_.is_mending()) std::erase_if(state_.pending, std::mem_fn(&Pending::is_everything));
  }

  bool clash(const Pending& pending, const ir::Instruction& instruction,
             const Access& access) const {
    if (pending.is_everything()) return false;
    // Where paths with both kinds of address join, LLVM lets a wait for either do for both.
    if (pending.counter == kAddresses && just_translated_ != 0 &&
        (!is_wary_ || (just_translated_ & event_of(pending.producer, kAddresses)) != 0))
      return false;
    if (!pending.is_result)
      return access.writes || (state_.events[pending.counter] & kParameterLoad) != 0;
    // A flat load that does not come from LDS is in order with other loads.
    const bool is_in_order =
        access.writes && pending.counter == kLoads && instruction.queue != kNoQueue &&
        (pending.queue == instruction.queue || scan_.has(pending.producer, kFlat));
    return !is_in_order;
  }

  // What an instruction starts.

  bool is_translated(Index index) const {
    const ir::Instruction& instruction = function_.instructions[index];
    return scan_.is(kGfx1250) &&
           (scan_.has(index, kSmem) ||
            (scan_.has(index, kVmem) && !scan_.has(index, kLdsCopy) &&
             instruction.result_signals != 0 && !scan_.kind(index).properties->memory.empty()));
  }

  Event event_of(Index index, unsigned counter) const {
    const Lifter::Kind& kind = scan_.kind(index);
    const auto has = [&](Traits any) { return (kind.traits & any) != 0; };
    if (has(kSmem)) return kScalarAccess;
    if (has(kSalu)) {
      if (kind.mnemonic.starts_with("s_sendmsg")) return kSentMessage;
      return kind.results != 0 ? kScalarAccess : kBarrierResult;
    }
    if (has(kGds | kGws)) return kGdsAccess;
    if (has(kLdsDirect)) return kParameterLoad;
    if (has(kExport)) {
      const unsigned target = scan_.word(index) >> 4 & 63;
      return target >= 32 ? kParameter : target >= 12 && target <= 16 ? kPosition : kOtherExport;
    }
    const std::vector<ir::Memory>& memory = kind.properties->memory;
    if (counter == kLoads && memory.empty() && !has(kImage)) return kCacheControl;
    return counter == kStores && !memory.empty() && memory[0].space == "local" ? kScratchStore
                                                                               : kAccess;
  }

  void count(Index index, unsigned counter, bool is_sure = true) {
    state_.events[counter] |= event_of(index, counter);
    state_.latest[counter] = index;
    for (Pending& pending : state_.pending)
      pending.behind += is_sure && pending.counter == counter && pending.behind < 63 ? 1 : 0;
    // No more exports than that can be outstanding.
    if (counter == kExports)
      std::erase_if(state_.pending, [&](const Pending& one) {
        return one.counter == kExports && one.behind >= most_[kExports];
      });
  }

  void add(Index index, unsigned counter, const Access& access) {
    const Pending pending{index,
                          access.first,
                          static_cast<ir::Register>(access.first + access.count),
                          static_cast<std::uint8_t>(counter),
                          function_.instructions[index].queue,
                          access.writes};
    if (busy_[pending.first])
      std::erase_if(state_.pending, [&](const Pending& one) { return one.is_like(pending); });
    note(state_.pending.emplace_back(pending));
  }

  void start(Index index) {
    const ir::Instruction& instruction = function_.instructions[index];
    const bool is_gds = scan_.has(index, kGds | kGws);
    const bool is_flat = scan_.has(index, kFlat) && (is_wary_ || scan_.is(kGfx9)) && scan_.is(kGcn);
    for (unsigned rest = instruction.result_signals | (is_flat ? 1U << kShared : 0); rest != 0;
         rest &= rest - 1) {
      const unsigned counter = std::countr_zero(rest);
      count(index, counter);
      for (const Access& access : scan_.accesses(index)) {
        if (access.writes && counter != kStores) add(index, counter, access);
      }
      if (is_flat) add(index, counter, {kFlatAddress});
      if (is_gds) add(index, counter, {kGdsMemory});
      if (is_wary_ && scan_.has(index, kLdsCopy) && writes_lds(index))
        add(index, counter, {kLdsMemory});
    }
    // LLVM takes global_load_lds to count as LDS too. The manuals do not say so.
    if (scan_.has(index, kLdsCopy) && !scan_.has(index, kBuffer) && !scan_.is(kGfx1250))
      count(index, kShared, /*is_sure=*/!is_wary_);
    if (instruction.source_signals != 0 || is_gds) hold_sources(index, is_gds);
    if (scan_.has(index, kGws)) wait(kShared, 0);  // check_errata sees to that
    if (is_translated(index)) translate(index);
    if (scan_.is_mending()) note_queues(index);
  }

  bool writes_lds(Index index) const {
    return scan_.kind(index).properties->memory[0].space != "shared";
  }

  void hold_sources(Index index, bool is_gds) {
    count(index, kExports);
    for (const Access& access : scan_.accesses(index)) {
      if (!access.writes && (is_gds ? is_vector(access) : access.is_late))
        add(index, kExports, access);
    }
  }

  // An instruction that is replayed reads its sources again. The hardware waits by itself between
  // scalar and vector memory.
  void translate(Index index) {
    if ((state_.events[kAddresses] & ~event_of(index, kAddresses)) != 0) wait(kAddresses, 0);
    count(index, kAddresses);
    for (const Access& access : scan_.accesses(index)) {
      if (!access.writes || scan_.has(index, kTied))
        add(index, kAddresses, {access.first, access.count});
    }
  }

  const Scan& scan_;
  const ir::Function& function_;
  bool is_wary_;
  bool has_assumed_a_wait_ = false;
  std::array<std::uint8_t, ir::kCounters> most_{};
  std::vector<Counts> starts_;
  std::vector<std::vector<Need>> found_;  // in each block, by consumer

  // Of the block that is being visited. The set may hold more than the state does.
  std::vector<Need>* own_ = nullptr;
  Counts state_;
  std::bitset<kRegisterIds> busy_;
  std::vector<Need> needs_;
  unsigned just_translated_ = 0;  // the events of xcnt that the waits before this instruction end
};

std::vector<Line> lines_for(const Scan& scan, const ir::Waits& waits) {
  const auto& names = scan.function.machine->counters;
  const auto has = [&](WaitCounter counter) { return (waits.counters() >> counter & 1) != 0; };
  std::vector<Line> lines;
  if (!scan.is(kGfx12)) {
    std::string fields;
    for (const WaitCounter counter : {kLoads, kExports, kShared}) {
      if (has(counter)) fields += concat(" ", names[counter], "(", waits.limit(counter), ")");
    }
    if (!fields.empty()) lines.push_back({"s_waitcnt" + fields});
    if (has(kStores))
      lines.push_back({concat("s_waitcnt_vscnt null, ", Hex{waits.limit(kStores)})});
    return lines;
  }
  const bool is_joint = has(kLoads) && has(kShared);
  if (is_joint)
    lines.push_back(
        {concat("s_wait_loadcnt_dscnt ", Hex{waits.limit(kLoads) << 8 | waits.limit(kShared)})});
  for (unsigned counter = is_joint ? kExports : kLoads; counter < ir::kCounters; ++counter) {
    if (has(static_cast<WaitCounter>(counter)))
      lines.push_back({concat("s_wait_", names[counter], " ", Hex{waits.limit(counter)})});
  }
  return lines;
}

std::string cause_of(const Scan& scan, const Need& need) {
  if (need.producer == kNowhere) return "the caller's loads may still be on their way";
  if (!need.reason.empty())
    return concat(need.reason, " before ", scan.name_of(need.producer), " is done");
  return concat(scan.name_of_register(need.id),
                need.is_overwritten ? " is written before " : " is read before ",
                scan.name_of(need.producer), need.is_result ? " has written it" : " has read it");
}

std::string_view kind_of(const Need& need) {
  if (!need.reason.empty() || need.producer == kNowhere) return "missing-wait";
  return need.is_result ? "result-not-awaited" : "source-overwritten";
}

// The advice of each is the wait that serves all of its instruction's needs.
void demand_all(Scan& scan, std::span<const Need> needs, bool is_proven,
                std::span<const Need> known) {
  while (!needs.empty()) {
    ir::Waits waits;
    std::size_t count = 0;
    for (; count < needs.size() && needs[count].consumer == needs[0].consumer; ++count)
      waits.add(needs[count].counter, needs[count].limit);
    const auto own = std::ranges::equal_range(known, needs[0].consumer, {}, &Need::consumer);
    for (std::size_t i = 0; i < (scan.is_mending() ? 1 : count); ++i) {
      const Need& need = needs[i];
      if (std::ranges::count(own, need.producer, &Need::producer) +
              std::ranges::count(needs.first(i), need.producer, &Need::producer) !=
          0)
        continue;
      scan.demand({need.consumer, need.producer != kNowhere ? need.producer : need.consumer,
                   kind_of(need), 1, is_proven},
                  [&] {
                    return Remedy{cause_of(scan, need), lines_for(scan, waits)};
                  });
    }
    needs = needs.subspan(count);
  }
}

}  // namespace

void check_wait_counts(Scan& scan) {
  if (scan.size() == 0) return;
  std::vector<Need> proven;
  bool has_assumed_a_wait = false;
  if (!scan.is_mending()) {
    CounterFlow trusting(scan, Leaning::kTrusting);
    proven = trusting.run();
    has_assumed_a_wait = trusting.has_assumed_a_wait();
  }
  const bool has_doubts =
      has_assumed_a_wait || scan.is_callee() != scan.has_usual_return() ||
      scan.has_any(kLdsCopy | (scan.is(kGcn) ? kImage : 0) | (scan.is(kGfx7 | kGfx8) ? kFlat : 0));
  std::vector<Need> wary;
  if (scan.is_mending() || has_doubts || !proven.empty())
    wary = CounterFlow(scan, Leaning::kWary).run();
  // Where paths join, an address that is still on its way may imply a wait for another.
  std::erase_if(proven, [&](const Need& need) {
    return has_assumed_a_wait && need.counter == kAddresses &&
           !std::ranges::binary_search(wary, need.consumer, {}, &Need::consumer);
  });
  demand_all(scan, proven, /*is_proven=*/true, {});
  demand_all(scan, wary, /*is_proven=*/false, proven);
}

}  // namespace unkern::gcn::hazards
