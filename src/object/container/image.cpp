#include <unkern/image.h>

#include <array>

namespace unkern {

std::string_view to_string(ImageKind kind) {
  constexpr std::array kNames = {"cubin",   "ptx",     "lto",   "amdgpu", "catalyst",
                                 "opencl2", "gallium", "other", "damaged"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view to_string(Compression compression) {
  constexpr std::array kNames = {"none", "lz4", "zstd", "zlib", "unknown"};
  return kNames.at(static_cast<std::size_t>(compression));
}

}  // namespace unkern
