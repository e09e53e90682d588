// Copying and filling memory. Each is done row by row, and a plain one has one row.
#include "support/bytes.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/memory.h"
#include "tools/runtime/modules.h"
#include "tools/runtime/streams.h"

namespace unkern::runtime {
namespace {

/// cudaMemcpyKind
enum Direction : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kByAddress };

/// The stream of a call that returns at once. Without one, the call waits for the device.
using Async = std::optional<Handle>;

void take_turn(Async stream) {
  if (stream) {
    check_stream(*stream);
  } else {
    gpu().synchronized();
  }
}

/// Rows of bytes, wherever they are.
struct Rows {
  Address address;
  std::size_t pitch = 0;
};

/// Where the host finds the first row, having seen that all are in one allocation.
std::uint8_t* reach(Rows rows, std::size_t width, std::size_t height, bool must_be_on_device) {
  require(height == 1 || rows.pitch >= width, Status::kInvalidPitch);
  const std::optional<Allocation> allocation = gpu().working().find(rows.address);
  if (!allocation) {
    if (must_be_on_device)
      refuse(Status::kInvalidValue, Hex{rows.address}, " is not device memory");
    require(rows.address != 0);
    return host_pointer(rows.address);
  }
  const std::span rest = allocation->bytes.subspan(rows.address - allocation->address);
  const bool all_fit =
      width <= rest.size() && (height == 1 || height - 1 <= (rest.size() - width) / rows.pitch);
  if (!all_fit) {
    refuse(Status::kInvalidValue, height == 1 ? "" : counted(height, "row") + " of ",
           counted(width, "byte"), " at ", Hex{rows.address}, " do not fit in the allocation of ",
           counted(allocation->bytes.size(), "byte"), " at ", Hex{allocation->address});
  }
  return rest.data();
}

void note_written(Rows rows, std::size_t width, std::size_t height) {
  const Device& device = gpu().working();
  if (!device.find(rows.address)) return;
  for (std::size_t y = 0; y < height; ++y)
    device.mark_written(rows.address + y * rows.pitch, width);
}

void copy_rows(Rows to, Rows from, std::size_t width, std::size_t height, int direction,
               Async stream = {}) {
  take_turn(stream);
  require(direction >= kHostToHost && direction <= kByAddress, Status::kInvalidDirection);
  if (width == 0 || height == 0) return;
  std::uint8_t* target =
      reach(to, width, height, direction == kHostToDevice || direction == kDeviceToDevice);
  const std::uint8_t* source =
      reach(from, width, height, direction == kDeviceToHost || direction == kDeviceToDevice);
  for (std::size_t y = 0; y < height; ++y)
    std::memmove(target + y * to.pitch, source + y * from.pitch, width);
  note_written(to, width, height);
}

void copy(Address to, Address from, std::size_t size, int direction, Async stream = {}) {
  copy_rows({to}, {from}, size, 1, direction, stream);
}

template <typename Element>
void fill_rows(Rows to, Element value, std::size_t count, std::size_t height, Async stream = {}) {
  take_turn(stream);
  if (count == 0 || height == 0) return;
  require((to.address | to.pitch) % sizeof value == 0 && count <= SIZE_MAX / sizeof value);
  std::uint8_t* target = reach(to, count * sizeof value, height, true);
  for (std::size_t y = 0; y < height; ++y)
    std::fill_n(reinterpret_cast<Element*>(target + y * to.pitch), count, value);
  note_written(to, count * sizeof value, height);
}

Address in_variable(Handle twin, std::size_t offset, std::size_t size) {
  const Allocation variable = find_variable(twin);
  if (!fits(variable.bytes, offset, size)) {
    refuse(Status::kInvalidValue, counted(size, "byte"), " at offset ", offset,
           " do not fit in a variable of ", counted(variable.bytes.size(), "byte"));
  }
  return variable.address + offset;
}

Rows slice_of(const PitchedPointer& memory, Size3 start, std::size_t z) {
  return {memory.address + ((start.z + z) * memory.height + start.y) * memory.pitch + start.x,
          memory.pitch};
}

[[noreturn]] void refuse_arrays() { refuse(Status::kNotSupported, "arrays are not implemented"); }

void copy_3d(const Copy3D& all, Async stream = {}) {
  if (all.from.array != nullptr || all.to.array != nullptr) refuse_arrays();
  for (std::size_t z = 0; z < all.size.z; ++z) {
    copy_rows(slice_of(all.to.memory, all.to.start, z),
              slice_of(all.from.memory, all.from.start, z), all.size.x, all.size.y, all.direction,
              stream);
  }
}

void fill_3d(const PitchedPointer& to, std::uint8_t value, Size3 size, Async stream = {}) {
  for (std::size_t z = 0; z < size.z; ++z)
    fill_rows(slice_of(to, {}, z), value, size.x, size.y, stream);
}

void copy_2d(const Copy2D& all, Async stream = {}) {
  using Side = Copy2D::Side;
  const auto rows_of = [](const Side& side) {
    if (side.type == Side::kArray) refuse_arrays();
    const Address start = side.type == Side::kHost ? side.on_host : side.on_device;
    return Rows{start + side.y * side.pitch + side.x, side.pitch};
  };
  const int direction = (all.to.type == Side::kDevice ? kHostToDevice : kHostToHost) |
                        (all.from.type == Side::kDevice ? kDeviceToHost : kHostToHost);
  copy_rows(rows_of(all.to), rows_of(all.from), all.width, all.height, direction, stream);
}

}  // namespace

using std::size_t;

CUDA_CALL(cudaMemcpy, (Address to, Address from, size_t size, int direction),
          copy(to, from, size, direction));
CUDA_CALL(cudaMemcpyAsync, (Address to, Address from, size_t size, int direction, Handle stream),
          copy(to, from, size, direction, stream));
CUDA_CALL(cudaMemcpyPeer, (Address to, int, Address from, int, size_t size),
          copy(to, from, size, kDeviceToDevice));
CUDA_CALL(cudaMemcpyPeerAsync, (Address to, int, Address from, int, size_t size, Handle stream),
          copy(to, from, size, kDeviceToDevice, stream));

CUDA_CALL(cudaMemcpy2D,
          (Address to, size_t to_pitch, Address from, size_t from_pitch, size_t width,
           size_t height, int direction),
          copy_rows({to, to_pitch}, {from, from_pitch}, width, height, direction));
CUDA_CALL(cudaMemcpy2DAsync,
          (Address to, size_t to_pitch, Address from, size_t from_pitch, size_t width,
           size_t height, int direction, Handle stream),
          copy_rows({to, to_pitch}, {from, from_pitch}, width, height, direction, stream));
CUDA_CALL(cudaMemcpy3D, (const Copy3D* all), copy_3d(deref(all)));
CUDA_CALL(cudaMemcpy3DAsync, (const Copy3D* all, Handle stream), copy_3d(deref(all), stream));

CUDA_CALL(cudaMemcpyToSymbol,
          (Handle twin, Address from, size_t size, size_t offset, int direction),
          copy(in_variable(twin, offset, size), from, size, direction));
CUDA_CALL(cudaMemcpyToSymbolAsync,
          (Handle twin, Address from, size_t size, size_t offset, int direction, Handle stream),
          copy(in_variable(twin, offset, size), from, size, direction, stream));
CUDA_CALL(cudaMemcpyFromSymbol,
          (Address to, Handle twin, size_t size, size_t offset, int direction),
          copy(to, in_variable(twin, offset, size), size, direction));
CUDA_CALL(cudaMemcpyFromSymbolAsync,
          (Address to, Handle twin, size_t size, size_t offset, int direction, Handle stream),
          copy(to, in_variable(twin, offset, size), size, direction, stream));

CUDA_CALL(cudaMemset, (Address to, int value, size_t size),
          fill_rows<std::uint8_t>({to}, value, size, 1));
CUDA_CALL(cudaMemsetAsync, (Address to, int value, size_t size, Handle stream),
          fill_rows<std::uint8_t>({to}, value, size, 1, stream));
CUDA_CALL(cudaMemset2D, (Address to, size_t pitch, int value, size_t width, size_t height),
          fill_rows<std::uint8_t>({to, pitch}, value, width, height));
CUDA_CALL(cudaMemset2DAsync,
          (Address to, size_t pitch, int value, size_t width, size_t height, Handle stream),
          fill_rows<std::uint8_t>({to, pitch}, value, width, height, stream));
CUDA_CALL(cudaMemset3D, (PitchedPointer to, int value, Size3 size), fill_3d(to, value, size));
CUDA_CALL(cudaMemset3DAsync, (PitchedPointer to, int value, Size3 size, Handle stream),
          fill_3d(to, value, size, stream));

// The driver has a function for each direction, and for each size of element.
#define DRIVER_COPY(name, async_name, direction)                                             \
  CUDA_CALL(name, (Address to, Address from, size_t size), copy(to, from, size, direction)); \
  CUDA_CALL(async_name, (Address to, Address from, size_t size, Handle stream),              \
            copy(to, from, size, direction, stream))

DRIVER_COPY(cuMemcpy, cuMemcpyAsync, kByAddress);
DRIVER_COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, kHostToDevice);
DRIVER_COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, kDeviceToHost);
DRIVER_COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, kDeviceToDevice);
CUDA_TWINS(cuMemcpy2D_v2, cuMemcpy2DUnaligned_v2, (const Copy2D* all), copy_2d(deref(all)));
CUDA_CALL(cuMemcpy2DAsync_v2, (const Copy2D* all, Handle stream), copy_2d(deref(all), stream));

#define DRIVER_FILL(bits)                                                                       \
  CUDA_CALL(cuMemsetD##bits##_v2, (Address to, std::uint##bits##_t value, size_t count),        \
            fill_rows({to}, value, count, 1));                                                  \
  CUDA_CALL(cuMemsetD##bits##Async,                                                             \
            (Address to, std::uint##bits##_t value, size_t count, Handle stream),               \
            fill_rows({to}, value, count, 1, stream));                                          \
  CUDA_CALL(cuMemsetD2D##bits##_v2,                                                             \
            (Address to, size_t pitch, std::uint##bits##_t value, size_t count, size_t height), \
            fill_rows({to, pitch}, value, count, height));                                      \
  CUDA_CALL(cuMemsetD2D##bits##Async,                                                           \
            (Address to, size_t pitch, std::uint##bits##_t value, size_t count, size_t height,  \
             Handle stream),                                                                    \
            fill_rows({to, pitch}, value, count, height, stream))

DRIVER_FILL(8);
DRIVER_FILL(16);
DRIVER_FILL(32);

}  // namespace unkern::runtime
