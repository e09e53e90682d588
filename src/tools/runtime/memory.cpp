#include "tools/runtime/memory.h"

#include <sys/mman.h>

#include "support/bytes.h"
#include "tools/runtime/contexts.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/streams.h"

namespace unkern::runtime {
namespace {

constexpr std::size_t kPitchAlignment = 512;

/// It keeps nothing for later: what it has reserved is what is in use.
struct Pool {
  enum Attribute : int { kThreshold = 4, kReserved, kMostReserved, kUsed, kMostUsed };
  int policies[3] = {1, 1, 1};  // the attributes from 1 to 3
  std::uint64_t threshold = 0;
  std::uint64_t used = 0;
  std::uint64_t most_used = 0;
};

struct Block {
  enum Kind { kDevice, kManaged, kPinned, kRegistered, kManagedVariable };
  Kind kind;
  std::size_t size;
  unsigned flags = 0;
  Handle pool = nullptr;
};

struct Memory {
  std::map<Address, Block> blocks;
  std::size_t on_device = 0;
  Handles<Pool> pools;
  Handle default_pool = pools.add();
  Handle current_pool = default_pool;
};

Memory& memory() { return the<Memory>(); }

Address allocate(std::size_t size, Handle pool = nullptr) {
  const Device& device = gpu().working();
  if (size == 0) return 0;
  require(size <= total_memory() - memory().on_device, Status::kOutOfMemory);
  const Address address = device.allocate(size).address;
  memory().blocks[address] = {Block::kDevice, size, 0, pool};
  memory().on_device += size;
  return address;
}

Address allocate_from(Handle handle, std::size_t size, Handle stream) {
  check_stream(stream);
  Pool& pool = memory().pools[handle];
  const Address address = allocate(size, handle);
  pool.used += size;
  pool.most_used = std::max(pool.most_used, pool.used);
  return address;
}

Address allocate_rows(std::size_t& pitch, std::size_t width, std::size_t rows) {
  require(width <= total_memory() / std::max<std::size_t>(rows, 1), Status::kOutOfMemory);
  pitch = align_up(width, kPitchAlignment);
  return allocate(pitch * rows);
}

Address share_block(Address address, const Block& block) {
  gpu().working().share({host_pointer(address), block.size});
  memory().blocks[address] = block;
  return address;
}

Address allocate_on_host(const Block& block) {
  gpu().working();
  if (block.size == 0) return 0;
  require(block.size <= total_memory(), Status::kOutOfMemory);
  void* bytes =
      ::mmap(nullptr, block.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(bytes != MAP_FAILED, Status::kOutOfMemory);
  return share_block(reinterpret_cast<Address>(bytes), block);
}

void register_block(Address address, std::size_t size, unsigned flags) {
  require(address != 0 && size != 0);
  const auto next = memory().blocks.lower_bound(address);
  const bool overlaps = gpu().working().find(address) ||
                        (next != memory().blocks.end() && next->first - address < size);
  require(!overlaps, Status::kAlreadyRegistered);
  share_block(address, {Block::kRegistered, size, flags});
}

void release(Address address) {
  const Block block = memory().blocks.extract(address).mapped();
  gpu().device().release(address);
  if (block.kind == Block::kDevice) memory().on_device -= block.size;
  if (block.kind == Block::kManaged || block.kind == Block::kPinned)
    ::munmap(host_pointer(address), block.size);
  if (memory().pools.has(block.pool)) memory().pools[block.pool].used -= block.size;
}

bool starts_block(Address address, Block::Kind kind) {
  const auto block = memory().blocks.find(address);
  return block != memory().blocks.end() && block->second.kind == kind;
}

void free_block(Address address, std::initializer_list<Block::Kind> kinds) {
  gpu().working();
  if (address == 0) return;
  if (std::ranges::none_of(kinds, [&](Block::Kind kind) { return starts_block(address, kind); }))
    refuse(Status::kInvalidValue, "no allocation of that kind starts at ", Hex{address});
  release(address);
}

/// What is known of the memory at an address.
struct Place : PointerAttributes {
  Address start = 0;
  std::size_t size = 0;
  unsigned flags = 0;
};

Place place_of(Address address) {
  const std::optional<Allocation> allocation = gpu().device().find(address);
  if (!allocation) return {{Place::kUnregistered, -2, 0, address}};
  const auto found = memory().blocks.find(allocation->address);
  const Block block = found == memory().blocks.end() ? Block{Block::kDevice} : found->second;
  Place place{{Place::kManaged, 0, address, address},
              allocation->address,
              allocation->bytes.size(),
              block.flags};
  if (block.kind == Block::kPinned || block.kind == Block::kRegistered) place.type = Place::kHost;
  if (block.kind == Block::kDevice)
    std::tie(place.type, place.on_host) = std::pair(Place::kDevice, 0);
  return place;
}

Place known_place(Address address) {
  const Place place = place_of(address);
  require(place.type != Place::kUnregistered);
  return place;
}

Place place_on_host(Address address) {
  const Place place = known_place(address);
  require(place.type != Place::kDevice);
  return place;
}

/// By the numbers of CUpointer_attribute.
void get_pointer_attribute(void* result, int attribute, const Place& place) {
  const auto give = [&]<typename T>(T value) { deref(static_cast<T*>(result)) = value; };
  const bool is_known = place.type != Place::kUnregistered;
  switch (attribute) {
    case 1:
      return give(is_known ? primary_context() : nullptr);
    case 2:
      return give(int{place.type == Place::kManaged ? Place::kDevice : place.type});
    case 3:
      return give(place.on_device);
    case 4:
      return give(place.on_host);
    case 8:
      return give(place.type == Place::kManaged ? 1 : 0);
    case 9:
      return give(place.device);
    case 11:
      return give(place.start);
    case 12:
      return give(place.size);
    default:
      refuse(Status::kNotSupported, "attribute ", attribute, " is not implemented");
  }
}

void get_pool_attribute(const Pool& pool, int attribute, void* result) {
  require(attribute >= 1 && attribute <= Pool::kMostUsed);
  if (attribute < Pool::kThreshold) {
    deref(static_cast<int*>(result)) = pool.policies[attribute - 1];
  } else {
    const std::uint64_t sizes[] = {pool.threshold, pool.used, pool.most_used, pool.used,
                                   pool.most_used};
    deref(static_cast<std::uint64_t*>(result)) = sizes[attribute - Pool::kThreshold];
  }
}

void set_pool_attribute(Pool& pool, int attribute, const void* value) {
  if (attribute >= 1 && attribute < Pool::kThreshold) {
    pool.policies[attribute - 1] = deref(static_cast<const int*>(value));
  } else if (attribute == Pool::kThreshold) {
    pool.threshold = deref(static_cast<const std::uint64_t*>(value));
  } else {
    require(attribute == Pool::kMostReserved || attribute == Pool::kMostUsed);
    pool.most_used = pool.used;
  }
}

}  // namespace

std::size_t total_memory() { return ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE); }

void free_all_memory() {
  for (const auto& [address, block] : std::map(memory().blocks)) {
    if (block.kind != Block::kManagedVariable) release(address);
  }
}

Address add_managed_variable(const Allocation& variable) {
  const auto address = reinterpret_cast<Address>(variable.bytes.data());
  if (address == variable.address) return address;
  return share_block(address, {Block::kManagedVariable, variable.bytes.size()});
}

std::optional<Allocation> find_managed_variable(Address address) {
  if (!starts_block(address, Block::kManagedVariable)) return {};
  return gpu().device().find(address);
}

void forget_managed_variable(Address address) {
  if (starts_block(address, Block::kManagedVariable)) release(address);
}

CUDA_CALL(cudaMalloc, (Address * address, std::size_t size), deref(address) = allocate(size));
CUDA_CALL(cuMemAlloc_v2, (Address * address, std::size_t size), {
  require(size != 0);
  deref(address) = allocate(size);
});
CUDA_TWINS(cudaMallocPitch, cuMemAllocPitch_v2,
           (Address * address, std::size_t* pitch, std::size_t width, std::size_t height),
           deref(address) = allocate_rows(deref(pitch), width, height));
CUDA_CALL(cudaMalloc3D, (PitchedPointer * result, Size3 size), {
  require(size.y <= total_memory() / std::max<std::size_t>(size.z, 1), Status::kOutOfMemory);
  deref(result) = {.width = size.x, .height = size.y};
  result->address = allocate_rows(result->pitch, size.x, size.y * size.z);
});
CUDA_TWINS(cudaMallocManaged, cuMemAllocManaged, (Address * address, std::size_t size),
           deref(address) = allocate_on_host({Block::kManaged, size}));
CUDA_TWINS(cudaFree, cuMemFree_v2, (Address address), {
  gpu().synchronized();
  free_block(address, {Block::kDevice, Block::kManaged});
});
CUDA_TWINS(cudaMemGetInfo, cuMemGetInfo_v2, (std::size_t * free, std::size_t* total), {
  store_if_wanted(free, total_memory() - memory().on_device);
  store_if_wanted(total, total_memory());
});

// Pinned memory.
CUDA_TWINS(cudaMallocHost, cuMemAllocHost_v2, (Address * address, std::size_t size),
           deref(address) = allocate_on_host({Block::kPinned, size}));
CUDA_TWINS(cudaHostAlloc, cuMemHostAlloc, (Address * address, std::size_t size, unsigned flags),
           deref(address) = allocate_on_host({Block::kPinned, size, flags}));
CUDA_TWINS(cudaFreeHost, cuMemFreeHost, (Address address), free_block(address, {Block::kPinned}));
CUDA_TWINS(cudaHostRegister, cuMemHostRegister_v2,
           (Address address, std::size_t size, unsigned flags),
           register_block(address, size, flags));
CUDA_TWINS(cudaHostUnregister, cuMemHostUnregister, (Address address), {
  require(starts_block(address, Block::kRegistered), Status::kNotRegistered);
  release(address);
});
CUDA_TWINS(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2, (Address * result, Address host),
           deref(result) = place_on_host(host).on_device);
CUDA_TWINS(cudaHostGetFlags, cuMemHostGetFlags, (unsigned* flags, Address host),
           deref(flags) = place_on_host(host).flags);

// Advice about where managed memory should lie. There is only one place.
CUDA_TWINS(cudaMemPrefetchAsync, cuMemPrefetchAsync, (Address address), place_on_host(address));
CUDA_TWINS(cudaMemPrefetchAsync_v2, cuMemPrefetchAsync_v2, (Address address),
           place_on_host(address));
CUDA_TWINS(cudaMemAdvise, cuMemAdvise, (Address address), place_on_host(address));
CUDA_TWINS(cudaMemAdvise_v2, cuMemAdvise_v2, (Address address), place_on_host(address));
CUDA_TWINS(cudaStreamAttachMemAsync, cuStreamAttachMemAsync, (Handle stream, Address address), {
  check_stream(stream);
  place_on_host(address);
});

// Pools.
CUDA_TWINS(cudaMallocAsync, cuMemAllocAsync, (Address * address, std::size_t size, Handle stream),
           deref(address) = allocate_from(memory().current_pool, size, stream));
CUDA_TWINS(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync,
           (Address * address, std::size_t size, Handle pool, Handle stream),
           deref(address) = allocate_from(pool, size, stream));
CUDA_TWINS(cudaFreeAsync, cuMemFreeAsync, (Address address, Handle stream), {
  check_stream(stream);
  free_block(address, {Block::kDevice});
});
CUDA_TWINS(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, (Handle * pool, int device), {
  check_device(device);
  deref(pool) = memory().default_pool;
});
CUDA_TWINS(cudaDeviceGetMemPool, cuDeviceGetMemPool, (Handle * pool, int device), {
  check_device(device);
  deref(pool) = memory().current_pool;
});
CUDA_TWINS(cudaDeviceSetMemPool, cuDeviceSetMemPool, (int device, Handle pool), {
  check_device(device);
  memory().current_pool = &memory().pools[pool];
});
CUDA_TWINS(cudaMemPoolCreate, cuMemPoolCreate, (Handle * pool), deref(pool) = memory().pools.add());
CUDA_TWINS(cudaMemPoolDestroy, cuMemPoolDestroy, (Handle pool), {
  require(pool != memory().default_pool);
  memory().pools.remove(pool);
  if (memory().current_pool == pool) memory().current_pool = memory().default_pool;
});
CUDA_TWINS(cudaMemPoolTrimTo, cuMemPoolTrimTo, (Handle pool), memory().pools[pool]);
CUDA_TWINS(cudaMemPoolGetAttribute, cuMemPoolGetAttribute,
           (Handle pool, int attribute, void* result),
           get_pool_attribute(memory().pools[pool], attribute, result));
CUDA_TWINS(cudaMemPoolSetAttribute, cuMemPoolSetAttribute,
           (Handle pool, int attribute, const void* value),
           set_pool_attribute(memory().pools[pool], attribute, value));

// Questions about a pointer.
CUDA_CALL(cudaPointerGetAttributes, (PointerAttributes * attributes, Address address),
          deref(attributes) = place_of(address));
CUDA_CALL(cuPointerGetAttribute, (void* result, int attribute, Address address),
          get_pointer_attribute(result, attribute, known_place(address)));
CUDA_CALL(cuPointerGetAttributes,
          (unsigned count, const int* attributes, void** results, Address address), {
            for (unsigned i = 0; i < count; ++i)
              get_pointer_attribute(deref(results + i), deref(attributes + i), place_of(address));
          });
CUDA_CALL(cuMemGetAddressRange_v2, (Address * start, std::size_t* size, Address address), {
  const Place place = place_of(address);
  require(place.type != Place::kUnregistered, Status::kNotFound);
  store_if_wanted(start, place.start);
  store_if_wanted(size, place.size);
});

}  // namespace unkern::runtime
