// Matrix products whose results are needed at once, so that the compiler leaves just their latency.
// The libraries always have other work to put there.

#define TWO "{%0, %1}"
#define FOUR "{%0, %1, %2, %3}"
#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"

// Each product waits for a result of the one before it, by way of a sum or of shared memory, or
// to add to it.
#define PRODUCT(name, instruction, D, A, B, results)                              \
  template <int kResult>                                                          \
  __global__ void name(unsigned* data) {                                          \
    __shared__ volatile unsigned staged[512];                                     \
    unsigned a = data[threadIdx.x];                                               \
    _Pragma("unroll") for (int i = 0; i < 640; ++i) {                             \
      unsigned d[4] = {};                                                         \
      asm volatile("mma.sync.aligned." instruction " " D ", " A ", " B ", " D ";" \
                   : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])               \
                   : "r"(a), "r"(a), "r"(a), "r"(a));                             \
      if (i < 320) {                                                              \
        a = __float_as_uint(__uint_as_float(d[kResult % results]) + i);           \
      } else {                                                                    \
        staged[i - 320] = d[kResult % results];                                   \
        a = staged[threadIdx.x];                                                  \
      }                                                                           \
    }                                                                             \
    unsigned d[4] = {};                                                           \
    _Pragma("unroll") for (int i = 0; i < 640; ++i) {                             \
      asm volatile("mma.sync.aligned." instruction " " D ", " A ", " B ", " D ";" \
                   : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])               \
                   : "r"(a), "r"(a), "r"(a), "r"(a));                             \
      if (kResult != 0) break;                                                    \
    }                                                                             \
    data[0] = d[0] ^ d[1] ^ d[2] ^ d[3];                                          \
  }                                                                               \
  template __global__ void name<0>(unsigned*);                                    \
  template __global__ void name<1>(unsigned*);                                    \
  template __global__ void name<2>(unsigned*);                                    \
  template __global__ void name<3>(unsigned*);

PRODUCT(f32_k8, "m16n8k8.row.col.f32.f16.f16.f32", FOUR, A2, A1, 4)
PRODUCT(f16_k8, "m16n8k8.row.col.f16.f16.f16.f16", TWO, A2, A1, 2)
PRODUCT(s8_m8, "m8n8k16.row.col.s32.s8.s8.s32", TWO, A1, A1, 2)
#if __CUDA_ARCH__ >= 800
PRODUCT(f32_k16, "m16n8k16.row.col.f32.f16.f16.f32", FOUR, A4, A2, 4)
PRODUCT(f16_k16, "m16n8k16.row.col.f16.f16.f16.f16", TWO, A4, A2, 2)
PRODUCT(bf16_k8, "m16n8k8.row.col.f32.bf16.bf16.f32", FOUR, A2, A1, 4)
PRODUCT(bf16_k16, "m16n8k16.row.col.f32.bf16.bf16.f32", FOUR, A4, A2, 4)
PRODUCT(tf32_k4, "m16n8k4.row.col.f32.tf32.tf32.f32", FOUR, A2, A1, 4)
PRODUCT(tf32_k8, "m16n8k8.row.col.f32.tf32.tf32.f32", FOUR, A4, A2, 4)
PRODUCT(s8_k16, "m16n8k16.row.col.s32.s8.s8.s32", FOUR, A2, A1, 4)
PRODUCT(s8_k32, "m16n8k32.row.col.s32.s8.s8.s32", FOUR, A4, A2, 4)
PRODUCT(u8_k32, "m16n8k32.row.col.s32.u8.u8.s32", FOUR, A4, A2, 4)
PRODUCT(s8_saturated, "m16n8k32.row.col.satfinite.s32.s8.s8.s32", FOUR, A4, A2, 4)
#endif
#if __CUDA_ARCH__ == 890 || __CUDA_ARCH__ >= 1200
PRODUCT(e4m3, "m16n8k32.row.col.f32.e4m3.e4m3.f32", FOUR, A4, A2, 4)
#endif
