// Stands in for a program that nvcc built. It prints the fatbins that its wrappers point to.

#include <cstdint>
#include <cstdio>
#include <cstring>

asm(".pushsection .nv_fatbin, \"a\"\n"
    ".balign 8\n"
    "first_fatbin: .incbin \"" FIXTURES
    "/plain.fatbin\"\n"
    ".balign 8\n"
    "second_fatbin: .incbin \"" FIXTURES
    "/kernels.fatbin\"\n"
    ".section .rodata\n"
    ".balign 8\n"
    ".incbin \"" FIXTURES
    "/parameters.fatbin\"\n"
    ".section .nvFatBinSegment, \"aw\"\n"
    ".balign 8\n"
    "wrappers: .quad 0x1466243b1, first_fatbin, 0, 0x1466243b1, second_fatbin, 0\n"
    ".popsection");

struct Wrapper {
  std::uint64_t magic_and_version;
  const char* fatbin;
  const void* unused;
};
extern "C" [[gnu::visibility("hidden")]] const Wrapper wrappers[2];

extern "C" [[gnu::visibility("default")]] void write_fatbins(std::FILE* out) {
  for (const Wrapper& wrapper : wrappers) {
    std::uint64_t size = 0;
    std::memcpy(&size, wrapper.fatbin + 8, sizeof size);
    std::fwrite(wrapper.fatbin, 1, 16 + size, out);
  }
}

int main() { write_fatbins(stdout); }
