// One thread's plain arithmetic, for CUDA, OpenCL and the host alike.

#ifdef __CUDACC__
__device__
#endif
    static inline float
    churn(float x, unsigned seed, int rounds) {
  float y = 1;
  for (int i = 0; i < rounds; ++i) {
    seed = seed * 1664525 + 1013904223;
    seed ^= seed >> 15;
    x = x * 0.5F + y;
    y = y * 0.25F + ((seed & 256) != 0 ? 0.5F : 0.25F) * x;
    y = y > 4 ? 1 : y;
  }
  return x + y;
}
