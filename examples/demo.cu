// The source of demo.fatbin, which `make demo` takes apart. tests/fixtures/build.py builds it.

__global__ void saxpy(int count, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

template <int kThreads>
__global__ void block_sum(const float* in, float* out) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = in[blockIdx.x * kThreads + threadIdx.x];
#pragma unroll 1
  for (int step = kThreads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

template __global__ void block_sum<256>(const float*, float*);
