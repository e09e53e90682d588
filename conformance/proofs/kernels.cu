// Kernels to mutate. Each runs as one block of 128 threads, on arrays of 4,096 words, and its
// result depends on no order of threads. `out` and `other` may be one array. `n` is below 8.
// kernels.hip compiles the first part for AMD.
#ifndef __HIP__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#define T threadIdx.x
#define SUBJECT(name) extern "C" __global__ void name(PARAMETERS)
#endif

#define PARAMETERS u32 *out, u32 *other, const u32 *in, u32 n
#define AS(type, array) ((type*)(array))

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

// Each value gets a row of `out`.
#define STORE_EACH(...)                                                       \
  {                                                                           \
    const u32 values[] = {__VA_ARGS__};                                       \
    for (u32 i = 0; i < sizeof values / 4; ++i) out[T + 128 * i] = values[i]; \
  }
#define BITS(value) __builtin_bit_cast(u32, value)

SUBJECT(loops) {
  u32 a = in[T], b = 1, c = n;
#pragma unroll 1
  for (u32 i = 0; i < n; ++i) {
#pragma unroll 2
    for (u32 j = 0; j <= i; ++j) {
      const u32 old = a;
      a = b, b = c ^ in[T + 128 * j], c = old * 3 + i;
    }
    other[T + 128 * i] += a;
  }
  out[T] = a, out[T + 128] = b, out[T + 256] = c;
}

SUBJECT(divergence) {
  u32 x = in[T], sum = 0;
  if (x % 16 == 5) return;
#pragma unroll 1
  for (u32 i = 0; i < (in[T + 128] & 7); ++i) {
    if (x >> i & 1) {
      sum += other[T + 128 * i];
      if (sum % 8 == n) break;
    } else if (x & 256) {
      out[T + 128 * i] = sum;
      continue;
    }
    x = x * 5 + sum;
  }
  if (x & 2) other[T] = x;
  out[T + 1024] = sum;
}

SUBJECT(aliasing) {
  const u32 a = other[T];
  out[T] = a + 1;
  const u32 b = other[T];
  out[T + 128] = b * 3;
  other[T + 128] = a;
  out[T + (in[T] & 1) * 128] += b;
  out[T + 256] = other[T + 128] - out[T];
  other[T + 256] ^= n;
}

SUBJECT(overlapping) {
  u8* bytes = AS(u8, other + 4 * T);
  u32* words = out + 4 * T;
  const u32 x = in[T];
  words[0] = x, words[3] = ~x;
  bytes[1] = n;
  AS(u8, words)[x & 15] = 7;
  const u32 y = words[0] + bytes[14];
  AS(u8, words)[6] = y;
  asm volatile("" ::: "memory");
  const u64 wide = AS(u64, words)[0];
  AS(u16, words)[1] = x >> 7;
  asm volatile("" ::: "memory");
  AS(u64, out)[512 + T] = wide + words[0] + AS(signed char, words)[3];
}

SUBJECT(reduction) {
  __shared__ u32 sums[128];
  sums[T] = in[T];
  __syncthreads();
#pragma unroll 1
  for (u32 step = 64; step > n; step /= 2) {
    const u32 sum = sums[T] * 3 + sums[T ^ step];
    __syncthreads();
    if (T < step) sums[T] = sum;
    __syncthreads();
  }
  out[T] = sums[T & 7];
}

SUBJECT(exchange) {
  __shared__ u32 first[128], second[256];
  first[T] = in[T], second[2 * T] = in[T + 128], second[2 * T + 1] = n;
  __syncthreads();
  const u32 x = first[127 - T] - second[(T * 7 + n) & 255];
  other[T] = x;
  __syncthreads();
  first[T] = x + other[T ^ 65];
  second[2 * T + (x & 1)] = x;
  const u32 y = second[2 * T];
  __syncthreads();
  out[T + 128] = first[(T + 33) & 127] ^ y;
}

SUBJECT(one_warp) {
  __shared__ u32 slots[128];
  u32 x = in[T];
  for (u32 step = 1; step < 8; step *= 2) {
    if (x & 64) x += other[T];
    slots[T] = x;
    __syncwarp();
    x = x * 3 + slots[T ^ step];
    __syncwarp();
  }
  out[T] = x;
}

SUBJECT(atomics) {
  __shared__ u32 bins[128];
  bins[T] = n;
  __syncthreads();
  atomicAdd(&bins[in[T] & 127], T);
  atomicMax(&out[1024 + (in[T] & 7)], in[T + 128]);
  out[T] = 5;
  const u32 old = atomicAdd(&other[T], in[T]);
  __threadfence();
  out[T + 128] = atomicExch(&out[T], old) + other[T];
  __syncthreads();
  out[T + 256] = bins[T];
}

SUBJECT(local_array) {
  u32 array[72];
#pragma unroll 1
  for (u32 i = 0; i < 72; ++i) array[i] = i * n;
  const u32 x = in[T];
  array[0] = x, array[1] = ~x;
  array[x & 3] += 9;
  AS(u8, array)[x >> 4 & 7] = n;
  array[2] = array[1] + 1;
  out[T] = array[x >> 8 & 3] + array[0] * array[x >> 10 & 63];
}

SUBJECT(carries) {
  const u64 a = AS(u64, in)[T], b = AS(u64, in)[T + 128];
  const unsigned __int128 sum = ((unsigned __int128)a << 64 | b) + (unsigned __int128)a * b;
  AS(u64, out)[T] = u64(sum >> 64) - b + (a < b);
  AS(u64, out)[T + 128] = u64(sum) + ((long long)a >> (b & 63)) + (u64(n) << 31);
}

SUBJECT(floats) {
  const float a = AS(float, in)[T], b = AS(float, in)[T + 128], c = AS(float, in)[T + 256];
  float* results = AS(float, out) + T;
  results[0] = a + b, results[128] = a * c, results[256] = fmaf(b, -c, a);
  results[384] = fminf(a, b), results[512] = a < c ? b : fabsf(c) - 2.5f;
  results[640] = int(b) + n;
}

SUBJECT(doubles) {
  const double a = AS(double, in)[T], b = AS(double, in)[T + 128], c = AS(double, in)[T + 256];
  double* results = AS(double, out) + T;
  results[0] = a + b, results[128] = a * c, results[256] = fma(b, c, a);
  results[384] = fmax(a, b), results[512] = a >= c ? b : float(c);
}

SUBJECT(division) {
  out[T] = in[T] / (in[T + 128] | 1) + int(in[T]) % int(n + 2);
  AS(float, out)[T + 128] = AS(float, in)[T] / AS(float, in)[T + 256];
}

SUBJECT(cases) {
  u32 x = in[T + 128];
#pragma unroll 1
  for (u32 i = 0; i < 3; ++i) {
    switch ((in[T] >> 3 * i) + n & 7) {
      case 0:
        x += other[T];
        break;
      case 1:
        x *= x;
        [[fallthrough]];
      case 2:
        other[T] = x;
        break;
      case 3:
        x ^= in[x & 127];
        break;
      case 4:
        out[T + 128] = ++x;
        break;
      case 5:
        x = x >> 3 | n;
        break;
      case 6:
        return;
    }
  }
  out[T] = x;
}

#ifndef __HIP__
SUBJECT(lanes) {
  u32 x = in[T];
  const u32 odd = __ballot_sync(~0u, x & 1);
  if (x & 1) x += __shfl_sync(odd, x, __ffs(odd) - 1) + __any_sync(odd, x > 99);
  for (u32 i = 0; i < n; ++i) x += __shfl_xor_sync(~0u, x, i) ^ __shfl_up_sync(~0u, i + T, 1);
  out[T] = x + __match_any_sync(~0u, x & 3) + __all_sync(~0u, x != 0);
  out[T + 128] = __syncthreads_count(x & 4);
}

SUBJECT(assorted_integers) {
  const u32 a = in[T], b = in[T + 128], c = in[T + 256];
  const u64 wide = AS(u64, in)[T], next = AS(u64, in)[T + 1];
  u32 mixed;
  asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(mixed) : "r"(a), "r"(b), "r"(c));
  STORE_EACH(mixed, __dp2a_lo(a, b, c), __usad(a, b, c), __byte_perm(a, b, c), __umulhi(a, b) + c,
             __funnelshift_l(a, b, c), __vabsdiffu4(a, b), __viaddmax_u32(a, b, c),
             __vimin3_u32(a, b, c), __vmaxs2(a, b), __vadd2(a, c), (a << 3) + b, a & ~b | c,
             min(a, b), wide == next, wide < next, u32(max(wide, next)),
             u32(u64(a) * b + wide >> 32), a == b != b < c, a - b - c)
}

SUBJECT(assorted_floats) {
  const float a = AS(float, in)[T], b = AS(float, in)[T + 128], c = AS(float, in)[T + 256];
  const half2 h = AS(half2, in)[T], g = AS(half2, in)[T + 128];
  const nv_bfloat162 p = AS(nv_bfloat162, in)[T], q = AS(nv_bfloat162, in)[T + 128];
  const half2 halves[] = {__hmax2(h, g),       __hmin2_nan(h, g),     __heq2(h, g),
                          h * __high2half2(g), __hfma2_sat(h, g, -h), __floats2half2_rn(a, b)};
  const nv_bfloat162 brains[] = {p + q, __hmax2(p, q), __floats2bfloat162_rn(a, b)};
  STORE_EACH(BITS(fmaxf(fmaxf(a, b), c)), BITS(float(a != b)), BITS(__fadd_rd(a, -b)),
             BITS(copysignf(a, c)), BITS(__saturatef(a * fabsf(b))), BITS(__fdividef(a, b)), a == c,
             __hbgt2(h, g), __low2half(h) == __high2half(g),
             AS(double, in)[T] == AS(double, in)[T + 1])
  for (u32 i = 0; i < 6; ++i) AS(half2, out)[T + 128 * (i + 10)] = halves[i];
  for (u32 i = 0; i < 3; ++i) AS(nv_bfloat162, out)[T + 128 * (i + 16)] = brains[i];
}

SUBJECT(volatiles) {
  __shared__ volatile u32 slots[128];
  volatile u32* flag = other + T;
  slots[T] = *flag = in[T];
  for (u32 step = 4; step > 0; step /= 2) {
    __syncwarp();
    const u32 x = slots[T ^ step] + *flag;
    __syncwarp();
    if (T & step) slots[T] = slots[T] - x, out[T] = x;
  }
  out[T + 128] = slots[T] + *flag;
}

// The registers are too few for its values.
extern "C" __global__ void __maxnreg__(24) spills(PARAMETERS) {
  u32 values[26];
  for (u32 i = 0; i < 26; ++i) values[i] = in[T + 128 * i];
#pragma unroll 1
  for (u32 round = 0; round < n; ++round)
    for (u32 i = 0; i < 26; ++i) values[i] = values[i] * values[(i + 7) % 26] + round;
  for (u32 i = 0; i < 26; ++i) out[T + 128 * i] = values[i];
}

SUBJECT(long_division) {
  AS(u64, out)[T] = AS(u64, in)[T] / (AS(u64, in)[T + 128] >> n | 1);
  AS(double, out)[T + 128] = AS(double, in)[T] / AS(double, in)[T + 256];
}

__device__ __noinline__ u32 bump(u32* place, u32 by) { return (*place += by) * 3; }

SUBJECT(generic) {
  __shared__ u32 slots[128];
  u32 own[2] = {n, in[T + 128]};
  const u32 x = in[T];
  u32* place = x & 1 ? &slots[T] : x & 2 ? &other[T] : &own[x >> 2 & 1];
  slots[T] = 1, out[T] = 2;
  *place += x;
  const u32 before = slots[T] + out[T] * own[0];
  const u32 bumped = bump(place, before) + bump(&slots[T], 1);
  out[T + 128] = bumped + own[1] + slots[T];
}

SUBJECT(table) {
  u32 x = in[T + 128];
  asm("{ targets: .branchtargets a, b, c, d; brx.idx %1, targets;"
      "a: add.u32 %0, %0, 5; bra end; b: mul.lo.u32 %0, %0, %0; c: xor.b32 %0, %0, %2; bra end;"
      "d: shr.u32 %0, %0, 3; end: }"
      : "+r"(x)
      : "r"(in[T] & 3), "r"(n));
  out[T] = x;
}

SUBJECT(copies) {
  __shared__ __align__(16) u32 stages[2][512];
  u32 sum = 0;
  __pipeline_memcpy_async(&stages[0][4 * T], in + 4 * T, 16);
  __pipeline_commit();
#pragma unroll 1
  for (u32 i = 0; i < n; ++i) {
    __pipeline_memcpy_async(&stages[~i & 1][4 * T], in + 4 * T + 512 * (i + 1), 16);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    sum = sum * 3 + stages[i & 1][511 - T];
    __syncthreads();
  }
  __pipeline_wait_prior(0);
  out[T] = sum + stages[n & 1][4 * T];
}

SUBJECT(products) {
  __shared__ __align__(16) u32 tile[512];
  for (u32 i = 0; i < 4; ++i) tile[T + 128 * i] = in[T + 128 * i] & 0xbfffbfff;
  __syncthreads();
  float4 d = {};
#pragma unroll 1
  for (u32 i = 0; i < n; ++i) {
    u32 a, b;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                 : "=r"(a), "=r"(b)
                 : "r"(u32(__cvta_generic_to_shared(&tile[4 * ((T + i) & 127)]))));
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6},"
        "{%0, %1, %2, %3};"
        : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
        : "r"(a), "r"(b), "r"(tile[T + i]));
  }
  AS(float4, out)[T] = d;
}

SUBJECT(halves) {
  const half2 a = AS(half2, in)[T], b = AS(half2, in)[T + 128];
  half2* results = AS(half2, out) + T;
  results[0] = a + __lowhigh2highlow(b), results[128] = __hfma2(a, b, __low2half2(a));
  results[256] = __hgt2(a, b), results[384] = __floats2half2_rn(__high2float(a), n);
  AS(half, other)[2 * T + 1] = __low2half(a) * __high2half(b);
}
#endif
