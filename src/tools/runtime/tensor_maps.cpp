#include <unkern/tensor_map.h>

#include "tools/runtime/calls.h"

namespace unkern::runtime {
namespace {

constexpr unsigned kMostDimensions = 5;
constexpr unsigned kWidestSwizzle = 3;  // CU_TENSOR_MAP_SWIZZLE_128B

template <typename T>
std::vector<T> items(const T* first, unsigned count) {
  require(count == 0 || first != nullptr);
  return {first, first + count};
}

}  // namespace

CUDA_CALL(cuTensorMapEncodeTiled,
          (std::uint8_t * result, unsigned type, unsigned rank, Address address,
           const std::uint64_t* sizes, const std::uint64_t* strides, const std::uint32_t* box,
           const std::uint32_t* steps, unsigned interleave, unsigned swizzle,
           unsigned /*promotion*/, unsigned fills_with_nan),
          {
            require(rank >= 1 && rank <= kMostDimensions && fills_with_nan <= 1);
            if (type > unsigned(TensorMap::Type::kTf32Ftz) || interleave != 0 ||
                swizzle > kWidestSwizzle) {
              refuse(
                  Status::kNotSupported,
                  "packed types, interleaving and swizzling in larger atoms are not implemented");
            }
            const TensorMap map{.type = static_cast<TensorMap::Type>(type),
                                .address = address,
                                .sizes = items(sizes, rank),
                                .strides = items(strides, rank - 1),
                                .box = items(box, rank),
                                .steps = items(steps, rank),
                                .swizzle = swizzle == 0 ? 0 : 16U << swizzle,
                                .fills_with_nan = fills_with_nan != 0};
            std::ranges::copy(map.encode(), &deref(result));
          });

}  // namespace unkern::runtime
