// The portable kernels of kernels.cu, and some for AMD alone. NAME says which one to compile.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define T __builtin_amdgcn_workitem_id_x()
#define SUBJECT(name) __device__ __attribute__((always_inline)) static void name(PARAMETERS)

#define FENCED(scope, barrier)                               \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, scope), barrier, \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, scope))
#define __syncthreads() FENCED("workgroup", __builtin_amdgcn_s_barrier())
#define __syncwarp() FENCED("wavefront", __builtin_amdgcn_wave_barrier())
#define __threadfence() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")
#define RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define atomicMax(place, value) __hip_atomic_fetch_max(place, value, RELAXED)
#ifdef __gfx1100__
#define atomicAdd(place, value) __hip_atomic_fetch_add(place, value, RELAXED)
#define atomicExch(place, value) __hip_atomic_exchange(place, value, RELAXED)
#else  // The emulator's other atomics return nothing.
#define atomicAdd(place, value) (__hip_atomic_fetch_add(place, value, RELAXED), n)
#define atomicExch(place, value) (__hip_atomic_fetch_or(place, value, RELAXED), n)
#endif
#define fabsf __builtin_fabsf
#define fma __builtin_fma
#define fmaf __builtin_fmaf
#define fmax __builtin_fmax
#define fminf __builtin_fminf

#include "kernels.cu"

using Half2 = _Float16 __attribute__((ext_vector_type(2)));
using Short2 = u16 __attribute__((ext_vector_type(2)));

SUBJECT(partial_writes) {
  Short2 pair = {AS(u16, in)[T], AS(u16, other)[2 * T + 1]};
  if (pair.x & 1) pair.y = AS(u8, in)[T + 512];
  AS(Short2, out)[T] = pair * Short2{3, u16(n)};
  pair.x = AS(u16, in)[T + 1024];
  AS(Short2, out)[T + 128] = pair + pair.yx;
  AS(u16, out)[T + 1024] = pair.x * pair.y >> 3;
}

SUBJECT(halves) {
  Half2 a = AS(Half2, in)[T], b = AS(Half2, in)[T + 128];
  AS(Half2, out)[T] = a * b.yx;
  a.y = a.x - b.y;
  b.x = float(b.x) * AS(float, in)[T + 256] + n;
  AS(Half2, out)[T + 128] = a, AS(Half2, out)[T + 256] = b;
}

SUBJECT(lanes) {
  u32 x = in[T];
  const u64 odd = __builtin_amdgcn_ballot_w64(x & 1);
  if (x & 2) x += __builtin_amdgcn_readfirstlane(x) + __builtin_amdgcn_ballot_w64(x & 4);
  x ^= __builtin_amdgcn_ds_bpermute(4 * (T + n), x);
  out[T] = x + __builtin_amdgcn_readlane(x, 5) + __builtin_amdgcn_mbcnt_lo(odd, n);
}

// No lane reads a lower one, which the emulator would have overwritten by then.
SUBJECT(neighbours) {
  u32 x = in[T], y = in[T + 128];
  x += __builtin_amdgcn_update_dpp(0u, x, 0x101, 15, 15, true);
  y = __builtin_amdgcn_update_dpp(y, x, 0x102, 5, 15, false);
  if (x & 1) y *= __builtin_amdgcn_update_dpp(x, y, 0xf9, 15, 15, false);
  out[T] = x, out[T + 128] = y;
}

SUBJECT(assorted) {
  const u32 a = in[T], b = in[T + 128], c = in[T + 256];
  const float x = AS(float, in)[T], y = AS(float, in)[T + 128], z = AS(float, in)[T + 256];
  STORE_EACH(__builtin_amdgcn_perm(a, b, c), __builtin_amdgcn_alignbit(a, b, c),
             (a << (b & 31)) + c, (a + b) << (c & 31), a & b | c, a & b | ~a & c, (a ^ b) + c,
             (a >> 8) * (b >> 8) + c, u32(u64(a) * b >> 32), (a & 255) * (b >> 24),
             (a >> 16) + (b & 65535), a < b ? a : b, a - b - (c < a), x != y,
             BITS(__builtin_amdgcn_cvt_pkrtz(x, y)), BITS(__builtin_amdgcn_fmed3f(x, y, z)),
             BITS(x * 3.5f + y), BITS(__builtin_copysignf(x, z)), BITS(fminf(fminf(x, y), z)),
             BITS(fabsf(x) - y))
}

SUBJECT(scalars) {
  u64 sum = AS(u64, in)[n];
#pragma unroll 1
  for (u32 i = 0; i < n; ++i) sum += sum & 4 ? AS(u64, in)[i] : sum >> 3;
  AS(u64, out)[T] = sum + T;
}

extern "C" __global__ void subject(PARAMETERS) { NAME(out, other, in, n); }
