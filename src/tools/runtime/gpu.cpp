#include "tools/runtime/gpu.h"

#include <atomic>
#include <csignal>
#include <cstdio>

#include "tools/run/images.h"

namespace unkern::runtime {
namespace {

constexpr const char* kArchWithoutCode = "sm_90a";
constexpr std::size_t kMostPendingOutput = 1 << 20;

Status status_of(KernelFault::Kind kind) {
  switch (kind) {
    case KernelFault::Kind::kOutOfBounds:
      return Status::kIllegalAddress;
    case KernelFault::Kind::kMisaligned:
      return Status::kMisaligned;
    case KernelFault::Kind::kDeadlock:
      return Status::kTimeout;
    case KernelFault::Kind::kAssertion:
      return Status::kAssertion;
    case KernelFault::Kind::kIllegal:
    case KernelFault::Kind::kNotImplemented:
      return Status::kIllegalInstruction;
    default:
      return Status::kLaunchFailed;
  }
}

/// A program that handles interrupts, as Python does, acts on one only when the launch returns.
/// So while this lives, an interrupt ends the kernel, and the program gets it afterwards.
class InterruptWatch {
 public:
  struct Interrupted {};

  InterruptWatch() {
    sigaction(SIGINT, nullptr, &programs_);
    if (!is_handled()) return;
    struct sigaction ours {};
    ours.sa_handler = [](int) { has_come = true; };
    ours.sa_flags = SA_RESTART;
    sigaction(SIGINT, &ours, nullptr);
  }
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch() {
    if (is_handled()) sigaction(SIGINT, &programs_, nullptr);
    if (has_come.exchange(false)) ::kill(::getpid(), SIGINT);
  }

  static void poll() {
    if (has_come) throw Interrupted{};
  }

 private:
  bool is_handled() const {
    return programs_.sa_handler != SIG_DFL && programs_.sa_handler != SIG_IGN;
  }

  static inline std::atomic<bool> has_come;
  struct sigaction programs_ {};
};

[[gnu::destructor]] void finish_gpu() {
  // A thread that is still in a kernel must not keep the process from ending.
  const std::unique_lock lock(call_mutex(), std::try_to_lock);
  if (lock) gpu().finish();
}

}  // namespace

std::string Gpu::choose_arch() const {
  std::string arch = settings_.arch;
  if (arch.empty() && fatbins) arch = run::choose_arch(fatbins());
  if (arch.empty()) arch = settings_.likely_arch;
  return arch.empty() ? kArchWithoutCode : arch;
}

const Device& Gpu::device() {
  if (!device_) {
    device_.emplace(choose_arch(),
                    DeviceOptions{.threads = settings_.threads,
                                  .races = settings_.races,
                                  .profile = settings_.profile,
                                  .output = [this](std::string_view text) { keep_output(text); },
                                  .poll = InterruptWatch::poll,
                                  .allow_unwritten = settings_.allow_unwritten});
    owner_ = ::getpid();
  }
  return *device_;
}

const Device& Gpu::working() {
  require(fault_ == Status::kSuccess, fault_);
  return device();
}

const Device& Gpu::synchronized() {
  flush_output();
  return working();
}

void Gpu::launch(const LoadedKernel& kernel, const Geometry& geometry,
                 std::span<const std::uint8_t> parameters) {
  const auto stop = [&](Status status, std::string_view message) {
    fault_ = status;
    record(run::Mishap::kFault);
    flush_output();
    complain(message);
  };
  const InterruptWatch watch;
  try {
    working().launch(kernel, geometry, parameters);
  } catch (const KernelFault& fault) {
    stop(status_of(fault.kind), fault.what());
  } catch (const InterruptWatch::Interrupted&) {
    stop(Status::kLaunchFailed, concat(printable(kernel.kernel().demangled()), ": interrupted"));
  }
  record_new_approximations();
}

void Gpu::keep_output(std::string_view text) {
  output_ += text;
  if (output_.size() >= kMostPendingOutput) flush_output();
}

void Gpu::flush_output() {
  if (output_.empty()) return;
  std::fwrite(output_.data(), 1, output_.size(), stdout);
  std::fflush(stdout);
  output_.clear();
}

// At once, since a process may end without running its destructors.
void Gpu::record_new_approximations() {
  const std::vector<std::string> names = device_->usage().approximations;
  if (std::exchange(recorded_approximations_, names.size()) != names.size())
    run::record(settings_.journal, Usage{.approximations = names});
}

void Gpu::finish() {
  if (owner_ != ::getpid()) return;
  flush_output();
  run::record(settings_.journal, device_->usage());
  for (const LoadedModule& module : kept_) run::record_globals(settings_.journal, module);
}

}  // namespace unkern::runtime
