#include "target/amdgpu/code_object/limits.h"

#include "analysis/occupancy.h"
#include "target/amdgpu/code_object/contradictions.h"

namespace unkern::amdgpu {
namespace {

// By the first version. From gfx10 on, they are for waves of 32 and a workgroup processor.
constexpr std::pair<unsigned, ir::Capacity> kCapacities[] = {
    {1250, {16, 1024, 16, 320}}, {1200, {16, 1536, 24, 128}}, {1152, {16, 1024, 16, 128}},
    {1151, {16, 1536, 24, 128}}, {1102, {16, 1024, 16, 128}}, {1100, {16, 1536, 24, 128}},
    {1030, {16, 1024, 16, 128}}, {1000, {20, 1024, 8, 128}},  {950, {8, 512, 8, 160}},
    {940, {8, 512, 8, 64}},      {912, {10, 256, 4, 64}},     {910, {8, 512, 8, 64}},
    {0, {10, 256, 4, 64}}};

// A workgroup processor is two compute units, and one workgroup gets the LDS of one.
bool pairs_its_units(const gcn::Processor& processor) {
  return gcn::Versions{1000, 1250}.contain(processor.version());
}

std::uint64_t most_lds(const gcn::Processor& processor) {
  const std::uint64_t whole = std::uint64_t{capacity_of(&processor, 0).shared_kib} << 10;
  return processor.major == 6 || pairs_its_units(processor) ? whole / 2 : whole;
}

bool has_scratch_instruction(const FunctionSymbol& function, const gcn::Decoder& decoder) {
  bool has = false;
  const auto take = [&](std::uint64_t /*at*/, const gcn::Instruction& instruction) {
    has |= instruction.form != nullptr && decoder.mnemonic(instruction).starts_with("scratch_");
  };
  for_each_instruction(decoder, function.code, function.data, take, [](Extent /*data*/) {});
  return has;
}

std::optional<ir::Contradiction> find_unreachable_scratch(const FunctionSymbol& function,
                                                          const gcn::Decoder& decoder) {
  const Bytes descriptor = function.descriptor;
  if (!has_frame(descriptor)) return {};
  const bool is_enabled = kPrivateSegment.get(descriptor) != 0;
  if (has_architected_scratch(decoder.table().processor())) {
    if (is_enabled) return {};
    return {{"it has scratch, which is not enabled", "write `.amdhsa_enable_private_segment 1`"}};
  }
  if (is_enabled &&
      (kFlatScratchInit.get(descriptor) != 0 ||
       (kPrivateSegmentBuffer.get(descriptor) != 0 && !has_scratch_instruction(function, decoder))))
    return {};
  return {{"it has scratch, and not the SGPRs that say where that is",
           "ask for the wave's offset, and for flat_scratch_init or the private segment's buffer; "
           "then renumber the SGPRs that those move, and add the offset to the base in the code"}};
}

}  // namespace

ir::Capacity capacity_of(const gcn::Processor* processor, unsigned wave_size) {
  // Generic code must fit the members with the fewest registers.
  const unsigned version = processor == nullptr                 ? 0
                           : processor->name == "gfx11-generic" ? 1102
                                                                : processor->version();
  const auto is_it = [&](const auto& row) { return row.first <= version; };
  ir::Capacity own = std::ranges::find_if(kCapacities, is_it)->second;
  own.passes = version >= 1000 && wave_size == 64 ? 2 : 1;
  // Their SGPRs run out first.
  if (processor != nullptr && has_fixed_sgprs(*processor)) own.warps = 8;
  return own;
}

bool is_in_cu_mode(Bytes descriptor, const gcn::Processor& processor) {
  return pairs_its_units(processor) && !descriptor.empty() &&
         kWorkgroupProcessorMode.get(descriptor) == 0;
}

void find_excesses(const FunctionSymbol& function, const Kernel& kernel,
                   const gcn::Decoder& decoder, bool with_flaws,
                   std::vector<ir::Contradiction>& found) {
  const gcn::Processor& processor = decoder.table().processor();
  if (kernel.shared > most_lds(processor)) {
    found.push_back({concat("it has ", kernel.shared, " bytes of LDS, and ", processor.name,
                            " gives a workgroup at most ", most_lds(processor)),
                     "use less"});
  }
  if (auto scratch = find_unreachable_scratch(function, decoder))
    found.push_back(std::move(*scratch));

  if (!with_flaws || !is_in_cu_mode(function.descriptor, processor)) return;
  const std::uint64_t declared = declared_work_items(function.metadata.entry);
  const ir::Capacity capacity = capacity_of(&processor, kernel.wave_size);
  if (2 * declared > analysis::most_threads(kernel, capacity)) {
    found.push_back({concat("in CU mode, the registers of its ", declared,
                            " work-items do not fit one compute unit"),
                     "use fewer registers; or, if it is launched with smaller workgroups, lower "
                     "its .max_flat_workgroup_size"});
  }
}

}  // namespace unkern::amdgpu
