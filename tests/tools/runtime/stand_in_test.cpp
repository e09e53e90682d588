// Calls the stand-in as a program does that knows only its names, as with Python's ctypes.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include <unkern/tensor_map.h>

#include "helpers/files.h"
#include "tools/runtime/abi.h"

namespace unkern::runtime {
namespace {

using enum Status;
using std::size_t;
using testing::ElementsAre;

constexpr int kToDevice = 1, kToHost = 2;
constexpr Handle kDefaultStream = nullptr;

void* exported(const char* name) {
  static void* const kLibrary = [] {
    ::setenv("UNKERN_RUN_ARCH", "sm_120a", 1);
    return ::dlopen(STAND_IN, RTLD_NOW);
  }();
  return ::dlsym(kLibrary, name);
}

template <typename Result = Status, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(exported(name))(arguments...);
}

/// Calls a function whose first parameter takes its result.
template <typename T, typename... Arguments>
T get(const char* name, Arguments... arguments) {
  T result{};
  EXPECT_EQ(call(name, &result, arguments...), kSuccess) << name;
  return result;
}

template <typename T>
std::vector<T> fetch(Address address, size_t count) {
  std::vector<T> items(count);
  EXPECT_EQ(call("cuMemcpyDtoH_v2", items.data(), address, count * sizeof(T)), kSuccess);
  return items;
}

class StandIn : public testing::Test {
 protected:
  void TearDown() override { call("cudaDeviceReset"); }

  static Handle load(const char* fixture) {
    return get<Handle>("cuModuleLoadData", test::fixture(fixture).data());
  }
  static Handle kernel(const char* name) {
    return get<Handle>("cuModuleGetFunction", load("kernels.fatbin"), name);
  }

  Status scale(void* data, Dim3 grid, Dim3 block, size_t shared = 0) const {
    float factor = 3;
    void* arguments[] = {static_cast<void*>(&data), &factor};
    return call("cudaLaunchKernel", scale_, grid, block, arguments, shared, kDefaultStream);
  }

  Handle scale_ = kernel("_Z5scalePff");
};

TEST_F(StandIn, CopiesAndFillsRows) {
  Address rows = 0;
  size_t pitch = 0;
  ASSERT_EQ(call("cudaMallocPitch", &rows, &pitch, size_t{3}, size_t{2}), kSuccess);
  call("cudaMemset2D", rows, pitch, int{'.'}, size_t{3}, size_t{2});
  call("cudaMemcpy2D", rows + 1, pitch, "ab-cd", size_t{3}, size_t{2}, size_t{2}, kToDevice);
  EXPECT_THAT(fetch<char>(rows, 3), ElementsAre('.', 'a', 'b'));
  EXPECT_THAT(fetch<char>(rows + pitch, 3), ElementsAre('.', 'c', 'd'));

  call("cuMemsetD16_v2", rows, std::uint16_t{0x4142}, size_t{1});
  EXPECT_THAT(fetch<char>(rows, 3), ElementsAre('B', 'A', 'b'));
  EXPECT_EQ(call("cudaMemset2D", rows, pitch, 0, size_t{3}, size_t{3}), kInvalidValue);
}

TEST_F(StandIn, RefusesWhatLiesOutsideAnAllocation) {
  char bytes[9] = {};
  const auto eight = get<Address>("cudaMalloc", size_t{8});
  EXPECT_EQ(call("cudaMemcpy", bytes, eight, size_t{9}, kToHost), kInvalidValue);
  EXPECT_EQ(call("cudaMemcpy", bytes, bytes, size_t{1}, kToDevice), kInvalidValue);
  EXPECT_EQ(call("cudaFree", eight + 1), kInvalidValue);
  EXPECT_EQ(call("cudaFree", eight), kSuccess);
  EXPECT_EQ(call("cudaFree", eight), kInvalidValue);
  EXPECT_EQ(call("cudaMalloc", bytes, SIZE_MAX), kOutOfMemory);
}

TEST_F(StandIn, KernelsReachManagedPinnedAndRegisteredMemory) {
  float own[1];
  ASSERT_EQ(call("cudaHostRegister", own, sizeof own, 0), kSuccess);
  EXPECT_EQ(call("cudaHostRegister", own, sizeof own, 0), kAlreadyRegistered);
  const std::pair<float*, int> places[] = {
      {get<float*>("cudaMallocManaged", sizeof(float), 1), PointerAttributes::kManaged},
      {get<float*>("cudaMallocHost", sizeof(float)), PointerAttributes::kHost},
      {own, PointerAttributes::kHost}};
  for (const auto& [number, type] : places) {
    *number = 2;
    scale(number, {}, {});
    EXPECT_EQ(*number, 6);
    EXPECT_EQ(get<PointerAttributes>("cudaPointerGetAttributes", number).type, type);
  }
  call("cudaHostUnregister", own);
  EXPECT_EQ(get<PointerAttributes>("cudaPointerGetAttributes", own).type,
            PointerAttributes::kUnregistered);
}

TEST_F(StandIn, APoolCountsWhatIsInUse) {
  const auto pool = get<Handle>("cudaDeviceGetDefaultMemPool", 0);
  const auto used = [&] {
    std::uint64_t bytes = 1;
    call("cudaMemPoolGetAttribute", pool, 7, &bytes);
    return bytes;
  };
  const auto address = get<Address>("cudaMallocAsync", size_t{100}, kDefaultStream);
  EXPECT_EQ(used(), 100U);
  call("cudaFreeAsync", address, kDefaultStream);
  EXPECT_EQ(used(), 0U);
}

TEST_F(StandIn, FindsVariablesByNameAndByTheirTwins) {
  static const Buffer kFatbin = test::fixture("moving.fatbin");
  const FatbinWrapper wrapper{FatbinWrapper::kMagic, 1, kFatbin.data()};
  const auto code = call<Handle>("__cudaRegisterFatBinary", &wrapper);
  float twin[4] = {};
  call("__cudaRegisterVar", code, twin, "", "weights");

  const float nine = 9;
  call("cudaMemcpyToSymbol", twin, &nine, sizeof nine, size_t{4}, kToDevice);
  EXPECT_THAT(fetch<float>(get<Address>("cudaGetSymbolAddress", twin), 4), ElementsAre(1, 9, 3, 4));
  EXPECT_EQ(call("cudaMemcpyToSymbol", twin, &nine, sizeof nine, size_t{13}, kToDevice),
            kInvalidValue);
  call("__cudaUnregisterFatBinary", code);
  Address address = 0;
  EXPECT_EQ(call("cudaGetSymbolAddress", &address, twin), kInvalidSymbol);

  size_t size = 0;
  const Handle module = load("moving.fatbin");
  EXPECT_THAT(fetch<float>(get<Address>("cuModuleGetGlobal_v2", &size, module, "weights"), 4),
              ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(size, 16U);
  EXPECT_EQ(call("cuModuleGetGlobal_v2", &address, &size, module, "absent"), kNotFound);
}

TEST_F(StandIn, RefusesTheLaunchesThatADriverWould) {
  auto* data = get<float*>("cudaMallocManaged", 1024 * sizeof(float), 1);
  EXPECT_EQ(scale(data, {0}, {1}), kInvalidConfiguration);
  EXPECT_EQ(scale(data, {1, 65536}, {1}), kInvalidConfiguration);
  EXPECT_EQ(scale(data, {1}, {1024, 2}), kInvalidConfiguration);
  EXPECT_EQ(scale(data, {1}, {1}, 50'000), kInvalidValue);
  EXPECT_EQ(call("cudaGetLastError"), kInvalidValue);
  EXPECT_EQ(call("cudaGetLastError"), kSuccess);

  EXPECT_EQ(call("cudaFuncSetAttribute", scale_, 8, 1 << 20), kInvalidValue);
  EXPECT_EQ(call("cudaFuncSetAttribute", scale_, 8, 50'000), kSuccess);
  EXPECT_EQ(scale(data, {1}, {1}, 50'000), kSuccess);

  const auto with = [&](LaunchAttribute attribute, unsigned blocks) {
    void* arguments[] = {static_cast<void*>(&data), data};
    const LaunchConfig<size_t> config{{blocks}, {1}, 0, kDefaultStream, &attribute, 1};
    return call("cudaLaunchKernelExC", &config, scale_, arguments);
  };
  EXPECT_EQ(with({LaunchAttribute::kClusterSize, {2, 1, 1}}, 4), kSuccess);
  EXPECT_EQ(with({LaunchAttribute::kClusterSize, {2, 1, 1}}, 3), kInvalidCluster);
  EXPECT_EQ(with({LaunchAttribute::kCooperative, {1}}, 1 << 20), kCooperativeTooLarge);
}

TEST_F(StandIn, TakesArgumentsInOneBuffer) {
  struct {
    float* data = get<float*>("cudaMallocManaged", sizeof(float), 1);
    float factor = 4;
  } packed;
  *packed.data = 2;
  size_t size = 12;
  const std::uintptr_t extra[] = {1, reinterpret_cast<std::uintptr_t>(&packed), 2,
                                  reinterpret_cast<std::uintptr_t>(&size), 0};
  const auto launch = [&] {
    return call("cuLaunchKernel", scale_, 1, 1, 1, 1, 1, 1, 0, kDefaultStream, nullptr, extra);
  };
  EXPECT_EQ(launch(), kSuccess);
  EXPECT_EQ(*packed.data, 8);
  size = 8;
  EXPECT_EQ(launch(), kInvalidValue);
}

TEST_F(StandIn, AFaultFailsAllLaterWorkUntilAReset) {
  EXPECT_EQ(scale(nullptr, {}, {}), kSuccess);
  EXPECT_EQ(call("cudaDeviceSynchronize"), kIllegalAddress);
  EXPECT_EQ(call("cudaGetLastError"), kIllegalAddress);
  EXPECT_EQ(call("cudaGetLastError"), kIllegalAddress);
  EXPECT_STREQ(call<const char*>("cudaGetErrorName", kIllegalAddress), "cudaErrorIllegalAddress");
  call("cudaDeviceReset");
  EXPECT_EQ(call("cudaDeviceSynchronize"), kSuccess);
}

TEST_F(StandIn, DescribesAKernel) {
  const Handle caller = kernel("caller");
  const auto attributes = get<FunctionAttributes>("cudaFuncGetAttributes", caller);
  EXPECT_EQ(attributes.static_shared, 256U);
  EXPECT_EQ(attributes.local, 32U);
  EXPECT_THAT(std::vector(attributes.others, attributes.others + 4),
              ElementsAre(1024, 14, 120, 120));
  EXPECT_EQ(get<int>("cuOccupancyMaxActiveBlocksPerMultiprocessor", caller, 512, size_t{0}), 3);
  EXPECT_EQ(get<int>("cuOccupancyMaxActiveBlocksPerMultiprocessor", caller, 512, size_t{40'000}),
            2);
}

TEST_F(StandIn, StreamsAndEventsExistUntilTheyAreDestroyed) {
  const auto stream = get<Handle>("cudaStreamCreate");
  const auto event = get<Handle>("cudaEventCreate");
  float time = 0;
  EXPECT_EQ(call("cudaEventElapsedTime", &time, event, event), kInvalidHandle);
  const auto later = get<Handle>("cudaEventCreate");
  call("cudaEventRecord", event, stream);
  call(
      "cudaLaunchHostFunc_ptsz", stream, +[](void*) { ::usleep(2000); }, nullptr);
  call("cudaEventRecord", later, stream);
  EXPECT_GE(get<float>("cudaEventElapsedTime", event, later), 2);
  EXPECT_EQ(call("cudaStreamDestroy", stream), kSuccess);
  EXPECT_EQ(call("cudaStreamSynchronize", stream), kInvalidHandle);
}

TEST_F(StandIn, FindsTheEntryPointOfARelease) {
  const auto find = [](const char* name, int release) {
    void* function = nullptr;
    call("cuGetProcAddress_v2", name, &function, release, std::uint64_t{0}, nullptr);
    return function;
  };
  EXPECT_EQ(find("cuMemAlloc", 12000), exported("cuMemAlloc_v2"));
  EXPECT_EQ(find("cuCtxCreate", 11000), exported("cuCtxCreate_v2"));
  EXPECT_EQ(find("cuCtxCreate", 13000), exported("cuCtxCreate_v4"));
  EXPECT_EQ(find("cuInit", 12000), exported("cuInit"));
  EXPECT_EQ(find("cuAbsent", 12000), nullptr);
  EXPECT_EQ(find("malloc", 12000), nullptr);
}

TEST_F(StandIn, EncodesTensorMaps) {
  const TensorMap map{.type = TensorMap::Type::kF16,
                      .address = get<Address>("cudaMalloc", size_t{4096}),
                      .sizes = {64, 16},
                      .strides = {256},
                      .box = {32, 8},
                      .steps = {1, 1},
                      .swizzle = 64};
  using Encoded = std::array<std::uint8_t, 128>;
  EXPECT_EQ(get<Encoded>("cuTensorMapEncodeTiled", 6, 2, map.address, map.sizes.data(),
                         map.strides.data(), map.box.data(), map.steps.data(), 0, 2, 0, 0),
            map.encode());
}

TEST_F(StandIn, RefusesWhatIsNoMachineCode) {
  Handle module = nullptr;
  EXPECT_EQ(call("cuModuleLoad", &module, test::fixture_path("gpu.ptx").c_str()), kNotSupported);
  EXPECT_EQ(call("cuModuleLoadData", &module, "no image"), kInvalidImage);
  EXPECT_EQ(call("cuModuleLoad", &module, "/no/such/file"), kFileNotFound);
  EXPECT_EQ(call("cuModuleLoadData", &module, test::fixture("small.sm_90a.cubin").data()),
            kNoImage);
}

}  // namespace
}  // namespace unkern::runtime
