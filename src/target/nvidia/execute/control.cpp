// Branches, calls, and what keeps a warp's threads together.

#include "target/nvidia/execute/barriers.h"
#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

using Kind = Wait::Kind;

constexpr unsigned kWordSize = 16;

const Operation* known_target(Decoder& d) {
  const Operation* target = d.target();
  d.require(target != nullptr);
  return target;
}

u64 next_address(const Decoder& d) {
  return d.function_address() + d.instruction.offset + kWordSize;
}

// A volatile load of shared memory looks like any other, so a wait shows only by its tight loop.
bool closes_wait(const Decoder& d, const Operation* target) {
  constexpr unsigned kLongestWait = 5;
  const auto loop = std::span(d.program.origins).subspan(d.program.index_of(target));
  const u32 length = (d.instruction.offset - loop[0].offset) / kWordSize;
  return length <= std::min<std::size_t>(kLongestWait, loop.size()) &&
         std::ranges::any_of(loop.first(length), [](const Program::Origin& origin) {
           return origin.text.starts_with("LDS");
         });
}

Action branch(Decoder& d) {
  enum { kPlain, kAll, kAny, kDiverged, kConverged } kind = kPlain;
  if (d.has("U")) kind = d.has("ANY") ? kAny : kAll;
  if (const auto test = d.one_of("DIV CONV")) kind = *test == 0 ? kDiverged : kConverged;
  const Predicate guard = kind == kAll ? d.take_guard() : Predicate();
  const Predicate condition = d.optional_predicate(true);
  const Signed<u32> partners = d.next_is(OperandKind::kRegister)
                                   ? d.signed_in<u32>()
                                   : Signed<u32>{d.constant(std::array{kAllLanes})};
  const Operation* target = known_target(d);
  if (kind == kPlain && closes_wait(d, target)) {
    return Action::scalar([=](Warp& warp, Mask mask) {
      warp.block.cluster.has_polled = true;
      if ((mask &= warp[condition]) != 0) warp.jump(mask, target);
    });
  }
  if (kind == kPlain) {
    return Action::scalar([=](Warp& warp, Mask mask) {
      if ((mask &= warp[condition]) != 0) warp.jump(mask, target);
    });
  }
  return Action::scalar([=](Warp& warp, Mask mask) {
    const Mask active = warp.paths.active;
    mask &= warp[guard] & warp[condition];
    if (kind == kAll || kind == kAny) {
      mask = (kind == kAll ? mask == active : mask != 0) ? active : 0;
    } else if (warp.paths.has_together(warp[partners][0], mask) != (kind == kConverged)) {
      mask = 0;
    } else if (kind == kDiverged && mask != 0) {
      mask = active;  // those that the guard has kept out cannot take the fast way either
    }
    if (mask != 0) warp.jump(mask, target);
  });
}

// To a register plus `base`.
Action jump_by_register(Decoder& d, Predicate condition, u64 base) {
  const In<u64> distance = d.in<u64>();
  const u64 start = base + (d.left() != 0 ? d.number() : 0);
  return Action::scalar([=](Warp& warp, Mask mask) {
    jump_to_addresses(warp, mask & warp[condition],
                      each([&](u64 one) { return start + one; }, warp[distance]));
  });
}

Action jump_table(Decoder& d) {
  const bool is_relative = d.mnemonic().starts_with("BRX");
  return jump_by_register(d, d.optional_predicate(true), is_relative ? next_address(d) : 0);
}

// The return address is in registers, so a call and a return are only jumps.
Action call(Decoder& d) {
  d.ignore("NOINC NODEC");
  const bool is_relative = d.exactly_one_of("ABS REL") == 1;
  const Predicate condition = d.optional_predicate(true);
  if (!d.next_is(OperandKind::kInteger))
    return jump_by_register(d, condition, is_relative ? d.function_address() : 0);
  d.require(is_relative || d.instruction.is_relocated);
  return Action::scalar([=, target = known_target(d)](Warp& warp, Mask mask) {
    if ((mask &= warp[condition]) != 0) warp.jump(mask, target);
  });
}

Action program_counter(Decoder& d) {
  const Out out = d.out(2);
  const u64 address = d.function_address() + (d.left() != 0 ? d.number() : d.instruction.offset);
  return Action::scalar([=](Warp& warp, Mask mask) { warp.fill(out, mask, address); });
}

Action exit(Decoder& d) {
  d.ignore("NO_ATEXIT KEEPREFCOUNT");
  return Action::scalar([condition = d.optional_predicate(true)](Warp& warp, Mask mask) {
    if ((mask &= warp[condition]) == 0) return;
    warp.paths.exit(mask);
    warp.block.cluster.has_changed = true;
    count_exit(warp);
  });
}

u8 barrier_of(Decoder& d) {
  const std::string_view name = d.take().text;
  const auto number = parse_number(name.substr(1));
  d.require(name.starts_with('B') && number && kBarrierRows + *number < kCounterRows);
  d.program.barrier_rows = std::max<u32>(d.program.barrier_rows, kBarrierRows + *number + 1);
  return *number;
}

Action set_anchor(Decoder& d) {
  d.ignore("RECONVERGENT RELIABLE");
  const Predicate condition = d.optional_predicate(true);
  const Out row{kBarrierRows + barrier_of(d)};
  d.number();
  return [=](Warp& warp, Mask mask) {
    warp.fill(row, mask & warp[condition], mask & warp[condition]);
  };
}

Action rejoin(Decoder& d) {
  d.ignore("RECONVERGENT RELIABLE");
  const Predicate condition = d.optional_predicate(true);
  return Action::scalar([=, barrier = barrier_of(d)](Warp& warp, Mask mask) {
    if (mask == warp.paths.alive) return;
    for_each_value(mask & warp[condition], warp.rows[kBarrierRows + barrier],
                   [&](Mask partners, Mask lanes) {
                     if (!warp.paths.has_together(partners, lanes))
                       warp.paths.park(lanes, {Kind::kRejoin, barrier, partners});
                   });
  });
}

Action leave(Decoder& d) {
  d.ignore("RELIABLE");
  const Predicate condition = d.optional_predicate(true);
  return Action::scalar([=, barrier = barrier_of(d)](Warp& warp, Mask mask) {
    warp.paths.leave(barrier, mask & warp[condition]);
  });
}

Action move_barrier(Decoder& d) {
  d.require(d.has("32"));
  const bool is_to_barrier = d.peek().text.starts_with('B');
  if (is_to_barrier && !d.peek_after(1).text.starts_with('B')) {
    const Out row{kBarrierRows + barrier_of(d)};
    return Action::scalar(
        [=, in = d.in()](Warp& warp, Mask mask) { warp.set(row, mask, *warp[in].rows); });
  }
  const bool clears = d.has("CLEAR");
  const Out out = is_to_barrier ? Out{kBarrierRows + barrier_of(d)} : d.out();
  return Action::scalar([=, row = kBarrierRows + barrier_of(d)](Warp& warp, Mask mask) {
    warp.set(out, mask, warp.rows[row]);
    if (clears) warp.fill(Out{row}, mask, 0U);
  });
}

// The compiler gives all collective blocks of a function the same registers, so that threads which
// wait at different ones can run one of them together.
Action synchronise_warp(Decoder& d) {
  const Kind kind = d.has("COLLECTIVE")  ? Kind::kCollective
                    : d.has("EXCLUSIVE") ? Kind::kWarpAlone
                                         : Kind::kWarp;
  const Predicate condition = d.optional_predicate(true);
  const In<> partners = d.has("ALL") ? d.constant(std::array{kAllLanes}) : d.in();
  const u32 end = kind == Kind::kCollective ? d.program.index_of(known_target(d)) : 0;
  return Action::scalar([=](Warp& warp, Mask mask) {
    if (kind == Kind::kWarp && mask == warp.paths.alive) return;
    mask &= warp[condition];
    if (kind == Kind::kCollective) warp.fill(Out{kCollectiveRow}, mask, end);
    for_each_value(mask, warp[partners], [&](Mask own, Mask lanes) {
      if (kind != Kind::kWarp || !warp.paths.has_together(own, mask))
        warp.paths.park(lanes, {kind, 0, own});
    });
  });
}

Action end_collective(Decoder& /*d*/) {
  return Action::scalar([](Warp& warp, Mask mask) {
    const Program& program = warp.launch.program;
    jump_to_addresses(
        warp, mask,
        each(
            [&](u32 index) {
              const Program::Origin& origin =
                  program.origins[std::min<std::size_t>(index, program.origins.size() - 1)];
              return Program::address_of(origin.function) + origin.offset;
            },
            warp.rows[kCollectiveRow]));
  });
}

Action yield(Decoder& d) {
  d.ignore("WARP RAND SYNCS");
  d.optional_predicate(true);
  const In<> time = d.left() != 0 ? d.in() : d.constant(std::array{0U});
  return Action::scalar([=](Warp& warp, Mask mask) {
    warp.clock += warp[time][first_lane(mask)];
    warp.yield();
  });
}

Action stop(Decoder& d) {
  d.ignore("TRAP INT");
  if (d.left() != 0) d.number();
  return Action::scalar([](Warp&, Mask mask) { trap(Cause::kTrap, first_lane(mask), "traps"); });
}

// Launches run one after another, there are no caches, and every warp has all its registers.
Action no_effect(Decoder& d) {
  if (d.mnemonic() != "NOP" && d.mnemonic() != "DEPBAR")
    d.ignore(
        "IVALL IV IVALLP WBALL WB PF1 PF2 PML2 E U C I D VIEW ASYNC S G LML2 DML2 RML2 LDCU DEEP");
  d.ignore("LE");
  while (d.left() != 0) d.take();
  return Action::scalar([](Warp&, Mask) {});
}

Action set_budget(Decoder& d) {
  d.require(d.has("CTAPOOL"));
  d.exactly_one_of("TRY_ALLOC DEALLOC");
  const PredicateOut granted = d.optional_predicate_out();
  d.number();
  return Action::scalar([=](Warp& warp, Mask mask) { warp.set(granted, mask, kAllLanes); });
}

Action order_memory(Decoder& d) {
  d.ignore("SC ALL CTA SM GPU SYS VC MMIO");
  return Action::scalar([](Warp&, Mask) { std::atomic_thread_fence(std::memory_order_seq_cst); });
}

constexpr Meaning kMeanings[] = {
    {"BRA", branch},
    {"BRX BRXU JMX JMXU", jump_table},
    {"CALL RET", call},
    {"LEPC", program_counter},
    {"EXIT", exit},
    {"BSSY", set_anchor},
    {"BSYNC", rejoin},
    {"BREAK", leave},
    {"BMOV", move_barrier},
    {"WARPSYNC", synchronise_warp},
    {"ENDCOLLECTIVE", end_collective},
    {"YIELD NANOSLEEP", yield},
    {"BPT", stop},
    {"NOP DEPBAR ERRBAR CGAERRBAR CCTL CCTLL FENCE ACQBULK PREEXIT PMTRIG", no_effect},
    {"USETMAXREG", set_budget},
    {"MEMBAR", order_memory},
};

}  // namespace

void jump_to_addresses(Warp& warp, Mask mask, const Lanes<u64>& addresses) {
  for_each_value(mask, addresses, [&](u64 address, Mask lanes) {
    const Operation* target = warp.launch.program.operation_at(address);
    if (target == nullptr)
      trap(Cause::kIllegal, first_lane(lanes), "jumps to ", Hex{address},
           ", where no instruction starts");
    if (lanes == warp.paths.active) return warp.jump(lanes, target);
    warp.paths.send(lanes, target);
  });
}

Meanings control_meanings() { return kMeanings; }

}  // namespace unkern::execute
