// The one device of a process, what its kernels have printed, and whether one has faulted.
#pragma once

#include <unistd.h>

#include "tools/run/journal.h"
#include "tools/run/settings.h"
#include "tools/runtime/calls.h"

namespace unkern::runtime {

class Gpu {
 public:
  /// The architecture is settled by the first call that needs it, so that it can suit the code
  /// that has been shown by then. `fatbins` gives the images of that code.
  std::function<std::vector<std::vector<Image>>()> fatbins;

  /// For questions, which a fault does not stop.
  const Device& device();
  const DeviceLimits& limits() { return device().limits(); }
  bool is_in_use() const { return device_.has_value(); }

  /// For work. Once a kernel has faulted, it refuses with that fault's status.
  const Device& working();
  /// The same, where a program waits for its kernels. What they have printed appears.
  const Device& synchronized();

  /// A fault is printed at once. As on a GPU, it is the calls behind the launch that fail.
  void launch(const LoadedKernel& kernel, const Geometry& geometry,
              std::span<const std::uint8_t> parameters);
  Status fault() const { return fault_; }
  void forget_fault() { fault_ = Status::kSuccess; }

  /// Sees that the run does not end with status 0.
  void record(run::Mishap mishap) const { run::record(settings_.journal, mishap); }

  /// For `--globals`, it then lasts to the end of the process, whatever the program does with it.
  const LoadedModule& keep(const LoadedModule& module) {
    if (settings_.globals) kept_.push_back(module);
    return module;
  }

  /// At the end of the process.
  void finish();

 private:
  std::string choose_arch() const;
  void keep_output(std::string_view text);
  void flush_output();
  void record_new_approximations();

  run::Settings settings_ = run::Settings::from_environment();
  std::optional<Device> device_;
  std::vector<LoadedModule> kept_;
  pid_t owner_ = 0;  // a forked child has a copy of all this, and must not report it again
  Status fault_ = Status::kSuccess;
  std::string output_;
  std::size_t recorded_approximations_ = 0;
};

inline Gpu& gpu() { return the<Gpu>(); }

/// There is only device 0.
inline void check_device(int ordinal) { require(ordinal == 0, Status::kInvalidDevice); }

}  // namespace unkern::runtime
