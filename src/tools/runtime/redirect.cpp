// nvcc links the runtime statically, so a program's calls to it never pass the dynamic linker.
// The symbol table still says where each of the runtime's functions is, and this overwrites the
// start of each with a jump to its stand-in. Only memory changes, never the file. NVIDIA's shared
// runtime gets the same treatment, for programs that open it by its path.
//
// That must happen before an object's constructors register its fatbins, also when the object comes
// by dlopen. The C library's start-up code in every program and shared library calls
// __gmon_start__ at just that moment, if anything defines it.
#include "tools/runtime/redirect.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "object/elf/file.h"
#include "support/descriptor.h"
#include "support/fail.h"
#include "tools/runtime/calls.h"
#include "tools/runtime/entry_points.h"
#include "tools/runtime/memory.h"

namespace unkern::runtime {
namespace {

constexpr std::size_t kFunctionAlignment = 16;

std::atomic<bool> has_old_runtime;

/// Unlike an InputFile, it leaves the program's signals alone, and never reads a whole library.
class MappedFile {
 public:
  explicit MappedFile(const char* path) {
    const Descriptor file(::open(path, O_RDONLY | O_CLOEXEC));
    const std::size_t size = ::lseek(file.get(), 0, SEEK_END);
    void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start != MAP_FAILED) bytes_ = {static_cast<std::uint8_t*>(start), size};
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  /// Empty if the file cannot be read.
  Bytes bytes() const { return bytes_; }

 private:
  std::span<std::uint8_t> bytes_;
};

Buffer jump_to(const void* target) {
#ifdef __x86_64__
  Buffer code = {0xff, 0x25, 0, 0, 0, 0};  // jmp [rip + 0]
  append(code, bytes_of(target));
  return code;
#else
  fail("a static CUDA runtime can be replaced only on x86-64: build with `nvcc -cudart shared`");
#endif
}

void overwrite_code(Address address, Bytes code) {
  const Address page = address - address % ::sysconf(_SC_PAGESIZE);
  const auto protect = [&](int rights) {
    if (::mprotect(host_pointer(page), address + code.size() - page, rights) != 0)
      fail_errno("its CUDA runtime", "replace it");
  };
  protect(PROT_READ | PROT_WRITE | PROT_EXEC);
  std::ranges::copy(code, host_pointer(address));
  protect(PROT_READ | PROT_EXEC);
}

// The size of each includes the padding behind it, which some of NVIDIA's need to hold a jump.
std::vector<elf::Symbol> runtime_functions(Bytes file) {
  std::vector<elf::Symbol> symbols;
  try {
    const elf::File object(file);
    symbols = object.symbols();
    if (symbols.empty()) symbols = object.symbols(SHT_DYNSYM);
    std::erase_if(symbols, [](const elf::Symbol& symbol) {
      return symbol.type != STT_FUNC || symbol.section == SHN_UNDEF ||
             !(symbol.name.starts_with("cuda") || symbol.name.starts_with("__cuda"));
    });
    for (elf::Symbol& symbol : symbols) {
      const Elf64_Shdr section = object.section_table().at(symbol.section);
      symbol.size = std::min(align_up(symbol.value + symbol.size, kFunctionAlignment),
                             section.sh_addr + section.sh_size) -
                    symbol.value;
    }
  } catch (const Error&) {
    return {};  // it is as good as stripped
  }
  const auto is_there = [&](std::string_view name) {
    return std::ranges::count(symbols, name, &elf::Symbol::name) != 0;
  };
  if (!is_there("__cudaRegisterFatBinary") && !is_there("cudaGetLastError")) symbols.clear();
  return symbols;
}

void redirect(const link_map& object, const MappedFile& file) {
  for (const elf::Symbol& symbol : runtime_functions(file.bytes())) {
    if (symbol.name == "cudaBindTexture") has_old_runtime = true;  // CUDA 12 has dropped it
    const void* stand_in = own_function(std::string(symbol.name));
    if (stand_in == nullptr) continue;
    const Buffer jump = jump_to(stand_in);
    if (symbol.size < jump.size()) fail(symbol.name, " is too short to be replaced");
    overwrite_code(object.l_addr + symbol.value, jump);
  }
}

}  // namespace

void require_cuda_12() {
  if (has_old_runtime) refuse(Status::kNotSupported, "unkern implements it only from CUDA 12 on");
}

CUDA_EXPORT void __gmon_start__() {
  const link_map* object = object_at(__builtin_return_address(0));
  if (object == nullptr || object == own_object()) return;
  const int programs_errno = errno;
  const char* path = *object->l_name == '\0' ? "/proc/self/exe" : object->l_name;
  try {
    redirect(*object, MappedFile(path));
  } catch (const std::exception& error) {
    complain(concat(printable(path), ": ", error.what()));
  }
  errno = programs_errno;
}

}  // namespace unkern::runtime
