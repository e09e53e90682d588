// The kernels that execute.cpp times. Each has the same parameters.

#include <cuda_fp16.h>
#include <mma.h>

#include "arithmetic.h"

extern "C" __global__ void arithmetic(float* out, const float* a, const float*, int n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = churn(a[i], i, n);
}

extern "C" __global__ void streaming(float* out, const float* a, const float* b, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * a[i] + b[i];
}

extern "C" __global__ void tiled_sgemm(float* out, const float* a, const float* b, int n) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = 16 * blockIdx.y + y, column = 16 * blockIdx.x + x;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  out[row * n + column] = sum;
}

// Each thread has 4 by 4 results.
extern "C" __global__ void register_sgemm(float* out, const float* a, const float* b, int n) {
  __shared__ float left[16][64], right[16][64];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = 64 * blockIdx.y, column = 64 * blockIdx.x;
  float sums[4][4] = {};
  for (int start = 0; start < n; start += 16) {
    for (int i = 0; i < 4; ++i) {
      left[x][y + 16 * i] = a[(row + y + 16 * i) * n + start + x];
      right[y][x + 16 * i] = b[(start + y) * n + column + x + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 16; ++i)
        sums[i / 4][i % 4] += left[k][4 * y + i / 4] * right[k][4 * x + i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i)
    out[(row + 4 * y + i / 4) * n + column + 4 * x + i % 4] = sums[i / 4][i % 4];
}

extern "C" __global__ void products(float* out, const __half* a, const __half* b, int n) {
  namespace wmma = nvcuda::wmma;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
  wmma::fill_fragment(sums, 0);
  for (int start = 0; start < n; start += 16) {
    wmma::load_matrix_sync(left, a + 16 * blockIdx.y * n + start, n);
    wmma::load_matrix_sync(right, b + 16 * blockIdx.x * n + start, n);
    wmma::mma_sync(sums, left, right, sums);
  }
  wmma::store_matrix_sync(out + 16 * blockIdx.y * n + 16 * blockIdx.x, sums, n,
                          wmma::mem_row_major);
}
