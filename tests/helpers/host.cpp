// Stands in for a program that nvcc built. It prints the fatbins that its wrappers point to, and
// fails if it was not loaded as it was linked.
//
// With READS_DIRECTLY it reaches them by their labels, as code that has no wrappers does. With
// POINTS_INSIDE it reads the second through a pointer to its middle. With ENDS_ARRAY it
// points to the end of an array that the first follows. With BUNDLES it stands in for a program
// that hipcc built. PADDING makes it larger.

#include <link.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#ifndef PADDING
#define PADDING "8"
#endif

// clang-format off
#ifdef BUNDLES
#define CODE_SECTION ".hip_fatbin"
#define WRAPPER_SECTION ".hipFatBinSegment"
#define WRAPPER_HEAD "0x148495046"
#define ALIGNMENT "4096"
#define FIRST "/../amd/plain.hipfb"
#define SECOND "/../amd/v3.hipfb"
#else
#define CODE_SECTION ".nv_fatbin"
#define WRAPPER_SECTION ".nvFatBinSegment"
#define WRAPPER_HEAD "0x1466243b1"
#define ALIGNMENT "8"
#define FIRST "/plain.fatbin"
#define SECOND "/kernels.fatbin"
#endif

#ifdef ENDS_ARRAY
#define ARRAY_SIZE "8"
#else
#define ARRAY_SIZE "7"
#endif

asm(".pushsection .array, \"a\"\n"
    ".balign 8\n"
    "array: .zero " ARRAY_SIZE "\n"
    ".section " CODE_SECTION ", \"a\"\n"
    ".balign " ALIGNMENT "\n"
    "first_fatbin: .incbin \"" FIXTURES FIRST "\"\n"
    ".balign " ALIGNMENT "\n"
    "second_fatbin: .incbin \"" FIXTURES SECOND "\"\n"
    ".zero " PADDING "\n"
    ".section .more_code, \"a\"\n"
    ".balign 8\n"
    ".incbin \"" FIXTURES "/parameters.fatbin\"\n"
    ".byte 0\n"  // so that no section ends where the fatbins start, in any linker's order
    ".section " WRAPPER_SECTION ", \"aw\"\n"
    ".balign 8\n"
    "wrappers: .quad " WRAPPER_HEAD ", first_fatbin, 0, " WRAPPER_HEAD ", second_fatbin, 0\n"
    ".popsection");
// clang-format on

struct Wrapper {
  std::uint64_t magic_and_version;
  const char* fatbin;
  const void* unused;
};
extern "C" [[gnu::visibility("hidden")]] const Wrapper wrappers[2];
extern "C" [[gnu::visibility("hidden")]] const char first_fatbin[];
extern "C" [[gnu::visibility("hidden")]] const char second_fatbin[];
extern "C" [[gnu::visibility("hidden")]] const char array[8];

namespace {

#ifdef FEW_ZEROS  // patchelf 0.14 fails on what mold links with a large .bss.
volatile char zeros[8];
#else
volatile char zeros[300000];
#endif
thread_local volatile int seven = 7;
#ifdef POINTS_INSIDE
const char* volatile inside = second_fatbin + 80;
#endif
#ifdef ENDS_ARRAY
const char* volatile array_end = array + sizeof array;
#endif

std::uint64_t number_at(const char* place) {
  std::uint64_t number = 0;
  std::memcpy(&number, place, sizeof number);
  return number;
}

std::uint64_t size_of(const char* fatbin) {
  if (fatbin[0] == 'C') return number_at(fatbin + 8);  // a compressed bundle
  if (fatbin[0] != '_') return 16 + number_at(fatbin + 8);
  // A plain bundle ends with its last entry. Each is listed by offset, size and name.
  const char* entry = fatbin + 32;
  for (std::uint64_t i = 1; i < number_at(fatbin + 24); ++i) entry += 24 + number_at(entry + 16);
  return number_at(entry) + number_at(entry + 8);
}

void write_fatbin(const char* fatbin, std::FILE* out) {
  std::fwrite(fatbin, 1, size_of(fatbin), out);
}

// The unwinder finds its tables through the program headers in memory.
void check_loading() {
#ifdef ENDS_ARRAY
  if (array_end - array != sizeof array) std::abort();
#endif
  for (const volatile char& zero : zeros) {
    if (zero != 0) std::abort();
  }
  try {
    if (seven == 7) throw seven + 1;
  } catch (int) {
    return;
  }
  std::abort();
}

// As a crash reporter finds the build id.
int write_notes_of(dl_phdr_info* file, std::size_t /*size*/, void* out) {
  const auto here = reinterpret_cast<std::uintptr_t>(wrappers) - file->dlpi_addr;
  bool is_this_file = false;
  for (int i = 0; i < file->dlpi_phnum; ++i)
    is_this_file |= here - file->dlpi_phdr[i].p_vaddr < file->dlpi_phdr[i].p_memsz;
  for (int i = 0; is_this_file && i < file->dlpi_phnum; ++i) {
    const ElfW(Phdr)& segment = file->dlpi_phdr[i];
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::fwrite(reinterpret_cast<const void*>(file->dlpi_addr + segment.p_vaddr), 1,
                segment.p_filesz, static_cast<std::FILE*>(out));
  }
  return is_this_file ? 1 : 0;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void write_fatbins(std::FILE* out) {
  check_loading();
#ifdef READS_DIRECTLY
  write_fatbin(first_fatbin, out);
  write_fatbin(second_fatbin, out);
#elif defined(POINTS_INSIDE)
  write_fatbin(wrappers[0].fatbin, out);
  write_fatbin(inside - 80, out);
#else
  for (const Wrapper& wrapper : wrappers) write_fatbin(wrapper.fatbin, out);
#endif
}

/// With an argument, it prints its notes instead.
extern "C" [[gnu::visibility("default")]] int run_host(int argument_count) {
  argument_count > 1 ? void(dl_iterate_phdr(write_notes_of, stdout)) : write_fatbins(stdout);
  return 0;
}

[[gnu::visibility("default")]] int main(int count, char** /*arguments*/) { return run_host(count); }
