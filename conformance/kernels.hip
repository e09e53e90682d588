// Kernels that lead the compiler to many kinds of instruction, address and descriptor. They need no
// ROCm headers, and are never run.
#include "../tests/fixtures/src/kernels.hip"

#define KERNEL          \
  template <typename T> \
  __global__ void
#define LANE __builtin_amdgcn_workitem_id_x()

using Half2 = _Float16 __attribute__((ext_vector_type(2)));
using Float4 = float __attribute__((ext_vector_type(4)));
using Short2 = short __attribute__((ext_vector_type(2)));

KERNEL arithmetic(T* out, const T* a, const T* b, int count) {
  for (int i = LANE + 256 * __builtin_amdgcn_workgroup_id_y(); i < count; i += 4096) {
    const T x = a[i], y = b[i + __builtin_amdgcn_workitem_id_z()];
    out[i] = x * y + x / (y - T(3)) - (x < y ? x : y) * T(100);
  }
}

KERNEL atomics(T* global, const T* in) {
  __shared__ T local[256];
  __hip_atomic_fetch_add(&local[LANE & 31], in[LANE], __ATOMIC_RELAXED,
                         __HIP_MEMORY_SCOPE_WORKGROUP);
  __builtin_amdgcn_s_barrier();
  global[1] =
      __hip_atomic_fetch_max(global, local[LANE], __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
  __hip_atomic_fetch_add(global + 2, local[0], __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT);
}

// An array with a variable index goes to scratch.
KERNEL sorting(T* data, int count) {
  T own[200];
  for (int i = 0; i < count; ++i) {
    int j = i;
    for (; j > 0 && own[j - 1] > data[i * 64 + LANE]; --j) own[j] = own[j - 1];
    own[j] = data[i * 64 + LANE];
  }
  data[LANE] = own[count / 2];
}

template <int kSize>
__global__ __attribute__((amdgpu_flat_work_group_size(1, 64))) void pressure(float* data,
                                                                             int rounds) {
  float own[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) own[i] = data[i * 64 + LANE];
  while (rounds-- > 0) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) own[i] = own[i] * own[(i + 7) % kSize] + data[i];
  }
#pragma unroll
  for (int i = 0; i < kSize; ++i) data[i * 64 + LANE] = own[i];
}

__global__ void lanes(int* data, float* real) {
  int x = data[LANE];
#if !defined(__GFX6__) && !defined(__GFX7__)
  x += __builtin_amdgcn_update_dpp(0, x, 0x111, 0xf, 0xf, false);
  x += __builtin_amdgcn_ds_bpermute(LANE * 4 ^ 8, x);
#endif
  x += __builtin_amdgcn_ds_swizzle(x, 0x041f);
  x += __builtin_amdgcn_readlane(x, 5) + __builtin_popcount(x) + __builtin_clz(x | 1);
  data[LANE] = x + __builtin_bitreverse32(x) + __builtin_readcyclecounter();
  const float y = real[LANE];
  real[LANE] =
      __builtin_amdgcn_sinf(y) + __builtin_sqrtf(y) + __builtin_floorf(y) + __builtin_exp2f(y);
}

__device__ NOINLINE int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void recursion(int* data) { data[LANE] = fibonacci(data[LANE]); }

// More than a branch can span.
__global__ void far_branches(int* data, int count) {
  for (int i = 0; i < count; ++i) {
#define TEN(X) X X X X X X X X X X
    if (data[i] != 0)
      asm volatile(TEN(TEN(TEN("v_nop_e64\n v_nop_e64\n" TEN("v_nop_e64\n v_nop_e64\n")))));
  }
}

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
__global__ void matrix(Float4* out, const float* in, int count) {
  Float4 sum = out[LANE];
  for (int i = 0; i < count; ++i)
    sum = __builtin_amdgcn_mfma_f32_4x4x1f32(in[i], in[LANE], sum, 0, 0, 0);
  out[LANE] = sum;
}
#endif

#define ARITHMETIC(T) template __global__ void arithmetic(T*, const T*, const T*, int);
#define ALL(T)                                    \
  ARITHMETIC(T)                                   \
  template __global__ void atomics(T*, const T*); \
  template __global__ void sorting(T*, int);

ARITHMETIC(char)
ARITHMETIC(unsigned short) ARITHMETIC(_Float16) ARITHMETIC(Half2) ARITHMETIC(Short2)
    ARITHMETIC(Float4) ALL(int) ALL(unsigned long) ALL(float) template __global__
    void pressure<24>(float*, int);
template __global__ void pressure<120>(float*, int);
template __global__ void pressure<300>(float*, int);

#if defined(__GFX7__)  // clang 22 crashes on these atomics
ARITHMETIC(double)
#else
ALL(double)
#endif
