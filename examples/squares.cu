// An ordinary CUDA program, for `unkern run`. An argument below 1000 makes its array too short.

#include <cstdio>
#include <cstdlib>

constexpr int kCount = 1000;

__global__ void square(int* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < kCount) out[i] = i * i;
}

int main(int argc, char** argv) {
  const int size = argc > 1 ? std::atoi(argv[1]) : kCount;
  int* squares = nullptr;
  cudaMalloc(&squares, size * sizeof(int));
  square<<<4, 256>>>(squares);

  int last = 0;
  if (cudaMemcpy(&last, squares + size - 1, sizeof last, cudaMemcpyDeviceToHost) != cudaSuccess)
    return 1;
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  std::printf("on %s, the last square is %d\n", device.name, last);
}
