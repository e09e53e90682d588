#include "target/amdgpu/code_object/descriptor.h"

#include <bit>

namespace unkern::amdgpu {
namespace {

// The eight bytes that hold a field, which are the last eight if it lies among those.
std::size_t window_of(Bytes bytes, const BitField& field) {
  return std::min<std::size_t>(field.first / 8, bytes.size() - sizeof(std::uint64_t));
}

}  // namespace

std::uint64_t BitField::get(Bytes bytes) const {
  const std::size_t at = window_of(bytes, *this);
  return read_at<std::uint64_t>(bytes, at, "descriptor") >> (first - 8 * at) & most();
}

void BitField::set(Buffer& bytes, std::uint64_t value) const {
  const std::size_t at = window_of(bytes, *this);
  const std::uint64_t flips = ((get(bytes) ^ value) & most()) << (first - 8 * at);
  write_at(bytes, at, read_at<std::uint64_t>(bytes, at, "descriptor") ^ flips, "descriptor");
}

gcn::Wave wave_of(Bytes descriptor, const gcn::Processor& processor) {
  const gcn::Wave wave = kWave32.get(descriptor) != 0 ? gcn::Wave::k32 : gcn::Wave::k64;
  return processor.has(wave) ? wave : processor.default_wave();
}

bool has_second_entry(Bytes descriptor, const gcn::Processor& processor) {
  return processor.version() < 1250 && descriptor.size() == kDescriptorSize &&
         kPreloadLength.get(descriptor) != 0;
}

unsigned sgprs_at_launch(Bytes descriptor, const gcn::Processor& processor) {
  constexpr BitField kWorkgroupSgprs{kRsrc2 + 7, 4};  // its three ids, and its information
  return user_sgpr_bits(processor).get(descriptor) +
         std::popcount(kWorkgroupSgprs.get(descriptor)) + kPrivateSegment.get(descriptor);
}

unsigned extra_sgprs(const TargetId& target, bool vcc, bool flat_scratch) {
  const gcn::Processor& processor = *target.processor;
  if (processor.major < 10) {
    if (flat_scratch || has_architected_scratch(processor)) return processor.major < 8 ? 4 : 6;
    if (target.may_replay()) return 4;
  }
  return vcc ? 2 : 0;
}

}  // namespace unkern::amdgpu
