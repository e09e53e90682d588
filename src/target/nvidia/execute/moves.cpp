// Copies between registers, predicates and special registers.

#include "target/nvidia/execute/launch.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

Action move(Decoder& d) {
  const bool is_wide = d.has("64") || d.mnemonic() == "MOV64IUR";
  const Out out = d.out(is_wide ? 2 : 1);
  const In<> in = d.in(is_wide ? 2 : 1);
  d.take("0xf");
  return [=](Warp& warp, Mask mask) {
    warp.set(out, mask, Row(warp[in].rows[0]));
    if (is_wide) warp.set(out + 1, mask, Row(warp[in].rows[1]));
  };
}

Action select(Decoder& d) {
  const unsigned rows = d.has("64") ? 2 : 1;
  const Out out = d.out(rows);
  const std::array in = {d.in(rows), d.in(rows)};
  return [=, condition = d.predicate()](Warp& warp, Mask mask) {
    for (unsigned i = 0; i < rows; ++i)
      warp.set(out + i, mask,
               each(blend, Flags{warp[condition]}, warp[in[0] + i], warp[in[1] + i]));
  };
}

// The compiler also keeps a value in the register for return addresses, when it has no other.
Action move_counter(Decoder& d) {
  d.require(d.has("32"));
  const auto own_row = [&]() -> std::optional<u32> {
    if (d.take("Rpc.LO")) return kCounterRows;
    return d.take("Rpc.HI") ? std::optional(kCounterRows + 1) : std::nullopt;
  };
  const auto to = own_row();
  const Out out = to ? Out{*to} : d.out();
  const auto from = own_row();
  d.program.barrier_rows = kCollectiveRow;
  return Action::scalar([=, in = from ? In<>{*from} : d.in()](Warp& warp, Mask mask) {
    warp.set(out, mask, *warp[in].rows);
  });
}

u8 take_predicate_file(Decoder& d) {
  if (d.take("PR")) return 0;
  d.require(d.take("UPR"));
  return kUniformPredicates;
}

Action pack_predicates(Decoder& d) {
  const unsigned shift = 8 * d.one_of("B0 B1 B2 B3").value_or(0);
  const Out out = d.out();
  const u8 file = take_predicate_file(d);
  return [=, in = std::array{d.in(), d.in()}](Warp& warp, Mask mask) {
    Row bits{};
    for (unsigned i = 0; i < kTrue; ++i)
      bits = each([&](u32 word, u32 flag) { return word | (flag & 1U << i); }, bits,
                  Flags{warp.predicates[file + i]});
    warp.set(out, mask,
             each([&](u32 fresh, u32 old,
                      u32 chosen) { return blend((chosen & 255) << shift, fresh << shift, old); },
                  bits, warp[in[0]], warp[in[1]]));
  };
}

Action unpack_predicates(Decoder& d) {
  const u8 file = take_predicate_file(d);
  const unsigned shift = 8 * d.suffix_of("B0 B1 B2 B3").value_or(0);
  const In<> in = d.in();
  return
      [=, chosen = d.left() != 0 ? d.in() : d.constant(std::array{255U})](Warp& warp, Mask mask) {
        for (u8 i = 0; i < kTrue; ++i) {
          const Mask lanes = mask & where([&](u32 word) { return word >> i & 1; }, warp[chosen]);
          if (lanes != 0)
            warp.set(PredicateOut{static_cast<u8>(file + i)}, lanes,
                     where([&](u32 word) { return word >> (shift + i) & 1; }, warp[in]));
        }
      };
}

// Time is each warp's own count of instructions, so that it is the same in every run.
u64 tick(Warp& warp) { return warp.clock += 8; }

using W = Warp&;
constexpr std::pair<std::string_view, u64 (*)(Warp&)> kOfTheWarp[] = {
    {"SRZ", [](W) -> u64 { return 0; }},
    {"SR_CTAID.X", [](W w) -> u64 { return w.block.index.x; }},
    {"SR_CTAID.Y", [](W w) -> u64 { return w.block.index.y; }},
    {"SR_CTAID.Z", [](W w) -> u64 { return w.block.index.z; }},
    {"SR_CgaCtaId", [](W w) -> u64 { return w.block.rank; }},
    {"SR_CgaSize", [](W) -> u64 { return 0; }},  // which of two sets of sizes in bank 0 holds
    {"SR_LMEMHIOFF",
     [](W w) -> u64 { return LocalMemory::kTop - w.local.size; }},  // the end of the stack
    {"SR_SWINHI", [](W) -> u64 { return kSharedWindow; }},
    {"SR_SMEMSZ",
     [](W w) -> u64 {
       return w.launch.shared_size + w.launch.limits.shared_reserved - w.launch.shared_start;
     }},
    {"SR_VIRTID", [](W w) -> u64 { return w.index << 8; }},
    {"SR_VIRTCFG", [](W w) -> u64 { return w.launch.limits.threads_per_processor / kLanes << 8; }},
    {"SR_VIRTUALSMID",
     [](W w) -> u64 {
       return (w.block.cluster.number * w.launch.cluster.count() + w.block.rank) %
              w.launch.limits.processors;
     }},
    {"SR_CLOCKLO", tick},
    {"SR_GLOBALTIMERLO", tick},
    {"SR_CLOCKHI", [](W w) { return w.clock >> 32; }},
    {"SR_GLOBALTIMERHI", [](W w) { return w.clock >> 32; }},
};

constexpr std::pair<std::string_view, u32 (*)(u32)> kOfTheLane[] = {
    {"SR_LANEID", [](u32 lane) { return lane; }},
    {"SR_EQMASK", [](u32 lane) { return 1U << lane; }},
    {"SR_LTMASK", [](u32 lane) { return (1U << lane) - 1; }},
    {"SR_LEMASK", [](u32 lane) { return (2U << lane) - 1; }},
    {"SR_GTMASK", [](u32 lane) { return ~1U << lane; }},
    {"SR_GEMASK", [](u32 lane) { return ~0U << lane; }},
};

Action read_special(Decoder& d) {
  const bool is_wide = d.mnemonic().starts_with('C') && !d.has("32");
  const Out out = d.out(is_wide ? 2 : 1);
  for (const auto& [name, value] : kOfTheWarp) {
    if (!d.take(name)) continue;
    return [=, value = value](Warp& warp, Mask mask) {
      const u64 own = value(warp);
      warp.fill(out, mask, static_cast<u32>(own));
      if (is_wide) warp.fill(out + 1, mask, static_cast<u32>(own >> 32));
    };
  }
  d.require(!is_wide);
  for (const auto& [name, value] : kOfTheLane) {
    if (d.take(name))
      return [=, row = d.keep(each(value, kLaneNumbers))](Warp& warp, Mask mask) {
        warp.set(out, mask, *row);
      };
  }
  const unsigned axis = d.take("SR_TID.X") ? 0 : d.take("SR_TID.Y") ? 1 : 2;
  d.require(axis != 2 || d.take("SR_TID.Z"));
  return [=](Warp& warp, Mask mask) { warp.set(out, mask, warp.thread_indices[axis]); };
}

constexpr Meaning kMeanings[] = {
    {"MOV MOV64IUR", move},           {"SEL", select},
    {"RPCMOV", move_counter},         {"P2R UP2UR", pack_predicates},
    {"R2P UR2UP", unpack_predicates}, {"S2R S2UR CS2R CS2UR", read_special},
};

}  // namespace

Meanings move_meanings() { return kMeanings; }

}  // namespace unkern::execute
