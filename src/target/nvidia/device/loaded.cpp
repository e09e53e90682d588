#include <cstring>

#include "analysis/occupancy.h"
#include "support/fail.h"
#include "target/nvidia/capacity.h"
#include "target/nvidia/cubin/resources.h"
#include "target/nvidia/cubin/variables.h"
#include "target/nvidia/device/impl.h"

namespace unkern {
namespace {

constexpr std::uint8_t kBlocksPerCluster = 0x3d;

std::optional<Extent> declared_extent(const LoadedKernel::Impl& own, std::uint8_t id) {
  std::optional<Extent> found;
  own.module->linked->cubin.for_each_attribute_of(
      own.kernel.number - 1, [&](const nvidia::Attribute& attribute) {
        if (attribute.id != id) return;
        const auto [x, y, z] = attribute.as<std::array<std::uint32_t, 3>>();
        found = {x, y, z};
      });
  return found;
}

std::uint64_t threads_by_registers(const LoadedKernel::Impl& own) {
  return analysis::most_threads(own.kernel,
                                nvidia::capacity_of(own.module->linked->module.arch(), own.kernel));
}

}  // namespace

const Module& LoadedModule::module() const { return impl_->linked->module; }

LoadedKernel LoadedModule::kernel(const Kernel& kernel) const {
  const std::span<const Kernel> all = module().kernels();
  if (kernel.number - 1 >= all.size() || all[kernel.number - 1].name != kernel.name)
    fail(quote_name(kernel.name), " is not of this module");
  if (!kernel.is_entry)
    fail(quote_name(kernel.name), " is a device function, and cannot be launched");
  return LoadedKernel(
      std::make_shared<LoadedKernel::Impl>(LoadedKernel::Impl{impl_, all[kernel.number - 1]}));
}

std::optional<Allocation> LoadedModule::variable(std::string_view name) const {
  const auto region = impl_->linked->variable(name);
  return region ? std::optional(Allocation{region->address, {region->bytes, region->size}})
                : std::nullopt;
}

std::vector<std::string> LoadedModule::globals() const {
  return nvidia::globals_of(impl_->linked->cubin);
}

const execute::Program& LoadedKernel::Impl::program() const {
  Device::Impl& device = *module->device;
  const execute::LinkedModule& linked = *module->linked;
  return module->programs
      .try_emplace(kernel.number, linked, kernel, device.targets.of(linked.module),
                   device.options.profile)
      .first->second;
}

const Kernel& LoadedKernel::kernel() const { return impl_->kernel; }

std::optional<Extent> LoadedKernel::required_block() const {
  return declared_extent(*impl_, nvidia::kRequiredThreads);
}

std::optional<Extent> LoadedKernel::required_cluster() const {
  return declared_extent(*impl_, kBlocksPerCluster);
}

unsigned LoadedKernel::most_threads() const {
  const std::uint64_t declared =
      nvidia::declared_threads(impl_->module->linked->cubin, kernel().number - 1);
  const std::uint64_t most = impl_->module->device->limits.threads_per_block;
  return std::min({most, declared != 0 ? declared : most, threads_by_registers(*impl_)});
}

// From sm_90, a kernel that has any counts the driver's part in.
std::uint32_t LoadedKernel::static_shared() const {
  const DeviceLimits& limits = impl_->module->device->limits;
  const std::uint64_t counted_in = limits.major >= 9 ? limits.shared_reserved : 0;
  return std::min<std::uint64_t>(kernel().shared - std::min(kernel().shared, counted_in),
                                 UINT32_MAX);
}

unsigned LoadedKernel::resident_blocks(unsigned threads, std::uint32_t dynamic_shared) const {
  const DeviceLimits& limits = impl_->module->device->limits;
  if (threads == 0 || threads > most_threads()) return 0;
  const std::uint64_t granule =
      nvidia::capacity_of(impl_->module->linked->module.arch(), kernel()).shared_granule;
  const std::uint64_t shared =
      align_up(std::uint64_t{static_shared()} + dynamic_shared + limits.shared_reserved, granule);
  const std::uint64_t by_threads =
      std::min<std::uint64_t>(limits.threads_per_processor, threads_by_registers(*impl_)) /
      align_up(threads, execute::kLanes);
  return std::min<std::uint64_t>(
      {limits.blocks_per_processor, by_threads,
       limits.shared_per_processor / std::max<std::uint64_t>(shared, 1)});
}

std::vector<std::string> LoadedKernel::not_implemented() const {
  Device::Impl& device = *impl_->module->device;
  const execute::LinkedModule& linked = *impl_->module->linked;
  const std::scoped_lock lock(device.mutex);
  return execute::Program(linked, kernel(), device.targets.of(linked.module), false)
      .not_implemented;
}

}  // namespace unkern
