// Times the C++ interface on one thread, with no process to start and no output to write.
// Prints the median seconds of each step, as JSON.

#include <unkern/disassemble.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>

namespace {

template <typename Work>
double median_seconds(const Work& work) {
  std::array<double, 9> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void measure(const char* path) {
  const double load = median_seconds([&] { unkern::Binary::load(path); });

  const unkern::Binary binary = unkern::Binary::load(path);
  unkern::DisassembleOptions options;
  options.threads = 1;
  const double disassemble = median_seconds([&] {
    const auto problems = unkern::disassemble(binary, options, [](std::string_view) {});
    if (!problems.errors.empty()) throw unkern::Error(problems.errors.front());
  });

  std::cout << R"({"load": )" << load << R"(, "disassemble": )" << disassemble << "}\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: unkern_bench FILE\n";
    return 2;
  }
  try {
    measure(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
