// A program with everything that holds a code address. It needs no GPU: when it starts, it writes
// the fatbins that it registers to the file that FATBINS names.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace cg = cooperative_groups;

__device__ int counter;
__constant__ float weights[4] = {1, 2, 3, 4};

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int triple(int x) { return x * 3 + counter; }
__device__ __noinline__ int flip(int x) { return x ^ 0x150; }
__device__ int (*functions[2])(int) = {triple, flip};

__device__ __noinline__ void choose(int* out, int n) {
  switch (out[threadIdx.x]) {
    case 0:
      out[1] = out[5];
      break;
    case 1:
      out[2] = n * n;
      break;
    case 2:
      out[7] = __popc(n);
      break;
    case 3:
      out[9] = n / 3;
      break;
    case 4:
      out[11] = out[n];
      break;
    case 5:
      atomicAdd(out, n);
      break;
    case 6:
      out[33] = n << 3;
      break;
    case 7:
      out[35] = 7;
      break;
    case 8:
      out[77] = out[3] + n;
      break;
  }
}

// Its arguments are constants that look like the addresses that it returns to.
__device__ __noinline__ int mix(int a, int b, int c, int d) {
  return a * counter + b * counter * counter + (c ^ counter) * d;
}

extern "C" __global__ void recursion(int* out, int n) { out[0] = fibonacci(n); }
extern "C" __global__ void greeting(int n) { printf("%d %f\n", n, weights[n]); }
extern "C" __global__ void jump_table(int* out, int n) { choose(out, n); }

extern "C" __global__ void look_alikes(int* out) {
  out[0] = mix(0x70, 0x80, 0x90, 0xa0);
  out[1] = mix(0x100, 0x110, 0x120, 0x130);
}

extern "C" __global__ void pointers(int* out, int n) {
  out[0] = functions[n & 1](n);
  out[1] = (n > 5 ? triple : flip)(n);
}

extern "C" __global__ void groups(float* out, int n) {
  __shared__ float staged[64];
  staged[threadIdx.x] = out[threadIdx.x];
  __syncthreads();
  float value = staged[n];
  if (value > 1) value = cg::reduce(cg::coalesced_threads(), value, cg::plus<float>());
  cg::this_grid().sync();
  out[0] = cg::tiled_partition<32>(cg::this_thread_block()).shfl(value, 1) / out[n];
}

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fatbin;
};

// The linker puts this in the runtime's way, when given --wrap.
extern "C" void* __real___cudaRegisterFatBinary(const Wrapper*);
extern "C" void* __wrap___cudaRegisterFatBinary(const Wrapper* wrapper) {
  std::uint64_t size = 0;
  std::memcpy(&size, wrapper->fatbin + 8, sizeof size);
  std::FILE* file = std::fopen(std::getenv("FATBINS"), "ab");
  std::fwrite(wrapper->fatbin, 1, 16 + size, file);
  std::fclose(file);
  return __real___cudaRegisterFatBinary(wrapper);
}

int main() { std::puts("ran"); }
