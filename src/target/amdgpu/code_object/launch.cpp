#include "target/amdgpu/code_object/launch.h"

namespace unkern::amdgpu {
namespace {

constexpr std::string_view kVgprCount = ".vgpr_count";
constexpr std::string_view kSgprCount = ".sgpr_count";
constexpr std::string_view kAgprCount = ".agpr_count";
constexpr std::string_view kDynamicStackKey = ".uses_dynamic_stack";

}  // namespace

std::optional<std::uint64_t> Launch::get(std::string_view key) const {
  if (metadata_.empty()) return {};
  const msgpack::Value value = msgpack::Value(metadata_)[key];
  return value.kind() == msgpack::Kind::kUnsigned ? std::optional(value.number()) : std::nullopt;
}

void Launch::set(std::string_view key, const Buffer& value) {
  if (!metadata_.empty()) metadata_ = msgpack::Value(metadata_).with(key, value);
}

// A count of registers is given only if it agrees with the descriptor's blocks.
std::vector<std::pair<std::string_view, Buffer>> Launch::shared_values(Bytes descriptor,
                                                                       Counts stated) const {
  const Counts counts = Settings(*target_, descriptor, stated).counts();
  const auto wave = static_cast<unsigned>(wave_of(descriptor, *target_->processor));
  return {{".group_segment_fixed_size", msgpack::number(kGroupSize.get(descriptor))},
          {".kernarg_segment_size", msgpack::number(kKernargSize.get(descriptor))},
          {".private_segment_fixed_size", msgpack::number(kPrivateSize.get(descriptor))},
          {kSgprCount, msgpack::number(counts.sgprs)},
          {kDynamicStackKey, msgpack::head(msgpack::Kind::kBool, kDynamicStack.get(descriptor))},
          {kVgprCount, msgpack::number(counts.vgprs)},
          {".wavefront_size", msgpack::number(wave)}};
}

void Launch::size_arguments() {
  if (metadata_.empty() || kKernargSize.get(descriptor_) != 0) return;
  std::uint64_t end = 0;
  for (const msgpack::Value& argument : msgpack::Value(metadata_)[".args"].items())
    end = std::max(end, argument[".offset"].number() + argument[".size"].number());
  kKernargSize.set(descriptor_, get(".kernarg_segment_size").value_or(end));
}

void Launch::complete(std::string_view name, Counts stated) {
  constexpr unsigned kLargestGroup = 1024;
  if (metadata_.empty()) metadata_ = msgpack::empty_map();
  auto values = shared_values(descriptor_, stated);
  values.insert(values.end(), {{".kernarg_segment_align", msgpack::number(sizeof(std::uint64_t))},
                               {".max_flat_workgroup_size", msgpack::number(kLargestGroup)},
                               {".name", msgpack::string(name)},
                               {".symbol", msgpack::string(concat(name, kDescriptorSuffix))}});
  msgpack::Cursor(metadata_).for_each_key([&](std::string_view key) {
    std::erase_if(values, [&](const auto& value) { return value.first == key; });
  });
  for (const auto& [key, value] : values) {
    if (key != kDynamicStackKey || kDynamicStack.get(descriptor_) != 0) set(key, value);
  }
}

void Launch::follow_descriptor(Bytes old, Counts stated) {
  if (is_old_header(descriptor_)) return;
  const auto before = shared_values(old, stated);
  const auto after = shared_values(descriptor_, stated);
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (after[i] != before[i]) set(after[i].first, after[i].second);
  }
}

bool Launch::enable_scratch(Bytes old) {
  if (!has_architected_scratch(*target_->processor) || !has_frame(descriptor_) || has_frame(old) ||
      kPrivateSegment.get(descriptor_) != 0)
    return false;
  kPrivateSegment.set(descriptor_, 1);
  return true;
}

std::string Launch::raise(const gcn::RegisterCounts& needs, bool all) {
  const gcn::Processor& processor = *target_->processor;
  const unsigned granule = processor.vgpr_granule(wave_of(descriptor_, processor));
  unsigned vgprs = std::max(needs.vgprs, needs.agprs);
  if (processor.agprs == gcn::Agprs::kUnified && !is_old_header(descriptor_)) {
    // The accumulation registers start where the others end, and move up when those do.
    const unsigned old_start = (kAccumBlocks.get(descriptor_) + 1) * kAccumGranule;
    const unsigned old_end = get(kVgprCount).value_or((kVgprBlocks.get(descriptor_) + 1) * granule);
    const unsigned kept =
        all ? get(kAgprCount).value_or(0) : std::max(old_end, old_start) - old_start;
    const unsigned agprs = std::max(needs.agprs, kept);
    const unsigned start = std::max<unsigned>(old_start, align_up(needs.vgprs, kAccumGranule));
    kAccumBlocks.set(descriptor_, start / kAccumGranule - 1);
    if (start != old_start)
      risen_.push_back(concat("accum_offset from ", old_start, " to ", start));
    vgprs = agprs != 0 ? start + agprs : needs.vgprs;
  }
  const bool flat_scratch = needs.names_flat_scratch || kFlatScratchInit.get(descriptor_) != 0;
  const unsigned sgprs = needs.sgprs + extra_sgprs(*target_, needs.names_vcc, flat_scratch);
  if (vgprs > processor.max_vgprs() || (has_fixed_sgprs(processor) && sgprs > kFixedSgprs))
    fail("it needs ", vgprs, " VGPRs and ", sgprs, " SGPRs, more than ", processor.name, " has");

  raise_count("VGPRs", vgprs, kVgprBlocks, granule, kVgprCount, kOldVgprCount);
  raise_count("SGPRs", sgprs, kSgprBlocks, processor.sgpr_granule(), kSgprCount, kOldSgprCount);
  if (const auto agprs = get(kAgprCount).value_or(0); !metadata_.empty() && needs.agprs > agprs) {
    set(kAgprCount, msgpack::number(needs.agprs));
    risen_.push_back(concat("AGPRs from ", agprs, " to ", needs.agprs));
  }
  return join(std::exchange(risen_, {}), ", ");
}

void Launch::raise_count(std::string_view noun, unsigned needed, BitField blocks, unsigned granule,
                         std::string_view key, BitField old_count) {
  const bool is_old = is_old_header(descriptor_);
  const std::uint64_t allocated = granule == 0 ? needed : (blocks.get(descriptor_) + 1) * granule;
  const std::uint64_t said = is_old ? old_count.get(descriptor_) : get(key).value_or(allocated);
  if (needed <= std::min(said, allocated)) return;
  if (needed > allocated) blocks.set(descriptor_, blocks_for(needed, granule));
  if (needed > said)
    is_old ? old_count.set(descriptor_, needed) : set(key, msgpack::number(needed));
  risen_.push_back(concat(noun, " from ", std::min(said, allocated), " to ", needed));
}

// The keys of one kernel follow its symbol's name, up to the next kernel's.
std::string with_counts(std::string_view text, std::string_view kernel, Bytes header) {
  constexpr std::string_view kSymbol = "SymbolName:";
  std::string result(text);
  std::size_t start = result.find(concat("'", kernel, "@kd'"));
  if (start == std::string::npos) return result;
  for (const auto& [key, count] :
       {std::pair("NumSGPRs:", kOldSgprCount), {"NumVGPRs:", kOldVgprCount}}) {
    const std::size_t at = result.find(key, start);
    const std::size_t digits = result.find_first_of("0123456789", at);
    if (at >= result.find(kSymbol, start) || digits == std::string::npos) continue;
    result.replace(digits, result.find_first_not_of("0123456789", digits) - digits,
                   concat(count.get(header)));
  }
  return result;
}

}  // namespace unkern::amdgpu
