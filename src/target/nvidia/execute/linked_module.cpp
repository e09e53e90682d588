#include "target/nvidia/execute/linked_module.h"

#include <cstring>

#include "support/fail.h"
#include "target/nvidia/execute/program.h"
#include "target/nvidia/module.h"

namespace unkern::execute {
namespace {

constexpr std::uint32_t kUnifiedAddress = 0x66;
constexpr std::uint32_t kClearsUnused[] = {0x48, 0x49};
constexpr std::uint8_t kCudaObject = STT_LOPROC;

bool is_loaded(std::string_view name) {
  return name.starts_with(".nv.global") ||
         (name.starts_with(nvidia::kBankPrefix) && !name.starts_with(".nv.constant0"));
}

}  // namespace

LinkedModule::LinkedModule(Module of, GlobalMemory& memory)
    : module(std::move(of)), cubin(nvidia::parts_of(module).cubin), memory_(memory) {
  if (cubin.elf.header.e_type == ET_REL) fail("it is relocatable; link it first, as nvlink does");
  try {
    for (std::size_t i = 0; i < cubin.elf.sections.size(); ++i) {
      if (is_loaded(cubin.elf.sections[i].name)) place(i);
    }
    for (const elf::Model::Section& one : cubin.elf.sections) {
      if (one.has_relocations() && sections_.contains(one.header.sh_info)) relocate(one);
    }
  } catch (...) {
    release();
    throw;
  }
}

LinkedModule::~LinkedModule() { release(); }

void LinkedModule::release() {
  for (const auto& [index, region] : sections_) memory_.release(region.address);
}

void LinkedModule::place(std::size_t index) {
  const elf::Model::Section& own = cubin.elf.sections[index];
  Region& region = memory_.allocate(own.size());
  region.is_read_only = own.name.starts_with(nvidia::kBankPrefix);
  if (own.has_bytes()) std::ranges::copy(own.content.bytes(), region.bytes);
  sections_[index] = region;
}

// The address of what is not there stays 0, and fails only if it is used.
void LinkedModule::relocate(const elf::Model::Section& relocations) {
  const Region& region = sections_.at(relocations.header.sh_info);
  for (const elf::Relocation& one : relocations.relocations()) {
    if (std::ranges::count(kClearsUnused, one.type) != 0) continue;
    const std::size_t size = one.type == kUnifiedAddress ? 8 : nvidia::address_size(one.type);
    const auto address = address_of(one.symbol);
    if (!address) continue;
    if (size == 0 || !region.holds(region.address + one.offset, size))
      fail(printable(relocations.name), ": cannot apply type ", one.type, " at ", Hex{one.offset});
    u64 value = one.addend;
    if (relocations.header.sh_type == SHT_REL) std::memcpy(&value, region.bytes + one.offset, size);
    value += *address;
    std::memcpy(region.bytes + one.offset, &value, size);
    if (const auto function = function_of(one.symbol)) functions_in_data_.push_back(*function);
  }
}

Region LinkedModule::section(std::size_t index) const {
  const auto found = sections_.find(index);
  return found != sections_.end() ? found->second : Region();
}

std::optional<Region> LinkedModule::variable(std::string_view name) const {
  const auto number = cubin.find_symbol(name);
  if (!number) return {};
  const elf::Model::Symbol& symbol = cubin.elf.symbols[*number];
  const Region whole = section(symbol.section());
  const u64 address = whole.address + symbol.entry.st_value;
  const unsigned type = ELF64_ST_TYPE(symbol.entry.st_info);
  if (whole.address == 0 || (type != STT_OBJECT && type != kCudaObject) ||
      !whole.holds(address, symbol.entry.st_size))
    return {};
  return Region{address, symbol.entry.st_size, whole.at(address)};
}

std::optional<std::size_t> LinkedModule::function_of(std::uint32_t symbol) const {
  if (symbol >= cubin.elf.symbols.size()) return {};
  const elf::Model::Symbol& own = cubin.elf.symbols[symbol];
  if (own.section() != 0) return cubin.kernel_in(own.section());
  if (ELF64_ST_TYPE(own.entry.st_info) != STT_FUNC) return {};
  return cubin.kernels.size() + symbol;
}

std::optional<u64> LinkedModule::address_of(std::uint32_t symbol) const {
  if (symbol >= cubin.elf.symbols.size()) return {};
  const elf::Model::Symbol& own = cubin.elf.symbols[symbol];
  if (const auto function = function_of(symbol))
    return Program::address_of(*function) + own.entry.st_value;
  if (sections_.contains(own.section())) return section(own.section()).address + own.entry.st_value;
  // These say where the driver's part of shared memory lies, or its table of functions.
  if (own.name.starts_with(".nv.reservedSmem") || own.name.starts_with("__U"))
    return own.entry.st_value;
  return {};
}

}  // namespace unkern::execute
