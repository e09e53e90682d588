// The operations of random_kernels.py, for nvcc and for the host's compiler. Each is defined for
// all operands, and gives the same bits on both, but for the payload of a NaN.
#pragma once

using u32 = unsigned;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

#ifdef __CUDACC__

#define INLINE static __device__ __forceinline__
#define CALLED static __device__ __noinline__
#define EITHER(device, host) device
#define KERNEL(name)                                              \
  extern "C" __global__ void name(const u64* in, u64* out) {      \
    name##_thread(in + 16 * threadIdx.x, out + 16 * threadIdx.x); \
  }

INLINE f32 through_half(f32 x) {
  asm("{ .reg .f16 h; cvt.rn.f16.f32 h, %0; cvt.f32.f16 %0, h; }" : "+f"(x));
  return x;
}

INLINE f32 half_product(f32 x, f32 y) {
  asm("{ .reg .f16 a, b; cvt.rn.f16.f32 a, %0; cvt.rn.f16.f32 b, %1;"
      "mul.rn.f16 a, a, b; cvt.f32.f16 %0, a; }"
      : "+f"(x)
      : "f"(y));
  return x;
}

#else

#include <fenv.h>

#define INLINE static
#define CALLED static
#define EITHER(device, host) host
#define KERNEL(name)                                                            \
  extern "C" void name(const u64* in, u64* out, int threads) {                  \
    for (int i = 0; i < threads; ++i) name##_thread(in + 16 * i, out + 16 * i); \
  }

INLINE f32 through_half(f32 x) { return static_cast<_Float16>(x); }
INLINE f32 half_product(f32 x, f32 y) { return through_half(through_half(x) * through_half(y)); }

constexpr int kMode_rn = FE_TONEAREST, kMode_rz = FE_TOWARDZERO;
constexpr int kMode_ru = FE_UPWARD, kMode_rd = FE_DOWNWARD;

template <typename Work>
auto rounded(int mode, Work work) {
  fesetround(mode);
  const volatile auto result = work();
  fesetround(FE_TONEAREST);
  return result;
}

template <typename To>
To saturated(f64 x) {
  const To least = To(-1) < 0 ? To(1) << (8 * sizeof(To) - 1) : 0;
  const f64 beyond = f64(To(~least) / 2 + 1) * 2;  // exact, whatever the rounding mode
  return x <= f64(least) ? least : x >= beyond ? To(~least) : To(x);
}

// The GPU takes -0 to be less than +0.
template <typename T>
T lesser(T x, T y) {
  return x != x ? y : y < x || (x == y && __builtin_signbit(y)) ? y : x;
}

INLINE u32 reversed(u32 x, int count = 32) {
  return count == 0 ? 0 : x << 31 | reversed(x >> 1, count - 1) >> 1;
}

INLINE u32 permuted(u64 bytes, u32 selector) {
  u32 result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

#endif

template <typename To, typename From>
INLINE To recast(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

INLINE u64 bits(u32 x) { return x; }
INLINE u64 bits(u64 x) { return x; }
INLINE u64 bits(f32 x) { return x != x ? 0x7fffffff : recast<u32>(x); }
INLINE u64 bits(f64 x) { return x != x ? ~0ULL : recast<u64>(x); }

template <typename T>
INLINE T divisor(T x) {
  return x == 0 || x == T(-1) ? 7 : x;
}

INLINE u32 high_product(u32 x, u32 y) { return EITHER(__umulhi(x, y), u64(x) * y >> 32); }
INLINE u32 high_product(i32 x, i32 y) { return EITHER(__mulhi(x, y), i64(x) * y >> 32); }
INLINE u64 high_product(u64 x, u64 y) { return EITHER(__umul64hi(x, y), __uint128_t(x) * y >> 64); }
INLINE u64 high_product(i64 x, i64 y) { return EITHER(__mul64hi(x, y), __int128_t(x) * y >> 64); }
INLINE u32 count_ones(u64 x) { return EITHER(__popcll(x), __builtin_popcountll(x)); }
INLINE u32 leading_zeros(u32 x) { return EITHER(__clz(x), x == 0 ? 32 : __builtin_clz(x)); }
INLINE u32 leading_zeros(u64 x) { return EITHER(__clzll(x), x == 0 ? 64 : __builtin_clzll(x)); }
INLINE u32 first_one(u32 x) { return EITHER(__ffs(x), __builtin_ffs(x)); }
INLINE u32 reverse(u32 x) { return EITHER(__brev(x), reversed(x)); }
INLINE u32 permute(u32 x, u32 y, u32 selector) {
  return EITHER(__byte_perm(x, y, selector & 0x7777), permuted(u64(y) << 32 | x, selector));
}
INLINE u32 funnel(u32 x, u32 y, u32 by) {
  return EITHER(__funnelshift_r(x, y, by), (u64(y) << 32 | x) >> by % 32);
}
INLINE u32 distance(u32 x, u32 y, u32 z) {
  return EITHER(__usad(x, y, z), (x < y ? y - x : x - y) + z);
}
template <typename T>
INLINE T least(T x, T y) {
  return x < y ? x : y;
}
template <typename T>
INLINE T most(T x, T y) {
  return x < y ? y : x;
}

// With `f` the suffix of libm's functions for the type.
#define FLOAT_OPERATIONS(T, f)                                                  \
  INLINE T magnitude(T x) { return EITHER(fabs##f, __builtin_fabs##f)(x); }     \
  INLINE T down(T x) { return EITHER(floor##f, __builtin_floor##f)(x); }        \
  INLINE T up(T x) { return EITHER(ceil##f, __builtin_ceil##f)(x); }            \
  INLINE T inward(T x) { return EITHER(trunc##f, __builtin_trunc##f)(x); }      \
  INLINE T nearest(T x) { return EITHER(rint##f, __builtin_rint##f)(x); }       \
  INLINE T minimum(T x, T y) { return EITHER(fmin##f(x, y), lesser(x, y)); }    \
  INLINE T maximum(T x, T y) { return EITHER(fmax##f(x, y), -lesser(-x, -y)); } \
  INLINE T number(T x) { return x != x ? 0 : x; }
FLOAT_OPERATIONS(f32, f)
FLOAT_OPERATIONS(f64, )

#define ROUNDED(mode, device, host) EITHER(device, rounded(kMode_##mode, [&] { return host; }))

#define ARITHMETIC(T, letter, f, m)                                                            \
  INLINE T add_##m(T x, T y) { return ROUNDED(m, __##letter##add_##m(x, y), x + y); }          \
  INLINE T mul_##m(T x, T y) { return ROUNDED(m, __##letter##mul_##m(x, y), x * y); }          \
  INLINE T div_##m(T x, T y) { return ROUNDED(m, __##letter##div_##m(x, y), x / y); }          \
  INLINE T sqrt_##m(T x) { return ROUNDED(m, __##letter##sqrt_##m(x), __builtin_sqrt##f(x)); } \
  INLINE T fma_##m(T x, T y, T z) {                                                            \
    return ROUNDED(m, __fma##f##_##m(x, y, z), __builtin_fma##f(x, y, z));                     \
  }

#define CONVERSIONS(F, of_float, I, of_integer, m)                                              \
  INLINE F to_##F##_##m(I x) { return ROUNDED(m, __##of_integer##2##of_float##_##m(x), F(x)); } \
  INLINE I to_##I##_##m(F x) {                                                                  \
    return ROUNDED(m, __##of_float##2##of_integer##_##m(number(x)),                             \
                   saturated<I>(__builtin_nearbyint(number(x))));                               \
  }

#define IN_MODE(m)                                                  \
  ARITHMETIC(f32, f, f, m)                                          \
  ARITHMETIC(f64, d, , m)                                           \
  CONVERSIONS(f32, float, i32, int, m)                              \
  CONVERSIONS(f32, float, u32, uint, m)                             \
  CONVERSIONS(f32, float, i64, ll, m)                               \
  CONVERSIONS(f32, float, u64, ull, m)                              \
  CONVERSIONS(f64, double, i64, ll, m)                              \
  CONVERSIONS(f64, double, u64, ull, m)                             \
  INLINE i32 to_i32_##m(f64 x) {                                    \
    return ROUNDED(m, __double2int_##m(number(x)),                  \
                   saturated<i32>(__builtin_nearbyint(number(x)))); \
  }                                                                 \
  INLINE f32 to_f32_##m(f64 x) { return ROUNDED(m, __double2float_##m(x), f32(x)); }
IN_MODE(rn)
IN_MODE(rz)
IN_MODE(ru)
IN_MODE(rd)
