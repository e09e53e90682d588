#include "target/amdgpu/register_rules.h"

#include "analysis/occupancy.h"
#include "target/amdgpu/code_object/contradictions.h"
#include "target/amdgpu/code_object/limits.h"
#include "target/amdgpu/gcn/lifter.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/amdgpu/listing/function_info.h"
#include "target/amdgpu/module.h"
#include "target/amdgpu/scratch_frame.h"
#include "text/operands.h"

namespace unkern::amdgpu {
namespace {

namespace ids = gcn::ids;
namespace hazards = gcn::hazards;

constexpr unsigned kVectorRegisters = 256;

constexpr ir::RegisterClass flag(std::string_view name, ir::Register id,
                                 std::string_view save = "s_mov_b32 {1}, {0}",
                                 std::string_view restore = "s_mov_b32 {0}, {1}") {
  return {name, id, 1, 0, "", "s", save, restore, true};
}

class Rules : public ir::RegisterRules {
 public:
  explicit Rules(const gcn::Processor& processor) : processor_(processor) {
    const unsigned alignment =
        processor.agprs == gcn::Agprs::kUnified || processor.version() >= 1250 ? 2 : 1;
    classes_ = {flag("exec_lo", ids::kExec),
                flag("exec_hi", ids::kExec + 1),
                flag("vcc_lo", ids::kVcc),
                flag("vcc_hi", ids::kVcc + 1),
                flag("m0", ids::kM0),
                flag("scc", ids::kScc, "s_cselect_b32 {1}, 1, 0", "s_cmp_lg_u32 {1}, 0"),
                {"v", ids::kVgprs, kVectorRegisters, alignment, "v_mov_b32 {0}, {1}"},
                {"s", ids::kSgprs, scalar_registers(processor), 4, "s_mov_b32 {0}, {1}", "v",
                 "v_writelane_b32 {1}, {0}, {2}", "v_readlane_b32 {0}, {1}, {2}"}};
    if (processor.agprs != gcn::Agprs::kNone)
      classes_.push_back({"a", ids::kAgprs, kVectorRegisters, alignment, "", "v",
                          "v_accvgpr_read_b32 {1}, {0}", "v_accvgpr_write_b32 {0}, {1}"});
  }

  std::span<const ir::RegisterClass> classes() const override { return classes_; }
  std::string_view unchecked_mark() const override { return "unchecked"; }

  // A dual instruction has one bit for both its results, of which one is even and one odd.
  std::optional<unsigned> parity_at(std::string_view line, std::size_t at) const override {
    const std::size_t middle = line.find("::");
    if (middle == std::string_view::npos || processor_.version() >= 1250) return {};
    const auto result_of = [](std::string_view half) {
      take_word(half = trim(half));
      return take_word(half);
    };
    const std::array results{result_of(line.substr(0, middle)), result_of(line.substr(middle + 2))};
    const unsigned own = at < middle ? 0 : 1;
    if (results[own].data() != &line[at]) return {};
    const std::string_view other = results[1 - own];
    return other.starts_with('%') ? own : ~ir::split_register_name(other).second.value_or(0) & 1;
  }

  ir::Budget budget(const ir::Function& function, const ir::RegisterSet& named,
                    std::optional<ir::Placed> old, unsigned most) const override {
    const FunctionInfo& info = info_of(function);
    const unsigned agprs = std::max(named.extent(ids::kAgprs, kVectorRegisters),
                                    old ? old->kernel.accumulation_registers : 0);
    const unsigned named_vgprs = named.extent(ids::kVgprs, kVectorRegisters);
    const FunctionSymbol* symbol =
        old ? &object_of(old->module).functions[old->kernel.number - 1] : nullptr;
    const Bytes descriptor =
        info.descriptor || symbol == nullptr ? info.descriptor_bytes() : symbol->descriptor;
    ir::Budget budget{.limit = "in a wave", .is_entry = !descriptor.empty()};

    // What a device function does not use itself, its callers may.
    unsigned owned = named_vgprs;
    unsigned fitting = processor_.max_vgprs();
    const auto make_room_for = [&](Bytes launch, std::uint64_t work_items) {
      const unsigned own = most_vgprs(launch, work_items, info.wave);
      if (own < fitting) fitting = own, budget.limit = concat("with workgroups of ", work_items);
    };
    if (budget.is_entry) {
      make_room_for(descriptor, info.metadata
                                    ? declared_work_items(msgpack::Value(info.metadata->value))
                                : symbol != nullptr ? declared_work_items(symbol->metadata.entry)
                                                    : 0);
      owned = std::max(owned, vgprs_of(descriptor, old));
    } else {
      budget.of_callers = kept_by_callers(old);
      if (!old && function.origin) budget.of_callers.insert(0, ids::kVcc);
      for (const FunctionSymbol& kernel :
           old ? std::span(object_of(old->module).functions) : std::span<const FunctionSymbol>()) {
        if (!kernel.descriptor.empty())
          make_room_for(kernel.descriptor, declared_work_items(kernel.metadata.entry));
      }
    }
    if (most != 0 && most < fitting)
      fitting = most, budget.limit = concat("with at most ", most, " registers");

    // Where the two kinds share a file and both are virtual, each gets half of what is left.
    unsigned most_vgprs = fitting;
    unsigned most_agprs = fitting;
    if (processor_.agprs == gcn::Agprs::kUnified) {
      const unsigned used = align_up(owned, kAccumGranule) + agprs;
      const bool wants_agprs = function.everything.extent(ids::kAgprs, kVectorRegisters) > agprs;
      most_agprs = agprs + (wants_agprs ? (fitting - std::min(fitting, used)) / 2 : 0);
      most_vgprs = fitting - std::min(fitting, most_agprs);
      if (most_agprs != 0) most_vgprs -= most_vgprs % kAccumGranule;
    }
    const unsigned sgprs = scalar_registers(processor_);
    budget.allowed.insert(ids::kVgprs,
                          std::min(std::max(most_vgprs, named_vgprs), kVectorRegisters));
    budget.allowed.insert(ids::kAgprs, std::min(most_agprs, kVectorRegisters));
    budget.allowed.insert(ids::kSgprs, sgprs);
    budget.count = std::max(named_vgprs, old ? old->kernel.registers : 0);
    budget.modest = budget.allowed;
    budget.owned.insert(ids::kVgprs, std::min(owned, kVectorRegisters));
    budget.owned.insert(ids::kAgprs, agprs);
    budget.owned.insert(ids::kSgprs, named.extent(ids::kSgprs, sgprs));
    return budget;
  }

  std::unique_ptr<ir::Frame> frame(const ir::Function& function, const ir::RegisterSet& named,
                                   const ir::Budget& /*budget*/) const override {
    return make_scratch_frame(processor_, function, named, scalar_registers(processor_));
  }

  // The halves of a dual instruction must read different banks in each place, and write registers
  // of which one is even and one odd.
  unsigned bank_conflicts(const ir::Instruction& instruction,
                          std::span<const ir::Access> accesses) const override {
    const unsigned second = gcn::Lifter::kind_of(instruction).second_half;
    const auto is_vgpr = [](const ir::Access& one) { return one.first < ids::kAgprs; };
    unsigned cost = 0;
    for (const ir::Access& x : second != 0 ? accesses : accesses.first(0)) {
      for (const ir::Access& y : accesses) {
        if (!is_vgpr(x) || !is_vgpr(y) || x.slot - '0' >= static_cast<int>(second) ||
            y.slot - '0' < static_cast<int>(second) || x.writes != y.writes)
          continue;
        const unsigned banks = x.writes ? 2 : kBanks;
        const bool is_opposite = x.writes || x.slot + second == static_cast<unsigned>(y.slot);
        if (is_opposite && x.first % banks == y.first % banks) cost += kIllegal;
      }
    }
    return cost;
  }

  // A matrix product runs in all lanes or none.
  bool touches_idle_lanes(const ir::Instruction& instruction) const override {
    const gcn::Lifter::Kind& kind = gcn::Lifter::kind_of(instruction);
    return (kind.traits & hazards::kMatrix) == 0 && kind.unit != gcn::Lifter::Unit::kScalar &&
           !kind.mnemonic.starts_with("v_mbcnt") &&
           (kind.has("lanes") || (kind.traits & hazards::kDpp) != 0);
  }

  bool narrows_lanes(const ir::Function& function, const ir::Instruction& change) const override {
    const std::string_view mnemonic = change.opcode->mnemonic;
    const bool masks_itself = std::ranges::any_of(
        function.accesses_of(change),
        [](const ir::Access& access) { return !access.writes && access.first == ids::kExec; });
    return mnemonic.starts_with("v_cmpx") || mnemonic.starts_with("s_and_saveexec") ||
           (masks_itself && mnemonic.starts_with("s_and_b"));
  }

  WholeWave whole_wave(const ir::Function& function) const override {
    if (info_of(function).wave == gcn::Wave::k32)
      return {"s", 1, "s_mov_b32 {0}, exec_lo\ns_mov_b32 exec_lo, -1", "s_mov_b32 exec_lo, {0}"};
    return {"s", 2, "s_mov_b64 {0}, exec\ns_mov_b64 exec, -1", "s_mov_b64 exec, {0}"};
  }

 private:
  // Those that are fixed in number leave six for vcc, flat scratch and the XNACK mask.
  static unsigned scalar_registers(const gcn::Processor& processor) {
    return has_fixed_sgprs(processor) ? kFixedSgprs - 6 : processor.max_sgprs();
  }

  unsigned vgprs_of(Bytes descriptor, std::optional<ir::Placed> old) const {
    if (processor_.agprs == gcn::Agprs::kUnified && !is_old_header(descriptor) && old &&
        old->kernel.accumulation_registers != 0)
      return (kAccumBlocks.get(descriptor) + 1) * kAccumGranule;
    return old ? old->kernel.registers : 0;
  }

  unsigned most_vgprs(Bytes descriptor, std::uint64_t work_items, gcn::Wave wave) const {
    constexpr unsigned kLargestGroup = 1024;
    Kernel kernel{.registers = processor_.max_vgprs(), .wave_size = static_cast<unsigned>(wave)};
    const ir::Capacity capacity = capacity_of(&processor_, kernel.wave_size);
    const std::uint64_t lanes = (work_items != 0 ? work_items : kLargestGroup) *
                                (is_in_cu_mode(descriptor, processor_) ? 2 : 1);
    while (kernel.registers > 1 && analysis::most_threads(kernel, capacity) < lanes)
      --kernel.registers;
    return kernel.registers;
  }

  // In a module, the compiler may have counted on all that the function left alone. A new one
  // keeps to the ABI, but for the registers that may carry its arguments and results.
  ir::RegisterSet kept_by_callers(std::optional<ir::Placed> old) const {
    ir::RegisterSet kept;
    kept.insert(ids::kAgprs, kVectorRegisters);
    kept.insert(ids::kSgprs + kSgprsKeptForScratch, kBufferSgprs);
    if (!old) {
      kept.insert(ids::kVgprs, 32);
      for (unsigned first = 40; first < kVectorRegisters; first += 16) kept.insert(first, 8);
      kept.insert(ids::kSgprs, 16);
      kept.insert(ids::kSgprs + 30, scalar_registers(processor_) - 30);
      return kept;
    }
    for (const Kernel& kernel : old->module.kernels()) {
      kept.insert(ids::kVgprs, std::min(kernel.registers, kVectorRegisters));
      kept.insert(ids::kSgprs, std::min(kernel.scalar_registers, scalar_registers(processor_)));
    }
    return kept;
  }

  const gcn::Processor& processor_;
  std::vector<ir::RegisterClass> classes_;
};

}  // namespace

std::unique_ptr<ir::RegisterRules> make_register_rules(const gcn::Processor& processor) {
  return std::make_unique<Rules>(processor);
}

}  // namespace unkern::amdgpu
