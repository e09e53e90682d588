// Times the executor on the kernels of execute.cu, beside the same arithmetic as scalar C++.
//
// Usage: unkern_bench_execute CUBIN [KERNEL]. execute.py compiles the cubin, and adds Oclgrind.

#include <unkern/device.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

#include "arithmetic.h"

namespace {

struct Job {
  const char* kernel;
  unkern::Geometry geometry;
  int n;
};

constexpr std::size_t kElements = 1 << 23;
constexpr int kRounds = 2000;
constexpr unsigned kThreads = 1 << 14;
constexpr int kRuns = 3;

const Job kJobs[] = {
    {"arithmetic", {{kThreads / 256}, {256}}, kRounds},
    {"streaming", {{kElements / 256}, {256}}, kElements},
    {"tiled_sgemm", {{24, 24}, {16, 16}}, 384},
    {"register_sgemm", {{8, 8}, {16, 16}}, 512},
    {"products", {{32, 32}, {32}}, 512},
};

template <typename Action>
double best_seconds(const Action& action) {
  double best = 1e9;
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    action();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void time_job(const unkern::Module& module, const Job& job, std::vector<float>& numbers) {
  std::printf("%-15s", job.kernel);
  for (const unsigned threads : {1, 2}) {
    const unkern::Device device(module.arch(), {.threads = threads});
    std::vector<std::uint8_t> parameters(3 * sizeof(std::uint64_t) + sizeof job.n);
    for (std::size_t i = 0; i < 3; ++i) {
      const auto part = device.map(
          {reinterpret_cast<std::uint8_t*>(&numbers[i * kElements]), kElements * sizeof(float)});
      std::memcpy(&parameters[i * sizeof part.address], &part.address, sizeof part.address);
    }
    std::memcpy(&parameters[parameters.size() - sizeof job.n], &job.n, sizeof job.n);
    const auto kernel = device.load(module).kernel(
        *std::ranges::find(module.kernels(), job.kernel, &unkern::Kernel::name));
    const double seconds = best_seconds([&] { device.launch(kernel, job.geometry, parameters); });
    std::printf(" %8.4f s, %6.1f million a second on %u;", seconds,
                static_cast<double>(device.usage().warp_instructions) / kRuns / seconds / 1e6,
                threads);
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw unkern::Error("usage: unkern_bench_execute CUBIN [KERNEL]");
  const unkern::Module module = unkern::Binary::load(argv[1]).open(0);
  // Both halves of each are ordinary 16-bit floats too.
  std::vector<float> numbers(3 * kElements);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = std::bit_cast<float>(
        static_cast<std::uint32_t>(0x38003800 + (i * 2654435761U & 0x07ff07ff)));
  for (const Job& job : kJobs) {
    if (argc == 2 || std::strcmp(argv[2], job.kernel) == 0) time_job(module, job, numbers);
  }
  volatile float sink = 0;
  std::printf("%-15s %8.4f s\n", "scalar", best_seconds([&] {
                for (unsigned i = 0; i < kThreads; ++i)
                  sink = churn(numbers[kElements + i], i, kRounds);
              }));
} catch (const unkern::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
