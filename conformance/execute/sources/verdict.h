// Each check of a program prints a line that starts with "ok" or "WRONG".
#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>

inline int wrong_answers = 0;

inline void verdict(const char* name, bool is_right) {
  is_right = cudaDeviceSynchronize() == cudaSuccess && is_right;
  std::printf("%s %s\n", is_right ? "ok" : "WRONG", name);
  std::fflush(stdout);
  wrong_answers += !is_right;
}
