#include "tools/runtime/modules.h"

#include <elf.h>

#include "object/container/contents.h"
#include "object/elf/file.h"
#include "tools/run/images.h"
#include "tools/runtime/gpu.h"
#include "tools/runtime/memory.h"

namespace unkern::runtime {
namespace {

struct Variable {
  Code* code;
  std::string name;
};

// Several fatbins may have the same instance of a template, and then they share its stub.
using Functions = std::multimap<Handle, Function*>;
using Variables = std::multimap<Handle, Variable>;

std::vector<std::vector<Image>> fatbins_that_matter() {
  std::vector<std::vector<Image>> fatbins;
  for (const auto& [handle, code] : all_code()) {
    if (code->matters()) fatbins.push_back(code->images());
  }
  return fatbins;
}

// Only its tables say where an ELF file ends, and the caller does not.
std::size_t size_of_cubin(const std::uint8_t* start) {
  const auto header = read_at<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)}, 0, "ELF header");
  const elf::SectionTable sections({start, header.e_shoff + sizeof(Elf64_Shdr)});
  const elf::SectionTable all({start, sections.header_offset(sections.count())});
  std::size_t size =
      std::max(all.file.size(), header.e_phoff + header.e_phnum * header.e_phentsize);
  for (std::uint64_t i = 1; i < all.count(); ++i) {
    const Elf64_Shdr section = all.at(i);
    if (section.sh_type != SHT_NOBITS && section.sh_offset > header.e_shoff)
      size = std::max(size, section.sh_offset + section.sh_size);
  }
  return size;
}

const Kernel* find_kernel(const Module& module, std::string_view name) {
  const auto kernel = std::ranges::find(module.kernels(), name, &Kernel::name);
  return kernel != module.kernels().end() && kernel->is_entry ? &*kernel : nullptr;
}

}  // namespace

Handles<Code>& all_code() {
  gpu().fatbins = fatbins_that_matter;
  return the<Handles<Code>>();
}

Bytes measure_image(const void* start) {
  const auto* bytes = static_cast<const std::uint8_t*>(start);
  const Bytes magic(&deref(bytes), 4);
  if (read_at<std::uint32_t>(magic, 0, "magic number") == FatbinWrapper::kMagic)
    return measure_image(static_cast<const FatbinWrapper*>(start)->fatbin);
  if (container::has_fatbin_magic(magic)) {
    const auto header = container::read_fatbin_header({bytes, sizeof(container::FatbinHeader)}, 0);
    return {bytes, header.header_size + header.entries_size};
  }
  if (as_text(magic) == ELFMAG) return {bytes, size_of_cubin(bytes)};
  const std::string_view text = static_cast<const char*>(start);
  return as_bytes(text);
}

const LoadedKernel& Function::kernel() {
  if (!loaded) {
    const LoadedModule& module = code->loaded(Kernel{.name = name}.demangled());
    const Kernel* kernel = find_kernel(module.module(), name);
    if (kernel == nullptr) refuse(Status::kNotFound, "its image has no kernel ", printable(name));
    loaded = module.kernel(*kernel);
  }
  return *loaded;
}

void Code::unload() {
  std::erase_if(the<Functions>(), [&](const auto& entry) { return entry.second->code == this; });
  std::erase_if(the<Variables>(), [&](const auto& entry) { return entry.second.code == this; });
  for (const auto& [name, address] : managed_) forget_managed_variable(address);
  all_code().remove(this);
}

std::vector<Image> Code::images() const {
  if (binary_) return {binary_->images().begin(), binary_->images().end()};
  return container::find_contents(bytes_).images;
}

const LoadedModule& Code::loaded(std::string_view user) {
  if (loaded_) return *loaded_;
  const Device& device = gpu().working();
  Status failure = Status::kNoImage;
  try {
    const std::vector<Image> all = images();
    const std::size_t index = run::choose_image(device, all).index;
    failure = Status::kInvalidImage;
    const Binary binary = binary_ ? *binary_ : Binary::from_bytes(to_buffer(bytes_), "its fatbin");
    return gpu().keep(loaded_.emplace(device.load(binary.open(index))));
  } catch (const Error& error) {
    gpu().record(run::Mishap::kCannotRun);
    refuse(failure, printable(user), ": ", error.what());
  }
}

void Code::reset() {
  for (auto& [name, function] : functions_) function = {this, name};
  if (managed_.empty()) loaded_.reset();
}

Function& Code::function(const std::string& name) {
  const auto [place, is_new] = functions_.try_emplace(name, Function{this, name});
  if (is_new) the<Functions>().emplace(&place->second, &place->second);
  return place->second;
}

Allocation Code::variable(const std::string& name) {
  const std::optional<Allocation> found = loaded(name).variable(name);
  require(found.has_value(), Status::kNotFound);
  return *found;
}

Address Code::managed_variable(const std::string& name) {
  if (!managed_.contains(name)) managed_.emplace(name, add_managed_variable(variable(name)));
  return managed_.at(name);
}

void Code::bind_function(Handle stub, const std::string& name) {
  the<Functions>().emplace(stub, &function(name));
}

void Code::bind_variable(Handle twin, const std::string& name) {
  the<Variables>().emplace(twin, Variable{this, name});
}

Function& find_function(Handle handle) {
  const auto [first, last] = the<Functions>().equal_range(handle);
  require(first != last, Status::kInvalidFunction);
  return *first->second;
}

Allocation find_variable(Handle twin) {
  const auto [first, last] = the<Variables>().equal_range(twin);
  if (first != last) return first->second.code->variable(first->second.name);
  const std::optional<Allocation> managed = find_managed_variable(reinterpret_cast<Address>(twin));
  require(managed.has_value(), Status::kInvalidSymbol);
  return *managed;
}

}  // namespace unkern::runtime
