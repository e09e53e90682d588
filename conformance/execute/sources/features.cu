// What CUDA C++ offers a kernel besides arithmetic.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <functional>

#include "verdict.h"

namespace cg = cooperative_groups;

constexpr int kBlocks = 4, kBlock = 96, kThreads = kBlocks * kBlock;

#define BOTH __host__ __device__
#define KERNEL(name, value)                              \
  __global__ void name(int* out) {                       \
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \
    out[i] = value;                                      \
  }

BOTH __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

BOTH int by_cases(int i) {
  int x = i;
  for (int round = 0; round < 5; ++round) {
    switch ((i + round) % 11) {
      case 0:
        x += 3;
        break;
      case 1:
        x *= 5;
        break;
      case 2:
        x ^= 77;
        continue;
      case 3:
        x /= 3;
        break;
      case 4:
        x = fibonacci(x & 7);
        break;
      case 5:
        return x - 1;
      case 6:
        x <<= 2;
      case 7:
        x %= 13;
        break;
      case 8:
        x -= i;
        break;
      default:
        x = ~x;
    }
    ++x;
  }
  return x;
}

struct Shape {
  BOTH virtual int area(int side) const { return side * side; }
};
struct Triangle : Shape {
  BOTH int area(int side) const override { return side * side / 2; }
};
BOTH __noinline__ int area_of(const Shape& shape, int side) { return shape.area(side); }
BOTH int by_class(int i) {
  Shape square;
  Triangle triangle;
  return area_of(i % 3 == 0 ? triangle : square, i);
}

BOTH int by_small_floats(int i) {
  const float x = (i - 190) * 0.37F;
  const __half half = __float2half(x) * __float2half(1.3F);
  const __nv_bfloat16 brain = __float2bfloat16_rd(x) + __float2bfloat16(3.1F);
  return __half_as_ushort(half) + 7 * __bfloat16_as_ushort(brain) + 11 * __nv_fp8_e4m3(x).__x +
         __half2int_rz(half) + static_cast<int>(static_cast<float>(__nv_fp8_e5m2(x)));
}

BOTH int by_division(int i) {
  const long long wide = (i - 100) * 0x123456789ab1LL / (i * 7919LL + 3);
  const double root = sqrt(i * 1.7) / (i + 0.3);
  const float single = sqrtf(i * 1e-40F) / (i * 3.0F - 0.7F);
  long long bits;
  int single_bits;
  memcpy(&bits, &root, 8);
  memcpy(&single_bits, &single, 4);
  return static_cast<int>(wide ^ wide >> 32 ^ bits ^ bits >> 32) ^ single_bits;
}

BOTH int by_library(int i) {
  return static_cast<int>(100 * (sin(i * 1e3) + pow(1.01, i) + erf(i * 0.01)) +
                          10 * (logf(i + 2.0F) + cosf(i * 777.0F)));
}

__device__ int on_the_heap(int i) {
  int* own = new int[i % 7 + 1];
  for (int k = 0; k <= i % 7; ++k) static_cast<volatile int*>(own)[k] = i + k;
  const int last = static_cast<volatile int*>(own)[i % 7];
  delete[] own;
  return last;
}

__device__ int lock, total;
__constant__ short table[5] = {3, -1, 4, -1, 5};

__device__ int under_lock() {
  for (bool is_done = false; !is_done;) {
    if (atomicCAS(&lock, 0, 1) != 0) continue;
    *static_cast<volatile int*>(&total) = *static_cast<volatile int*>(&total) + 1;
    __threadfence();
    atomicExch(&lock, 0);
    is_done = true;
  }
  cg::this_grid().sync();
  return *static_cast<volatile int*>(&total);
}

__device__ int in_groups(int i) {
  const int sum = cg::reduce(cg::tiled_partition<8>(cg::this_thread_block()), i, cg::plus<int>());
  if (i % 2 == 0) return sum + __shfl_xor_sync(~0U, 3 * i, 1);
  return sum - __shfl_xor_sync(~0U, 5 * i, 1) + __popc(__match_any_sync(0xaaaaaaaa, i / 8));
}

__device__ int in_shared_atomics(int i) {
  __shared__ float sum;
  __shared__ unsigned long long most;
  if (threadIdx.x == 0) sum = most = 0;
  __syncthreads();
  atomicAdd(&sum, 0.5F);
  atomicMax(&most, static_cast<unsigned long long>(i) << 32);
  const int thirds = __syncthreads_count(i % 3 == 0);
  return static_cast<int>(sum) + (most >> 32) + thirds + __syncthreads_and(i >= 0) +
         2 * __syncthreads_or(i == 5);
}

__device__ int printing(int i) {
  assert(i < kThreads);
  return i == 100 ? printf("%s %5.2f %lld %c%%\n", "printed", 2.5, 1LL << 40, 'x') : 4;
}

KERNEL(recursion, fibonacci(i % 9))
KERNEL(cases, by_cases(i))
KERNEL(classes, by_class(i))
KERNEL(small_floats, by_small_floats(i))
KERNEL(division, by_division(i))
KERNEL(library, by_library(i))
KERNEL(heap, on_the_heap(i))
KERNEL(constants, table[i % 5])
KERNEL(locked, under_lock())
KERNEL(groups, in_groups(i))
KERNEL(shared_atomics, in_shared_atomics(i))
KERNEL(print, printing(i))

int main() {
  const struct {
    const char* name;
    void (*kernel)(int*);
    std::function<int(int)> answer;
  } trials[] = {
      {"recursion", recursion, [](int i) { return fibonacci(i % 9); }},
      {"cases", cases, by_cases},
      {"classes", classes, by_class},
      {"small floats", small_floats, by_small_floats},
      {"division", division, by_division},
      {"library", library, by_library},
      {"heap", heap, [](int i) { return i + i % 7; }},
      {"constants", constants, [](int i) { return i % 5 % 2 == 1 ? -1 : 3 + i % 5 / 2; }},
      {"lock", locked, [](int) { return kThreads; }},
      {"groups", groups,
       [](int i) { return 8 * (i & ~7) + 28 + (i % 2 == 0 ? 5 * (i ^ 1) : 4 - 3 * (i ^ 1)); }},
      {"shared atomics", shared_atomics,
       [](int i) { return 48 + i / kBlock * kBlock + 95 + 32 + 1 + 2 * (i < kBlock); }},
      {"printf", print, [](int) { return 4; }},
  };
  int* out = nullptr;
  void* arguments[] = {&out};
  cudaMallocManaged(&out, kThreads * sizeof(int));
  for (const auto& [name, kernel, answer] : trials) {
    const auto launch =
        kernel == locked ? cudaLaunchCooperativeKernel<void(int*)> : cudaLaunchKernel<void(int*)>;
    bool is_right = launch(kernel, kBlocks, kBlock, arguments, 0, nullptr) == cudaSuccess &&
                    cudaDeviceSynchronize() == cudaSuccess;
    for (int i = 0; i < kThreads; ++i) is_right &= out[i] == answer(i);
    verdict(name, is_right);
  }
  return wrong_answers;
}
