// The errata that are no pair of instructions at a distance.

#include "support/strings.h"
#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

bool is_vgpr(const Access& access) { return access.first < ids::kAgprs; }

bool writes(const Scan& scan, Index index, const Access& wanted) {
  return std::ranges::any_of(scan.accesses(index),
                             [&](const Access& own) { return own.writes && own.meets(wanted); });
}

void demand_workaround(Scan& scan, Index index, Index other, std::string_view cause, Remedy remedy,
                       bool is_proven = true) {
  scan.demand({index, other, kMissingWorkaround, 1, is_proven}, [&] {
    remedy.cause = concat("on ", scan.lifter.processor().name, ", ", cause);
    return std::move(remedy);
  });
}

/// How many of the instructions just before it in its block have all of these traits.
unsigned count_before(const Scan& scan, const ir::Block& block, Index index, Traits all) {
  unsigned count = 0;
  for (Index i = index; i-- > block.first;) {
    if ((scan.traits(i) & all) == all) {
      ++count;
    } else if (!scan.has(i, kDelay | kWaitcnt | kAluWaits) && !scan.kind(i).idles &&
               scan.kind(i).indexing == Lifter::Indexing::kUnchanged) {
      break;
    }
  }
  return count;
}

// vccz is stale after a write of half of vcc. On gfx6 and gfx7, a scalar load that ends spoils it
// too. Like LLVM, this trusts nothing from another block.
void check_vccz(Scan& scan, BlockIndex block, Index branch) {
  const bool loads_spoil = scan.is(kGfx6 | kGfx7);
  Index last = branch;
  bool is_right = false;
  while (last-- > scan.function.blocks[block].first && !(loads_spoil && scan.has(last, kSmem))) {
    const auto accesses = scan.accesses(last);
    const auto write =
        std::ranges::find_if(accesses, [](const Access& one) { return one.writes && is_vcc(one); });
    if (write == accesses.end()) continue;
    is_right = write->count == 2;
    break;
  }
  if (is_right && loads_spoil) {
    scan.walk_back(block, last, 0, [&](int, const Step& step) {
      is_right &= !step.has(kSmem);
      return !step.has(kSmem | kWaitsForLgkm);
    });
  }
  if (!is_right)
    demand_workaround(scan, branch, branch, "vccz may not agree with vcc here",
                      {.before = {{"s_mov_b64 vcc, vcc", kSalu | kScalarOperation}}});
}

// The next wave may get the same scratch memory.
void check_write_back(Scan& scan, BlockIndex block, Index exit) {
  Index store = kNowhere;
  scan.walk_back(block, exit, 0, [&](int, const Step& step) {
    if (!step.has(kSmem) || step.index == kNowhere) return !step.has(kSmem);
    const Lifter::Kind& kind = scan.kind(step.index);
    if (step.has(kWritesMemory) && !kind.properties->memory[0].is_atomic) store = step.index;
    return store == kNowhere && kind.mnemonic != "s_dcache_wb";
  });
  if (store != kNowhere)
    scan.demand({exit, store, kMissingWorkaround}, [&] {
      return Remedy{concat(scan.name_of(store), " may still be in the scalar cache"),
                    {{"s_dcache_wb", kSmem}}};
    });
}

// The text of a long shift, with other registers for its first operands.
std::string shift_with(const Scan& scan, Index index, std::span<const std::string> operands) {
  TextBuffer text;
  const Printer& printer = scan.lifter.printer();
  printer.print_llvm(printer.decoder().decode(scan.function.instructions[index].encoding.bytes()),
                     text);
  std::string_view rest = trim(text.view());
  std::string line(take_until(rest, ' '));
  for (const std::string& operand : operands) {
    take_until(rest, ',');
    line += concat(" ", operand, rest.empty() ? "" : ",");
  }
  return concat(line, rest);
}

// A long shift reads the VGPR behind its amount too, and fails if that is not allocated.
void check_shift_amount(Scan& scan, Index index) {
  const auto accesses = scan.accesses(index);
  const auto amount = std::ranges::find(accesses, '1', &Access::slot);
  if (amount == accesses.end() || !is_vgpr(*amount) || amount->first % 8 != 7 ||
      scan.function.instructions[index].is_unknown)
    return;
  const unsigned last = amount->first;
  const Access behind{static_cast<ir::Register>(last + 1)};
  if (is_vgpr(behind) && std::ranges::any_of(scan.function.accesses,
                                             [&](const Access& one) { return one.meets(behind); }))
    return;

  const auto v = [](unsigned number) { return concat("v", number); };
  const auto pair = [](unsigned number) { return concat("v[", number, ":", number + 1, "]"); };
  const unsigned result = accesses[0].first;
  const auto value = std::ranges::find(accesses, '2', &Access::slot);
  Remedy remedy{.advice = "keep the amount in a register whose number is even"};
  if (value == accesses.end() || !value->meets(accesses[0])) {
    remedy.before = {{concat("v_mov_b32_e32 ", v(result), ", ", v(last)), kValu}};
    remedy.replacement = shift_with(scan, index, std::array{pair(result), v(result)});
  } else {
    // It borrows registers, for which a load may be on its way.
    const unsigned spare = result == 0 ? 2 : 0;
    const bool is_within = result + 1 == last;
    remedy.behind = {{concat("v_swap_b32 ", v(last), ", ", v(spare + (is_within ? 1 : 0))), kValu}};
    if (is_within)
      remedy.behind.push_back({concat("v_swap_b32 ", v(result), ", ", v(spare)), kValu});
    remedy.before = {{"s_waitcnt 0", kSalu | kWaitcnt}};
    std::ranges::copy(remedy.behind, std::back_inserter(remedy.before));
    remedy.replacement =
        is_within ? shift_with(scan, index, std::array{pair(spare), v(spare + 1), pair(spare)})
                  : shift_with(scan, index, std::array{pair(result), v(spare)});
  }
  demand_workaround(scan, index, index,
                    "a long shift cannot take its amount from the last VGPR of the allocation",
                    std::move(remedy));
}

/// In a wave of 64, forwarding goes wrong if one source was written just before a change of exec,
/// and another just after. Distances count vector instructions, from the reader.
class PartialForwarding {
 public:
  PartialForwarding(const Scan& scan, Index reader) : scan_(scan) {
    for (const Access& access : scan.accesses(reader)) {
      const auto is_same = [&](const Access& other) {
        return other.first == access.first && other.count == access.count;
      };
      if (is_vgpr(access) && (!access.writes || scan.has(reader, kTied)) &&
          access.slot != ir::kAssumed && count_ < sources_.size() &&
          std::none_of(sources_.begin(), sources_.begin() + count_, is_same))
        sources_[count_++] = access;
    }
  }

  /// The earlier of the two writes.
  Index find(BlockIndex block, Index reader) {
    if (count_ > 1)
      scan_.walk_back(block, reader, Path{},
                      [&](Path& path, const Step& step) { return take(path, step); });
    return found_;
  }

 private:
  static constexpr std::uint8_t kNone = 255;
  struct Path {
    std::uint8_t distance = 0;
    std::uint8_t written = 0;  // a bit for each source
    std::uint8_t later_write = kNone;
    std::uint8_t exec = kNone;

    bool operator==(const Path&) const = default;
  };

  bool take(Path& path, const Step& step) {
    constexpr unsigned kMostToReader = 4, kMostBetweenWrites = 2;
    if (step.has(kVmem | kLds | kExport | kVaVdst)) return false;
    if (step.has(kSalu) && step.has(kWritesExec | kCall) && path.written != 0)
      path.exec = std::min(path.exec, path.distance);
    if (!step.has(kValu)) return true;
    const unsigned before = path.written;
    for (unsigned i = 0; i < count_ && step.index != kNowhere; ++i)
      path.written |= writes(scan_, step.index, sources_[i]) ? 1U << i : 0;
    if (path.written != before && path.exec != kNone) found_ = step.index;
    if (path.written != before) path.later_write = std::min(path.later_write, path.distance);
    ++path.distance;
    return found_ == kNowhere &&
           path.distance <=
               (path.written == 0 ? kMostToReader : path.later_write + 1 + kMostBetweenWrites);
  }

  const Scan& scan_;
  std::array<Access, 6> sources_{};
  unsigned count_ = 0;
  Index found_ = kNowhere;
};

bool reads_as_mask(const Scan& scan, Index index, const Access& wanted) {
  const char slot = static_cast<char>('2' + std::popcount(scan.kind(index).results));
  return std::ranges::any_of(scan.accesses(index), [&](const Access& access) {
    return !access.writes && (access.slot == slot || access.slot == 'x') && access.meets(wanted);
  });
}

// In a wave of 64, a write of an SGPR that was read as a mask must land before any SGPR is read.
void check_mask_write(Scan& scan, BlockIndex block, Index index) {
  const auto accesses = scan.accesses(index);
  const auto write = std::ranges::find_if(
      accesses, [](const Access& one) { return one.writes && is_plain_scalar(one); });
  if (write == accesses.end()) return;
  const Traits field = scan.has(index, kSalu) ? kSaSdst : is_vcc(*write) ? kVaVcc : kVaSdst;
  for (Index i = index + 1; i < scan.function.blocks[block].end; ++i) {
    if (scan.has(i, field)) return;
    if (std::ranges::any_of(scan.accesses(i),
                            [](const Access& one) { return !one.writes && is_plain_scalar(one); }))
      break;
  }

  // An earlier write has had its own wait.
  Index reader = kNowhere;
  scan.walk_back(
      block, index, (1U << write->count) - 1, [&](unsigned& unwritten, const Step& step) {
        if (step.index == kNowhere) return true;
        if (step.has(kMask) && reads_as_mask(scan, step.index, *write)) reader = step.index;
        for (unsigned i = 0; i < write->count && step.has(kWritesSgpr); ++i)
          unwritten &= writes(scan, step.index, {static_cast<ir::Register>(write->first + i)})
                           ? ~(1U << i)
                           : ~0U;
        return reader == kNowhere && unwritten != 0;
      });
  if (reader != kNowhere)
    scan.demand({index, reader, kMissingWorkaround}, [&] {
      return Remedy{.cause = concat(scan.name_of_register(write->first), " is written after ",
                                    scan.name_of(reader), " has read it as a mask"),
                    .behind = {scan.alu_wait(field)}};
    });
}

void check_hardware_register(Scan& scan, const ir::Block& block, Index index) {
  constexpr unsigned kMode = 1;
  constexpr unsigned kStatuses[] = {2, 4, 17, 18};  // STATUS, STATE_PRIV and the exception flags
  const unsigned number = scan.immediate(index);
  if (scan.kind(index).results != 0) {
    if (std::ranges::count(kStatuses, number & 63) != 0 &&
        count_before(scan, block, index, kAluWaits) == 0)
      demand_workaround(scan, index, index, "the status is right only once the ALUs are idle",
                        {.before = {scan.alu_wait(kAluWaits)}});
  } else if (const unsigned count = count_before(scan, block, index, kVNop);
             number == kMode && count < 2) {
    demand_workaround(scan, index, index, "a change of the mode overtakes vector instructions",
                      {.before = std::vector<Line>(2 - count, {"v_nop", kValu | kVNop})});
  }
}

bool is_followed_by(const Scan& scan, const ir::Block& block, Index index, Traits any) {
  Index next = index + 1;
  while (next < block.end && scan.kind(next).idles) ++next;
  return next < block.end && scan.has(next, any);
}

void check_arrival(Scan& scan, const ir::Block& block, Index index) {
  constexpr std::string_view kCause = "no other instruction may read its VGPRs along with this one";
  if (count_before(scan, block, index, kVmVsrc) == 0)
    demand_workaround(scan, index, index, kCause, {.before = {scan.alu_wait(kVmVsrc)}});
  if (!is_followed_by(scan, block, index, kVmVsrc))
    demand_workaround(scan, index, index, kCause, {.behind = {scan.alu_wait(kVmVsrc)}});
}

// A shader lowers its priority behind its exports, so that those of other waves can go ahead. It
// must then wait for its own, unless it ends, and idle for two wait states.
void check_export_priority(Scan& scan, const ir::Block& block, Index index) {
  const Index priority = index + 1;
  if (priority == block.end || scan.kind(priority).mnemonic != "s_setprio" ||
      scan.immediate(priority) != 0)
    return;
  bool has_waited = false;
  unsigned states = 0;
  Index next = priority + 1;
  for (; next < block.end && (scan.kind(next).idles || scan.has(next, kWaitcnt)); ++next) {
    const ir::Instruction& instruction = scan.function.instructions[next];
    has_waited |= (instruction.waits.counters() >> kExports & 1) != 0 &&
                  instruction.waits.limit(kExports) == 0;
    states += scan.kind(next).idles ? instruction.cycles : 0;
  }
  std::vector<Line> lines;
  if (!has_waited && !(next < scan.size() && scan.has(next, kExit)))
    lines.push_back({"s_waitcnt_expcnt null, 0x0", kSalu | kWaitcnt});
  for (; states < 2; ++states) lines.push_back({"s_nop 0"});
  if (!lines.empty())
    demand_workaround(scan, priority, index,
                      "the priority must stay low until the exports are done",
                      {.behind = std::move(lines)});
}

}  // namespace

Traits traits_with_errata(const Scan& scan) {
  Traits traits = kGws | (scan.is(kGcn) ? kVccz : 0);
  if (scan.is(kGfx90a)) traits |= kLongShift;
  if (scan.is(kGfx11) && scan.is_wave64()) traits |= kValu | kWritesSgpr;
  if (scan.is(kGfx11 | kGfx1200)) traits |= kFreesVgprs;
  if (scan.is(kGfx1150)) traits |= kExport;
  if (scan.is(kGfx1250)) traits |= kHwreg | kArrive;
  for (Index i = 0; i < scan.size() && scan.is(kGfx8 | kGfx9 | kGfx1010); ++i) {
    if (scan.has(i, kSmem) && scan.has(i, kWritesMemory)) return traits | kExit;
  }
  return traits;
}

void check_errata(Scan& scan, BlockIndex block, Index index) {
  const ir::Block& own = scan.function.blocks[block];
  const auto applies = [&](Families families, Traits any) {
    return scan.is(families) && scan.has(index, any);
  };
  if (scan.has(index, kGws) && !is_followed_by(scan, own, index, kWaitsForLgkm))
    demand_workaround(scan, index, index, "nothing may start before this is done",
                      {.behind = {{"s_waitcnt lgkmcnt(0)", kSalu | kWaitcnt | kWaitsForLgkm}}});
  if (applies(kGcn, kVccz)) check_vccz(scan, block, index);
  if (applies(kGcn | kGfx1010, kExit)) check_write_back(scan, block, index);
  if (applies(kGfx90a, kLongShift)) check_shift_amount(scan, index);
  if (applies(kGfx11, kValu) && scan.is_wave64()) {
    if (const Index write = PartialForwarding(scan, index).find(block, index); write != kNowhere)
      demand_workaround(scan, index, write,
                        "sources that were written around a change of exec are forwarded wrongly",
                        {.before = {scan.alu_wait(kVaVdst)}});
  }
  if (applies(kGfx11, kSalu | kValu) && scan.is_wave64()) check_mask_write(scan, block, index);
  if (applies(kGfx11 | kGfx1200, kFreesVgprs) &&
      (index == own.first || !scan.kind(index - 1).idles))
    demand_workaround(scan, index, index,
                      "the VGPRs cannot be freed right behind another instruction",
                      {.before = {{"s_nop 0"}}});
  if (applies(kGfx1150, kExport)) check_export_priority(scan, own, index);
  if (applies(kGfx1250, kHwreg)) check_hardware_register(scan, own, index);
  if (applies(kGfx1250, kArrive)) check_arrival(scan, own, index);
}

void check_stale_vccz(Scan& scan) {
  // Earlier processors need their waits for scalar loads first.
  if (!scan.is(kGfx8 | kGfx9)) return;
  for (BlockIndex block = 0; block < scan.function.blocks.size(); ++block) {
    const ir::Block& own = scan.function.blocks[block];
    for (Index i = own.first; i < own.end && own.is_reached; ++i) {
      if (scan.has(i, kVccz)) check_vccz(scan, block, i);
    }
  }
}

void check_freed_vgprs(Scan& scan) {
  if (!scan.has_any(kFreesVgprs)) return;
  const std::vector<ir::Block>& blocks = scan.function.blocks;
  std::vector<bool> is_seen(blocks.size());
  for (Index message = 0; message < scan.size(); ++message) {
    if (!scan.has(message, kFreesVgprs)) continue;
    for (std::vector starts{std::pair(scan.function.block_of(message), message)};
         !starts.empty();) {
      const auto [block, first] = starts.back();
      starts.pop_back();
      for (Index i = first; i < blocks[block].end; ++i) {
        if (std::ranges::none_of(scan.accesses(i), is_vector)) continue;
        scan.demand({i, message, "freed-register"}, [&] {
          return Remedy{.cause = concat("this uses a VGPR after ", scan.name_of(message),
                                        " has freed them all"),
                        .advice = "move it before that message, or delete the message"};
        });
      }
      for (const BlockIndex next : blocks[block].successors) {
        if (!is_seen[next]) starts.emplace_back(next, blocks[next].first);
        is_seen[next] = true;
      }
    }
  }
}

}  // namespace unkern::gcn::hazards
