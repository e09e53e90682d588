// Kernels that make the compiler use as much of each instruction set as it will. They are only
// disassembled, never run, and no table is learned from them.

#include <cooperative_groups.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cassert>
#include <cstdint>
#include <cstdio>

namespace wmma = nvcuda::wmma;

__constant__ float weights[64];
__device__ unsigned long long ticks;

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Arithmetic

template <typename T>
__global__ void integers(T* data, T x, T y) {
  const T a = data[thread()], b = data[thread() + 1];
  data[0] = a / b + a % x + a / 7 + (a << (b & 31)) + (b >> (x & 31));
  data[1] = (a < b ? a : b) * y + (a > x ? a : x) + (a & ~b | y ^ x);
  data[2] = a * b + static_cast<T>(weights[a & 63]) + static_cast<T>(1.5 * b);
}
template __global__ void integers(std::int8_t*, std::int8_t, std::int8_t);
template __global__ void integers(std::uint16_t*, std::uint16_t, std::uint16_t);
template __global__ void integers(int*, int, int);
template __global__ void integers(std::uint64_t*, std::uint64_t, std::uint64_t);
template __global__ void integers(__int128*, __int128, __int128);

__global__ void bits(unsigned* data, unsigned c) {
  const unsigned a = data[thread()], b = data[thread() + 1];
  data[0] = __popc(a) + __clz(b) + __ffs(c) + __brev(a) + __byte_perm(a, b, c) + __fns(a, b, 3);
  data[1] = __funnelshift_l(a, b, c) + __funnelshift_rc(b, a, c) + __umulhi(a, b) + __mul24(a, c);
  data[2] = __dp4a(a, b, c) + __dp2a_hi(int(a), int(b), 1) + __sad(a, b, c) + abs(int(a));
  data[3] = __vabsdiffu4(a, b) + __vaddss2(a, c) + __vmaxs2(a, b) + __vsadu4(b, c);
  data[4] = __vimax3_s32(a, b, c) + __viaddmin_s16x2_relu(a, b, c) + __viaddmax_u32(a, c, b);
}

template <typename T>
__global__ void library(T* data) {
  const T x = data[thread()], y = data[thread() + 1];
  data[0] = sin(x) + atan2(x, y) + tanh(y) + asinh(x);
  data[1] = pow(x, y) + log1p(x) + exp2(y) + cbrt(x) + rsqrt(y) + hypot(x, y);
  data[2] = erf(x) + lgamma(y) + normcdfinv(x) + fmod(x, y) + nextafter(x, y);
  data[3] = floor(x) + rint(y) + trunc(x / y) + fmin(x, fabs(y)) + copysign(sqrt(x), y);
}
template __global__ void library(float*);
template __global__ void library(double*);

__global__ void rounding(float* f, double* d, long long* n) {
  const float x = f[thread()];
  const double y = d[thread()];
  f[0] = __fadd_rd(x, 1e-30f) + __fmul_ru(x, -3.f) + __fmaf_rz(x, x, INFINITY) + __saturatef(x);
  f[1] = __sinf(x) + __cosf(x) + __log2f(x) + __fdividef(1, x) + __double2float_rz(y);
  f[2] = __ll2float_ru(n[0]) + __uint2float_rd(n[1]) + (isnan(x) ? NAN : -0.f);
  d[0] = __dadd_ru(y, 0.1) + __dmul_rd(y, 1e300) + __fma_rz(y, x, -2.) + __ull2double_rz(n[2]);
  n[0] = __float2ll_ru(x) + __double2ull_rd(y) + __float2uint_rn(x) + __double2int_rz(y);
}

template <typename Pair>
__global__ void pairs(Pair* data, float* wide, Pair c) {
  const Pair a = data[thread()], b = data[thread() + 1];
  data[0] = __hfma2(a, b, __hneg2(c)) * __lowhigh2highlow(a) + __habs2(b);
  data[1] = __hmax2(a, c) - __hmin2_nan(b, c) + __hgt2(a, b) + __hadd2_sat(a, c);
  data[2] = h2exp(a) + h2rsqrt(b) + h2floor(c) + a / b;
  data[3] = Pair(wide[0], wide[1]);
  wide[2] = __hbleu2(a, b) ? __low2float(a) : __high2float(b);
#if __CUDA_ARCH__ >= 800
  data[4] = __hfma2_relu(a, b, c);
#endif
  atomicAdd(data + 5, a);
  atomicAdd(&data[6].x, b.y);
}
template __global__ void pairs(half2*, float*, half2);
#if __CUDA_ARCH__ >= 800
template __global__ void pairs(nv_bfloat162*, float*, nv_bfloat162);
#endif

__global__ void quarters(__nv_fp8x4_e4m3* narrow, __nv_fp8x2_e5m2* ranged, float4* f, half2* h) {
  f[thread()] = float4(narrow[thread()]);
  h[thread()] = half2(ranged[thread()]);
  narrow[0] = __nv_fp8x4_e4m3(f[1]);
  ranged[0] = __nv_fp8x2_e5m2(h[1]);
}

// Tensor cores

template <typename In, typename Sum, int M, int N, int K, typename Stored = In>
__device__ void multiply(void* data, int stride) {
  wmma::fragment<wmma::matrix_a, M, N, K, In, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, M, N, K, In, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sum;
  __shared__ __align__(32) char tile[4096];
  tile[threadIdx.x] = stride;
  wmma::load_matrix_sync(a, static_cast<Stored*>(data), stride);
  wmma::load_matrix_sync(b, reinterpret_cast<Stored*>(tile), 32);
  wmma::load_matrix_sync(sum, static_cast<Sum*>(data), stride, wmma::mem_col_major);
  wmma::mma_sync(sum, a, b, sum);
  wmma::store_matrix_sync(static_cast<Sum*>(data), sum, stride, wmma::mem_row_major);
}

__global__ void matrices(void* data, int stride) {
  multiply<half, half, 16, 16, 16>(data, stride);
  multiply<half, float, 32, 8, 16>(data, stride);
  multiply<signed char, int, 16, 16, 16>(data, stride);
  multiply<unsigned char, int, 8, 32, 16>(data, stride);
#if __CUDA_ARCH__ >= 800
  multiply<nv_bfloat16, float, 16, 16, 16>(data, stride);
  multiply<wmma::precision::tf32, float, 16, 16, 8, float>(data, stride);
  multiply<double, double, 8, 8, 4>(data, stride);
#endif
}

__global__ void fragments(uint4* data, float4* sums) {
  __shared__ uint4 tile[64];
  tile[threadIdx.x] = data[thread()];
  uint4 a;
  float4 d = sums[thread()];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(a.x), "=r"(a.y), "=r"(a.z), "=r"(a.w)
               : "r"(shared_address(tile + threadIdx.x)));
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(a.x));
#if __CUDA_ARCH__ >= 800
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, {%0, %1, %2, %3}, %4, 1;"
      : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w));
#endif
#if __CUDA_ARCH__ >= 890
  asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%5, %6}, {%0, %1, %2, %3};"
      : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w));
#endif
#if __CUDA_ARCH__ >= 900
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};"
               :
               : "r"(shared_address(tile)), "r"(a.x), "r"(a.y));
#endif
  data[thread()] = a;
  sums[thread()] = d;
}

// Memory

template <typename T>
__device__ T exercise(T* place, T x) {
  x += atomicAdd(place, x) + atomicMin(place + 1, x) + atomicXor(place + 2, x);
  atomicMax(place + 3, x);
  atomicOr_block(place + 4, x);
  return atomicCAS(place + 5, x, atomicExch_system(place + 6, x));
}

__global__ void atomics(int* n, unsigned long long* wide, float* f, double* d, unsigned** any) {
  __shared__ int counts[8];
  __shared__ unsigned long long totals[8];
  __shared__ float sum;
  n[thread()] = exercise(n, n[9]) + exercise(counts, n[10]) + exercise(any[0], 3u);
  wide[thread()] = exercise(wide, wide[9]) + exercise(totals, wide[10]);
  f[thread()] = atomicAdd(f, 1.f) + atomicAdd(&sum, f[1]) + atomicAdd(d, d[1]);
  atomicDec(any[1], atomicInc(any[2], 17));
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float4*>(f), make_float4(f[4], 1, 2, 3));
#endif
}

__global__ void caches(int4* vectors, short* halves, volatile int* flag, int index) {
  int spilled[40];
  for (int i = 0; i < 40; ++i) spilled[i] = __ldg(halves + i * index);
  __stcs(vectors, __ldcg(vectors + thread()));
  __stwt(halves, short(__ldlu(halves + 1) + __ldcv(halves + 2) + __ldcs(halves + 3)));
  asm volatile("ld.global.L1::evict_last.L2::128B.b32 %0, [%1];" : "=r"(index) : "l"(vectors));
  asm volatile("st.release.gpu.b32 [%0], %1;" : : "l"(flag), "r"(spilled[index]));
  asm volatile("prefetch.global.L2 [%0];" : : "l"(vectors + index));
  while (*flag == 0) __nanosleep(100);
  __threadfence_block();
  *flag = __isShared(vectors) + __isLocal(halves);
  __threadfence_system();
}

__global__ void textures(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float4* out) {
  const float4 at = out[thread()];
  const int x = threadIdx.x, y = threadIdx.y;
  out[0] = tex1Dfetch<float4>(texture, x);
  out[1] = tex2DLod<float4>(texture, at.x, at.y, at.z);
  out[2] = tex2DGrad<float4>(texture, at.x, at.y, {at.z, 0}, {0, at.w});
  out[3] = tex2Dgather<float4>(texture, at.x, at.y, 2);
  out[4].x = tex3D<float>(texture, at.x, at.y, at.z);
  out[5].x = texCubemapLayered<int2>(texture, at.x, at.y, at.z, y).y;
  surf2Dwrite(surf1Dread<float4>(surface, x, cudaBoundaryModeClamp), surface, x, y);
  surf3Dwrite(surf2DLayeredread<char>(surface, x, y, 1), surface, x, y, 2, cudaBoundaryModeZero);
}

__global__ void copies(int4* data) {
#if __CUDA_ARCH__ >= 800
  __shared__ int4 stage[128];
  __shared__ std::uint64_t barrier;
  const unsigned to = shared_address(stage + threadIdx.x), bar = shared_address(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 128;" : : "r"(bar));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(to), "l"(data + thread()));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" : : "r"(to), "l"(data), "r"(to & 4));
  asm volatile("cp.async.commit_group; cp.async.wait_group 1;");
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" : : "r"(bar));
#if __CUDA_ARCH__ >= 900
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], 256; fence.proxy.async;" : : "r"(bar));
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
               :
               : "l"(data), "r"(to));
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;");
#endif
  asm volatile(
      "{ .reg .b64 state; .reg .pred done; mbarrier.arrive.shared.b64 state, [%0];"
      "  again: mbarrier.test_wait.shared.b64 done, [%0], state; @!done bra again; }"
      :
      : "r"(bar)
      : "memory");
  data[thread()] = stage[threadIdx.x ^ 1];
#endif
}

// Threads together

__global__ void warps(int* data, unsigned mask) {
  int x = data[thread()], same;
  x += __shfl_sync(mask, x, 3) + __shfl_up_sync(~0u, x, 1) + __shfl_xor_sync(~0u, x, x, 8);
  if (x & 1) x += __ballot_sync(__activemask(), x > 9) + __shfl_down_sync(mask, x, 2);
  x += __any_sync(mask, x) + __all_sync(~0u, x < 5) + __uni_sync(~0u, x);
  x += __match_any_sync(mask, x) + __match_all_sync(~0u, 1ll * x * x, &same);
#if __CUDA_ARCH__ >= 800
  x += __reduce_add_sync(~0u, x) + __reduce_min_sync(mask, x) + __reduce_xor_sync(~0u, mask + x);
#endif
  __syncwarp(mask);
  data[thread()] = x + same;
}

__global__ void barriers(int* data) {
  const long long start = clock64();
  data[thread()] = __syncthreads_count(data[0]) + __syncthreads_and(data[1]);
  asm volatile("bar.arrive 2, 64; bar.sync %0, 96;" : : "r"(data[2]));
  cooperative_groups::this_grid().sync();
#if __CUDA_ARCH__ >= 900
  __shared__ int mailbox;
  const auto cluster = cooperative_groups::this_cluster();
  *cluster.map_shared_rank(&mailbox, cluster.block_rank() ^ 1) = data[3];
  cluster.sync();
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;");
  data[4] = mailbox;
#endif
  ticks = clock64() - start;
}

// Control flow

__device__ __noinline__ int ackermann(int m, int n) {
  if (m == 0) return n + 1;
  return ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}
__device__ __noinline__ int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }
__device__ int (*operations[])(int, int) = {ackermann, gcd};

// The compiler makes comparisons of the switch below, so the jump table is spelled out.
__global__ void jump_table(int* data) {
  asm volatile(
      "{ targets: .branchtargets once, twice, done; brx.idx %1, targets;"
      "  twice: atom.add.s32 %0, [%2], %0; once: atom.max.s32 %0, [%2], %0; done: }"
      : "+r"(data[thread()])
      : "r"(data[thread() + 1]), "l"(data));
}

__global__ void interpreter(const unsigned char* program, int* result) {
  for (int x = thread();; ++program) {
    switch (*program) {
      case 0:
        *result = x;
        return;
      case 1:
        x = operations[x & 1](x, program[1]);
        break;
      case 2:
        printf("%d at %p, %f\n", x, program, weights[x & 63]);
        break;
      case 3:
        program += x;
        break;
      case 4:
        result = static_cast<int*>(malloc(x));
        break;
      case 5:
        assert(x != 5);
        break;
      case 6:
        x = ackermann(2, x);
        break;
      case 7:
        __brkpt();
        break;
      default:
        __trap();
    }
  }
}
