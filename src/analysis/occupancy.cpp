#include "analysis/occupancy.h"

namespace unkern::analysis {
namespace {

constexpr unsigned kBlockSize = 256;
constexpr unsigned kQuarters = 4;

unsigned warps_by_registers(const Kernel& kernel, const ir::Capacity& capacity) {
  const unsigned registers = std::max({kernel.registers, kernel.accumulation_registers, 1U});
  return capacity.registers / align_up(registers * capacity.passes, capacity.granule);
}

}  // namespace

std::uint64_t most_threads(const Kernel& kernel, const ir::Capacity& capacity) {
  return std::uint64_t{warps_by_registers(kernel, capacity)} * kQuarters * kernel.wave_size;
}

Occupancy occupancy_of(const Kernel& kernel, const ir::Capacity& capacity) {
  // So many of a block's warps come to each quarter.
  const unsigned of_block = std::max(kBlockSize / std::max(kernel.wave_size, 32U) / kQuarters, 1U);
  std::uint64_t by_registers = warps_by_registers(kernel, capacity);
  if (capacity.counts_whole_blocks) by_registers -= by_registers % of_block;
  const std::uint64_t shared =
      align_up(kernel.shared + capacity.shared_reserved, capacity.shared_granule);
  const std::uint64_t by_shared =
      shared != 0 ? (std::uint64_t{capacity.shared_kib} << 10) / shared * of_block : ~0U;
  const auto warps =
      static_cast<unsigned>(std::min<std::uint64_t>({capacity.warps, by_registers, by_shared}));
  return {warps * capacity.quarters_counted, capacity.warps * capacity.quarters_counted,
          warps == capacity.warps ? ""
          : warps == by_registers ? "registers"
                                  : "shared memory"};
}

}  // namespace unkern::analysis
