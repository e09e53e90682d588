#include <chrono>

#include "driver/launch/machine.h"

namespace unkern::launching {
namespace {

class Cpu : public Machine {
 public:
  Cpu(const Module& module, const DeviceOptions& options)
      : device_(module.arch(), options), module_(device_.load(module)) {}

  std::uint64_t place(std::span<std::uint8_t> bytes) override {
    const std::uint64_t address = device_.map(bytes).address;
    device_.mark_written(address, bytes.size());
    return address;
  }

  std::optional<Region> variable(const std::string& name) override {
    const std::optional<Allocation> found = module_.variable(name);
    if (!found) return std::nullopt;
    return Region{found->address, found->bytes.size()};
  }

  void write(std::uint64_t address, Bytes bytes) override {
    std::ranges::copy(bytes, host_address(address));
    device_.mark_written(address, bytes.size());
  }

  void read(std::uint64_t address, std::span<std::uint8_t> bytes) override {
    const std::uint8_t* source = host_address(address);
    if (source != bytes.data()) std::copy_n(source, bytes.size(), bytes.data());
  }

  std::array<std::uint8_t, kTensorMapSize> encode(const TensorMap& map) override {
    return map.encode();
  }

  LaunchResult run(const Kernel& kernel, const Geometry& geometry, Bytes parameters) override {
    const LoadedKernel loaded = module_.kernel(kernel);
    const auto start = std::chrono::steady_clock::now();
    device_.launch(loaded, geometry, parameters);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    return {.usage = device_.usage(), .seconds = taken.count()};
  }

 private:
  std::uint8_t* host_address(std::uint64_t address) const {
    const Allocation allocation = device_.find(address).value();
    return allocation.bytes.data() + (address - allocation.address);
  }

  Device device_;
  LoadedModule module_;
};

}  // namespace

std::unique_ptr<Machine> open_cpu(const Module& module, const DeviceOptions& options) {
  return std::make_unique<Cpu>(module, options);
}

}  // namespace unkern::launching
