// What one launch needs of the CPU or of a GPU.
#pragma once

#include <memory>

#include <unkern/launch.h>

#include "driver/launch/parameters.h"
#include "support/bytes.h"

namespace unkern::launching {

/// It has one module loaded, and frees all that it has allocated when it goes.
class Machine {
 public:
  struct Region {
    std::uint64_t address;
    std::size_t size;
  };

  virtual ~Machine() = default;

  /// Lets the kernel reach the bytes, and returns their address. Its changes show after a read().
  virtual std::uint64_t place(std::span<std::uint8_t> bytes) = 0;
  virtual std::optional<Region> variable(const std::string& name) = 0;
  virtual void write(std::uint64_t address, Bytes bytes) = 0;
  virtual void read(std::uint64_t address, std::span<std::uint8_t> bytes) = 0;

  virtual std::array<std::uint8_t, kTensorMapSize> encode(const TensorMap& map) = 0;
  virtual LaunchResult run(const Kernel& kernel, const Geometry& geometry, Bytes parameters) = 0;
};

std::unique_ptr<Machine> open_cpu(const Module& module, const DeviceOptions& options);
std::unique_ptr<Machine> open_gpu(const Module& module, const DeviceOptions& options);

}  // namespace unkern::launching
