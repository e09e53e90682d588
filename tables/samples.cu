// Everyday operations, compiled for each architecture when its table is learned. The libraries to
// learn from lack some of them on some architectures, and only compiled code shows what belongs in
// the bits that nvdisasm does not print.

#include <cuda_fp16.h>

template <typename T>
__global__ void arithmetic(T* data, T a) {
  const T b = data[threadIdx.x];
  const T c = data[blockIdx.x];
  data[0] = min(b, c) + max(b, a) + min(c, T(7));
  data[1] = b * c + a - b * T(3);
  data[2] = b / c;
  data[3] = b < c ? a : -b;
  data[4] = T(float(b)) + T(double(c)) + T(int(a));
}

template <typename T>
__global__ void bits(T* data, T a) {
  __shared__ T staged[32];
  const T b = data[threadIdx.x];
  staged[threadIdx.x] = (b << a) ^ (b >> 3) ^ (~b & a);
  __syncthreads();
  data[0] = __popcll(b) + __clzll(b) + __brevll(b) + __byte_perm(b, a, staged[1]) + b % a;
  data[1] = __shfl_sync(~0U, b, a) + __ballot_sync(~0U, b > a) + __dp4a(int(b), int(a), 1);
  data[2] = atomicAdd(data + 3, b) + atomicMax(staged, b) + atomicCAS(data + 4, a, b);
}

__global__ void halves(__half2* data, __half2 a) {
  const __half2 b = data[threadIdx.x];
  data[0] = __hfma2(a, b, data[1]) + __hmul2(b, b) + __hgt2(a, b);
  data[1] = __floats2half2_rn(sqrtf(__low2float(b)), __expf(__high2float(a)));
}

template __global__ void arithmetic(int*, int);
template __global__ void arithmetic(unsigned*, unsigned);
template __global__ void arithmetic(long long*, long long);
template __global__ void arithmetic(float*, float);
template __global__ void arithmetic(double*, double);
template __global__ void bits(unsigned*, unsigned);
template __global__ void bits(unsigned long long*, unsigned long long);
