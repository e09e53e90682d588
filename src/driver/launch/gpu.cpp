// A launch on a real GPU.
//
// A kernel's fault ruins its context. So launches share a context of their own, which is made
// afresh after a fault, and the primary one, where the caller may keep its tensors, is left alone.

#include <chrono>
#include <mutex>
#include <thread>

#include "driver/launch/libcuda.h"
#include "driver/launch/machine.h"
#include "support/fail.h"

namespace unkern::launching {
namespace {

using cuda::Handle;

int first_device() {
  int device = 0;
  cuda::call("cuInit", 0U);
  cuda::call("cuDeviceGet", &device, 0);
  return device;
}

std::string name_of(int device) {
  std::array<char, 256> name{};
  cuda::call("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
  return name.data();
}

/// A turn with the context, and what was made in it during that turn.
class Context {
 public:
  Context() {
    if (handle_ == nullptr) {
      cuda::call("cuCtxCreate_v2", &handle_, 0U, first_device());
    } else {
      cuda::call("cuCtxPushCurrent_v2", handle_);
    }
  }
  Context(const Context&) = delete;

  // No call stops a kernel, and freeing would wait for it. An interrupted one keeps its context.
  ~Context() try {
    Handle popped = nullptr;
    if (is_busy) {
      cuda::try_call("cuCtxPopCurrent_v2", &popped);
      handle_ = nullptr;
    } else if (cuda::try_call("cuCtxSynchronize") != cuda::Result::kSuccess) {
      cuda::try_call("cuCtxDestroy_v2", std::exchange(handle_, nullptr));
    } else {
      for (const auto& release : releases_) release();
      cuda::try_call("cuCtxPopCurrent_v2", &popped);
    }
  } catch (const Error&) {
    return;  // the driver lacks a function
  }

  /// Returns what `create` puts in its first argument, which `destroy` takes at the turn's end.
  template <typename Object, typename... Arguments>
  Object make(const char* create, const char* destroy, Arguments... arguments) {
    Object object{};
    cuda::call(create, &object, arguments...);
    releases_.emplace_back([=] { cuda::try_call(destroy, object); });
    return object;
  }

  bool is_busy = false;

 private:
  static inline std::mutex mutex_;
  static inline Handle handle_ = nullptr;

  const std::scoped_lock<std::mutex> lock_{mutex_};
  std::vector<std::function<void()>> releases_;
};

std::vector<cuda::LaunchAttribute> attributes_of(const Geometry& geometry) {
  using Id = cuda::LaunchAttribute::Id;
  std::vector<cuda::LaunchAttribute> attributes;
  if (geometry.is_cooperative) attributes.push_back({Id::kCooperative, {1}});
  if (const auto& cluster = geometry.cluster)
    attributes.push_back({Id::kCluster, {cluster->x, cluster->y, cluster->z}});
  return attributes;
}

class Gpu : public Machine {
 public:
  Gpu(const Module& module, const DeviceOptions& options) : poll_(options.poll) {
    module_ = within(
        [&] { return concat("code for ", module.arch(), " on a GPU of ", gpu_architecture()); },
        [&] {
          return context_.make<Handle>("cuModuleLoadData", "cuModuleUnload", module.bytes().data());
        });
  }

  std::uint64_t place(std::span<std::uint8_t> bytes) override {
    const auto address = context_.make<std::uint64_t>("cuMemAlloc_v2", "cuMemFree_v2",
                                                      std::max<std::size_t>(bytes.size(), 1));
    if (!bytes.empty()) write(address, bytes);
    return address;
  }

  std::optional<Region> variable(const std::string& name) override {
    constexpr const char* kFunction = "cuModuleGetGlobal_v2";
    Region region{};
    const auto result =
        cuda::try_call(kFunction, &region.address, &region.size, module_, name.c_str());
    if (result == cuda::Result::kNotFound) return std::nullopt;
    cuda::check(result, kFunction);
    return region;
  }

  void write(std::uint64_t address, Bytes bytes) override {
    cuda::call("cuMemcpyHtoD_v2", address, bytes.data(), bytes.size());
  }

  void read(std::uint64_t address, std::span<std::uint8_t> bytes) override {
    cuda::call("cuMemcpyDtoH_v2", bytes.data(), address, bytes.size());
  }

  std::array<std::uint8_t, kTensorMapSize> encode(const TensorMap& map) override {
    // Encoding it for the CPU checks that its lists are as long as the driver will take them to be.
    alignas(kTensorMapSize) auto encoded = map.encode();
    constexpr int kNotInterleaved = 0;
    constexpr int kNoPromotion = 0;
    const std::uint64_t no_strides = 0;
    cuda::call("cuTensorMapEncodeTiled", encoded.data(), static_cast<int>(map.type),
               static_cast<std::uint32_t>(map.sizes.size()), map.address, map.sizes.data(),
               map.strides.empty() ? &no_strides : map.strides.data(), map.box.data(),
               map.steps.data(), kNotInterleaved,
               static_cast<int>(std::bit_width(map.swizzle / 32)), kNoPromotion,
               static_cast<int>(map.fills_with_nan));
    return encoded;
  }

  LaunchResult run(const Kernel& kernel, const Geometry& geometry, Bytes parameters) override {
    Handle function = prepare(kernel, geometry);
    const std::vector<cuda::LaunchAttribute> attributes = attributes_of(geometry);
    const cuda::LaunchConfig config{
        geometry.grid, geometry.block,    geometry.shared,
        nullptr,       attributes.data(), static_cast<std::uint32_t>(attributes.size())};
    std::vector<const void*> pointers;
    for (const Parameter& parameter : kernel.parameters)
      pointers.push_back(parameters.data() + parameter.offset);

    Handle start = make_event();
    Handle end = make_event();
    cuda::call("cuEventRecord", start, config.stream);
    cuda::call("cuLaunchKernelEx", &config, function, pointers.data(), Handle{});
    cuda::call("cuEventRecord", end, config.stream);
    wait_for(end);
    float milliseconds = 0;
    cuda::call("cuEventElapsedTime", &milliseconds, start, end);
    return {.gpu = name_of(first_device()), .seconds = milliseconds / 1e3};
  }

 private:
  Handle prepare(const Kernel& kernel, const Geometry& geometry) const {
    using Attribute = cuda::FunctionAttribute;
    constexpr std::uint64_t kPortableCluster = 8;
    Handle function = nullptr;
    cuda::call("cuModuleGetFunction", &function, module_, std::string(kernel.name).c_str());
    if (geometry.shared != 0) {
      cuda::call("cuFuncSetAttribute", function, Attribute::kMostDynamicShared,
                 static_cast<int>(geometry.shared));
    }
    if (geometry.cluster && geometry.cluster->count() > kPortableCluster)
      cuda::call("cuFuncSetAttribute", function, Attribute::kAllowsLargeClusters, 1);
    return function;
  }

  Handle make_event() { return context_.make<Handle>("cuEventCreate", "cuEventDestroy_v2", 0U); }

  void wait_for(Handle event) {
    context_.is_busy = true;
    while (cuda::try_call("cuEventQuery", event) == cuda::Result::kNotReady) {
      if (poll_) poll_();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    context_.is_busy = false;
    cuda::call("cuCtxSynchronize");
  }

  Context context_;
  Handle module_ = nullptr;
  std::function<void()> poll_;
};

}  // namespace

std::unique_ptr<Machine> open_gpu(const Module& module, const DeviceOptions& options) {
  return std::make_unique<Gpu>(module, options);
}

}  // namespace unkern::launching

std::string unkern::gpu_architecture() {
  namespace cuda = launching::cuda;
  const int device = launching::first_device();
  int major = 0;
  int minor = 0;
  cuda::call("cuDeviceGetAttribute", &major, cuda::DeviceAttribute::kMajor, device);
  cuda::call("cuDeviceGetAttribute", &minor, cuda::DeviceAttribute::kMinor, device);
  return concat("sm_", major, minor);
}
