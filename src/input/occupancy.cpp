#include "input/occupancy.h"

#include <algorithm>

#include "support/bytes.h"
#include "target/amdgpu/gcn/processor.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::input {
namespace {

constexpr unsigned kBlockSize = 256;
constexpr unsigned kQuarters = 4;

/// Of a quarter of an SM, or of one of a compute unit's four SIMDs.
struct Capacity {
  unsigned from;  // the architecture's number, or the processor's version
  unsigned warps;
  unsigned registers;  // for each lane
  unsigned granule;
  unsigned shared_kib;  // of the whole
};

// From the CUDA programming guide's table of compute capabilities.
constexpr Capacity kNvidia[] = {
    {120, 12, 512, 8, 100}, {110, 12, 512, 8, 228}, {90, 16, 512, 8, 228},  {88, 12, 512, 8, 100},
    {87, 12, 512, 8, 164},  {86, 12, 512, 8, 100},  {80, 16, 512, 8, 164},  {75, 8, 512, 8, 64},
    {70, 16, 512, 8, 96},   {62, 16, 512, 8, 64},   {61, 16, 512, 8, 96},   {53, 16, 512, 8, 64},
    {52, 16, 512, 8, 96},   {50, 16, 512, 8, 64},   {37, 16, 1024, 8, 112}, {30, 16, 512, 8, 48},
    {0, 12, 256, 2, 48}};
// From gfx10 on, for waves of 32 and a workgroup processor.
constexpr Capacity kAmd[] = {
    {1250, 16, 1024, 16, 320}, {1200, 16, 1536, 24, 128}, {1152, 16, 1024, 16, 128},
    {1151, 16, 1536, 24, 128}, {1102, 16, 1024, 16, 128}, {1100, 16, 1536, 24, 128},
    {1030, 16, 1024, 16, 128}, {1000, 20, 1024, 8, 128},  {950, 8, 512, 8, 160},
    {940, 8, 512, 8, 64},      {912, 10, 256, 4, 64},     {910, 8, 512, 8, 64},
    {0, 10, 256, 4, 64}};

const Capacity& capacity_of(std::string_view arch) {
  const gcn::Processor* processor = gcn::find_processor(arch);
  const unsigned number = processor != nullptr ? processor->version() : sass::sm_number(arch);
  const auto all = processor != nullptr ? std::span<const Capacity>(kAmd) : kNvidia;
  return *std::ranges::find_if(all, [&](const Capacity& one) { return one.from <= number; });
}

}  // namespace

unsigned warps_by_registers(std::string_view arch, unsigned registers, unsigned wave_size) {
  const gcn::Processor* processor = gcn::find_processor(arch);
  const unsigned halves = processor != nullptr && processor->major >= 10 && wave_size == 64 ? 2 : 1;
  const Capacity& own = capacity_of(arch);
  return own.registers / align_up(std::max(registers, 1U) * halves, own.granule);
}

Occupancy occupancy_of(const Kernel& kernel, std::string_view arch) {
  const Capacity& own = capacity_of(arch);
  const std::uint64_t by_registers = warps_by_registers(
      arch, std::max(kernel.registers, kernel.accumulation_registers), kernel.wave_size);
  const std::uint64_t blocks =
      kernel.shared != 0 ? (std::uint64_t{own.shared_kib} << 10) / kernel.shared : ~0U;
  const std::uint64_t by_shared =
      blocks * (kBlockSize / std::max(kernel.wave_size, 32U)) / kQuarters;
  const auto warps =
      static_cast<unsigned>(std::min<std::uint64_t>({own.warps, by_registers, by_shared}));
  const unsigned scale = gcn::find_processor(arch) != nullptr ? 1 : kQuarters;
  return {warps * scale, own.warps * scale,
          warps == own.warps      ? ""
          : warps == by_registers ? "registers"
                                  : "shared memory"};
}

}  // namespace unkern::input
