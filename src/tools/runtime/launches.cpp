#include "tools/runtime/functions.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/streams.h"

namespace unkern::runtime {
namespace {

using RuntimeConfig = LaunchConfig<std::size_t>;
using DriverConfig = LaunchConfig<unsigned>;

/// A launch as the program asks for it.
struct Request {
  Dim3 grid;
  Dim3 block;
  std::size_t shared = 0;
  Handle stream = nullptr;
  bool is_cooperative = false;
  std::optional<Extent> cluster;
  std::vector<Handle> events;
};

// The other attributes are about speed, or let work overlap that need not.
template <typename Size>
Request request_of(const LaunchConfig<Size>* pointer) {
  const LaunchConfig<Size>& config = deref(pointer);
  Request request{config.grid, config.block, config.shared, config.stream};
  for (const auto& [id, value] : std::span(config.attributes, config.attribute_count)) {
    if (id == LaunchAttribute::kCooperative) request.is_cooperative = value[0] != 0;
    if (id == LaunchAttribute::kClusterSize) request.cluster = {value[0], value[1], value[2]};
    if (id == LaunchAttribute::kProgrammaticEvent || id == LaunchAttribute::kCompletionEvent)
      request.events.push_back(read_at<Handle>(bytes_of(value), 0, "event"));
  }
  return request;
}

std::string spelled(Extent size) { return concat(size.x, " x ", size.y, " x ", size.z); }

bool is_within(Extent size, Extent limit) {
  return size.count() != 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

bool divides(Extent part, Extent whole) {
  return part.count() != 0 && whole.x % part.x == 0 && whole.y % part.y == 0 &&
         whole.z % part.z == 0;
}

/// Refuses what a driver would, with the status that it would give.
Geometry geometry_of(Function& function, const Request& request) {
  const LoadedKernel& kernel = function.kernel();
  const DeviceLimits& limits = gpu().limits();
  const auto reject = [&](Status status, const auto&... reason) {
    refuse(status, printable(kernel.kernel().demangled()), ": ", reason...);
  };

  const std::uint64_t threads = request.block.count();
  if (!is_within(request.grid, limits.grid))
    reject(Status::kInvalidConfiguration, "no grid can have ", spelled(request.grid), " blocks");
  if (!is_within(request.block, limits.block) || threads > limits.threads_per_block)
    reject(Status::kInvalidConfiguration, "no block can have ", spelled(request.block), " threads");
  if (threads > kernel.most_threads()) {
    reject(Status::kOutOfResources, "a block has ", threads, " threads, and the kernel allows ",
           kernel.most_threads());
  }
  const std::size_t most_shared = attribute_of(function, FunctionAttribute::kMostDynamicShared);
  if (request.shared > most_shared) {
    reject(Status::kInvalidValue, request.shared, " bytes of dynamic shared memory are more than ",
           "its attribute MaxDynamicSharedMemorySize, which is ", most_shared);
  }

  const std::optional<Extent> required = cluster_of(function);
  const std::optional<Extent> cluster = request.cluster ? request.cluster : required;
  if (required && cluster != required)
    reject(Status::kInvalidCluster, "its clusters must have ", spelled(*required), " blocks");
  if (cluster &&
      (!divides(*cluster, request.grid) || cluster->count() > largest_cluster(function))) {
    reject(Status::kInvalidCluster, "a grid of ", spelled(request.grid),
           " blocks cannot have clusters of ", spelled(*cluster));
  }
  if (request.is_cooperative) {
    const unsigned room = resident_blocks(function, threads, request.shared) * limits.processors;
    if (request.grid.count() > room) {
      reject(Status::kCooperativeTooLarge, "the grid has ", request.grid.count(),
             " blocks, and the device holds ", room, " at once");
    }
  }
  return {request.grid, request.block, static_cast<std::uint32_t>(request.shared), cluster,
          request.is_cooperative};
}

/// The buffer that the list `extra` of cuLaunchKernel describes, in pairs of a key and a pointer.
Bytes packed_arguments(void** extra) {
  constexpr Address kBuffer = 1;
  constexpr Address kSize = 2;
  const void* buffer = nullptr;
  const void* size = nullptr;
  for (; extra != nullptr && extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<Address>(extra[0]);
    require(key == kBuffer || key == kSize);
    (key == kBuffer ? buffer : size) = extra[1];
  }
  require(buffer != nullptr);
  return {static_cast<const std::uint8_t*>(buffer), deref(static_cast<const std::size_t*>(size))};
}

Buffer gather_arguments(const Kernel& kernel, void** arguments, void** extra) {
  Buffer bytes;
  for (const Parameter& parameter : kernel.parameters) {
    const Bytes value =
        arguments == nullptr
            ? slice(packed_arguments(extra), parameter.offset, parameter.size, "the arguments")
            : Bytes(&deref(static_cast<const std::uint8_t*>(*arguments++)), parameter.size);
    bytes.resize(std::max(bytes.size(), parameter.offset + value.size()));
    std::ranges::copy(value, bytes.begin() + parameter.offset);
  }
  return bytes;
}

void launch(Handle handle, const Request& request, void** arguments, void** extra = nullptr) {
  gpu().working();
  check_stream(request.stream);
  Function& function = find_function(handle);
  const Geometry geometry = geometry_of(function, request);
  gpu().launch(function.kernel(), geometry,
               gather_arguments(function.kernel().kernel(), arguments, extra));
  std::ranges::for_each(request.events, record_event);
}

unsigned resident_in_device(Function& function, const Request& request) {
  return resident_blocks(function, request.block.count(), request.shared) *
         gpu().limits().processors;
}

int resident_clusters(Handle handle, const Request& request) {
  Function& function = find_function(handle);
  const std::uint64_t size =
      request.cluster.value_or(cluster_of(function).value_or(Extent{})).count();
  require(size != 0 && size <= largest_cluster(function), Status::kInvalidCluster);
  return resident_in_device(function, request) / size;
}

int largest_resident_cluster(Handle handle, const Request& request) {
  Function& function = find_function(handle);
  if (const std::optional<Extent> required = cluster_of(function)) return required->count();
  return std::min(largest_cluster(function), resident_in_device(function, request));
}

/// `kernel<<<...>>>(arguments)` pushes one, evaluates the arguments, and calls a stub that pops it.
std::vector<Request>& pending_requests() {
  thread_local std::vector<Request> requests;
  return requests;
}

}  // namespace

CUDA_CALL(__cudaPushCallConfiguration, (Dim3 grid, Dim3 block, std::size_t shared, Handle stream),
          pending_requests().push_back({grid, block, shared, stream}));
CUDA_CALL(__cudaPopCallConfiguration,
          (Dim3 * grid, Dim3* block, std::size_t* shared, Handle* stream), {
            require(!pending_requests().empty(), Status::kMissingConfiguration);
            const Request& last = pending_requests().back();
            std::tie(*grid, *block, *shared, *stream) =
                std::tie(last.grid, last.block, last.shared, last.stream);
            pending_requests().pop_back();
          });

CUDA_TWINS(cudaLaunchKernel, __cudaLaunchKernel,
           (Handle function, Dim3 grid, Dim3 block, void** arguments, std::size_t shared,
            Handle stream),
           launch(function, {grid, block, shared, stream}, arguments));
CUDA_CALL(cudaLaunchCooperativeKernel,
          (Handle function, Dim3 grid, Dim3 block, void** arguments, std::size_t shared,
           Handle stream),
          launch(function, {grid, block, shared, stream, true}, arguments));
CUDA_CALL(cudaLaunchKernelExC, (const RuntimeConfig* config, Handle function, void** arguments),
          launch(function, request_of(config), arguments));

CUDA_CALL(cuLaunchKernel,
          (Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
           unsigned bz, unsigned shared, Handle stream, void** arguments, void** extra),
          launch(function, {{gx, gy, gz}, {bx, by, bz}, shared, stream}, arguments, extra));
CUDA_CALL(cuLaunchCooperativeKernel,
          (Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
           unsigned bz, unsigned shared, Handle stream, void** arguments),
          launch(function, {{gx, gy, gz}, {bx, by, bz}, shared, stream, true}, arguments));
CUDA_CALL(cuLaunchKernelEx,
          (const DriverConfig* config, Handle function, void** arguments, void** extra),
          launch(function, request_of(config), arguments, extra));

CUDA_CALL(cudaOccupancyMaxActiveClusters,
          (int* count, Handle function, const RuntimeConfig* config),
          deref(count) = resident_clusters(function, request_of(config)));
CUDA_CALL(cuOccupancyMaxActiveClusters, (int* count, Handle function, const DriverConfig* config),
          deref(count) = resident_clusters(function, request_of(config)));
CUDA_CALL(cudaOccupancyMaxPotentialClusterSize,
          (int* size, Handle function, const RuntimeConfig* config),
          deref(size) = largest_resident_cluster(function, request_of(config)));
CUDA_CALL(cuOccupancyMaxPotentialClusterSize,
          (int* size, Handle function, const DriverConfig* config),
          deref(size) = largest_resident_cluster(function, request_of(config)));

}  // namespace unkern::runtime
