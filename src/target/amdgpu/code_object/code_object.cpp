// A function is what a function symbol covers; one with no size reaches to the next symbol. What
// lies between functions is padding or data. But where symbols have been stripped, or a section has
// only plain labels, it is a function too, since its addresses must follow when code moves.

#include "target/amdgpu/code_object/code_object.h"

#include "support/source.h"
#include "target/amdgpu/code_object/yaml.h"

namespace unkern::amdgpu {
namespace {

using Symbol = elf::Model::Symbol;

constexpr unsigned kSectionShift = 40;
constexpr unsigned kOldKernelSymbol = STT_LOOS;

unsigned type_of(const Symbol& symbol) { return ELF64_ST_TYPE(symbol.entry.st_info); }

bool is_function(const Symbol& symbol) {
  return type_of(symbol) == STT_FUNC || type_of(symbol) == kOldKernelSymbol;
}

bool is_filler(Bytes bytes, std::size_t at) {
  const auto word = read_at<std::uint32_t>(bytes, at, "padding");
  return word == 0 || word == kNop || word == kCodeEnd;
}

// ROCm 1 gave device functions an amd_kernel_code_t too. It starts with its version, 1.
bool is_header(Bytes bytes) {
  return read_at<std::uint32_t>(bytes, 0, "header") == 1 &&
         kEntryOffset.get(bytes) == kOldHeaderSize;
}

std::uint64_t end_without_padding(Bytes bytes, std::uint64_t start, std::uint64_t end) {
  while (end - start >= 4 && is_filler(bytes, end - 4)) end -= 4;
  return end;
}

void describe_resources(const CodeObject& object, const FunctionSymbol& function, Kernel& kernel) {
  const Bytes descriptor = function.descriptor;
  const bool is_old = is_old_header(descriptor);
  const Counts counts = function.counts();
  kernel.is_entry = true;
  kernel.registers = counts.vgprs;
  kernel.scalar_registers = counts.sgprs;
  kernel.shared = (is_old ? kOldGroupSize : kGroupSize).get(descriptor);
  kernel.stack_size = kernel.frame_size = (is_old ? kOldPrivateSize : kPrivateSize).get(descriptor);
  if ((is_old ? kOldDynamicStack : kDynamicStack).get(descriptor) != 0) kernel.stack_size.reset();
  kernel.accumulation_registers = function.metadata.agprs;
  kernel.parameters = function.metadata.parameters;
  if (is_old || !function.metadata.name.empty() || object.target.processor == nullptr) return;
  const gcn::Processor& processor = object.processor();
  kernel.registers = (kVgprBlocks.get(descriptor) + 1) * processor.vgpr_granule(function.wave);
  kernel.scalar_registers = (kSgprBlocks.get(descriptor) + 1) * processor.sgpr_granule();
}

}  // namespace

Counts FunctionSymbol::counts() const {
  if (!is_old_header(descriptor)) return metadata.counts;
  return {static_cast<unsigned>(kOldVgprCount.get(descriptor)),
          static_cast<unsigned>(kOldSgprCount.get(descriptor))};
}

CodeObject::CodeObject(elf::Model model, std::optional<Outside> outside) : elf(std::move(model)) {
  if (outside) {
    target = std::move(outside->target);
    outside_kernels_ = std::move(outside->kernels);
  } else {
    if (elf.header.e_machine != EM_AMDGPU) fail("ELF header at 0x0: it is not for an AMD GPU");
    if (!elf.file_class().is_64_bit())
      fail("ELF header at 0x0: 32-bit code objects are R600's, which is not read");
    target = read_target(elf);
  }
  for (const elf::Model::Section& table : elf.sections) {
    if (table.header.sh_type == SHT_DYNSYM && elf.symbols.empty())
      elf.symbols = elf.symbols_in(table);
  }
  index_symbols();
  std::span<const std::uint32_t> rest = by_address_;
  for (const std::size_t section : loaded_) {
    const auto end = std::ranges::find_if(
        rest, [&](std::uint32_t symbol) { return elf.symbols[symbol].section() != section; });
    if ((elf.sections[section].header.sh_flags & SHF_EXECINSTR) != 0)
      find_functions(section, {rest.begin(), end});
    rest = {end, rest.end()};
  }
  attach_descriptors();
  attach_metadata();
  attach_relocations();
}

std::uint64_t CodeObject::address_of(std::size_t section) const {
  return is_linked() ? elf.sections[section].header.sh_addr : section << kSectionShift;
}

std::uint64_t CodeObject::address_of(const Symbol& symbol) const {
  return symbol.entry.st_value + (is_linked() ? 0 : address_of(symbol.section()));
}

bool CodeObject::is_loaded(std::size_t section) const {
  return section != 0 && section < elf.sections.size() &&
         (elf.sections[section].header.sh_flags & SHF_ALLOC) != 0;
}

std::size_t CodeObject::section_at(std::uint64_t address) const {
  const auto after =
      std::ranges::upper_bound(loaded_, address, {}, [&](std::size_t i) { return address_of(i); });
  if (after == loaded_.begin()) return 0;
  const std::size_t section = *std::prev(after);
  return address - address_of(section) <= elf.sections[section].header.sh_size ? section : 0;
}

const FunctionSymbol* CodeObject::function_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions, address, {}, &FunctionSymbol::address);
  return after != functions.begin() && address < std::prev(after)->end() ? &*std::prev(after)
                                                                         : nullptr;
}

std::vector<Extent> CodeObject::between_functions(std::size_t section) const {
  std::vector<Extent> stretches;
  const Elf64_Shdr& header = elf.sections[section].header;
  if (!is_loaded(section) || (header.sh_flags & SHF_EXECINSTR) == 0) return stretches;
  const std::uint64_t base = address_of(section);
  std::uint64_t end = 0;
  for (auto function = std::ranges::lower_bound(functions, base, {}, &FunctionSymbol::address);
       function != functions.end() && function->section == section; ++function) {
    stretches.push_back({end, function->address - base - end});
    end = function->end() - base;
  }
  stretches.push_back({end, header.sh_size - end});
  return stretches;
}

std::optional<std::uint32_t> CodeObject::find_symbol(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::uint32_t> CodeObject::symbol_at(std::uint64_t address) const {
  const auto start_of = [&](std::uint32_t index) { return address_of(elf.symbols[index]); };
  const auto after = std::ranges::upper_bound(by_address_, address, {}, start_of);
  if (after == by_address_.begin()) return {};
  const std::uint64_t start = start_of(*std::prev(after));
  const std::uint32_t first = *std::ranges::lower_bound(by_address_, start, {}, start_of);
  if (start != address && address - start >= elf.symbols[first].entry.st_size) return {};
  return first;
}

bool CodeObject::has_symbol_in(std::uint64_t start, std::uint64_t end) const {
  const auto start_of = [&](std::uint32_t index) { return address_of(elf.symbols[index]); };
  const auto found = std::ranges::lower_bound(by_address_, start, {}, start_of);
  return found != by_address_.end() && start_of(*found) < end;
}

std::optional<std::uint64_t> CodeObject::find_address(std::string_view name) const {
  if (const auto symbol = find_symbol(name)) {
    if (!is_loaded(elf.symbols[*symbol].section())) return {};
    return address_of(elf.symbols[*symbol]);
  }
  if (const auto found = unnamed_.find(name); found != unnamed_.end()) return found->second;
  const std::size_t section = elf.find(name);
  return is_loaded(section) ? std::optional(address_of(section)) : std::nullopt;
}

std::optional<std::uint32_t> CodeObject::section_symbol(std::size_t section) const {
  const auto found = section_symbols_.find(section);
  return found == section_symbols_.end() ? std::nullopt : std::optional(found->second);
}

bool CodeObject::goes_by_section(std::uint32_t index, std::uint32_t type) const {
  const Symbol& symbol = elf.symbols[index];
  return ELF64_ST_BIND(symbol.entry.st_info) == STB_LOCAL && is_loaded(symbol.section()) &&
         !is_through_got(type) && section_symbol(symbol.section());
}

std::size_t CodeObject::relocations_for(std::size_t section) const {
  const auto found = relocation_tables_.find(section);
  return found == relocation_tables_.end() ? 0 : found->second;
}

void CodeObject::add_relocations_for(std::size_t section) {
  const Elf64_Shdr like{.sh_type = SHT_RELA,
                        .sh_flags = SHF_INFO_LINK,
                        .sh_link = static_cast<Elf64_Word>(elf.symbol_section()),
                        .sh_info = static_cast<Elf64_Word>(section)};
  relocation_tables_[section] =
      elf.add_section(concat(".rela", elf.sections[section].name), like, like.sh_link);
}

std::uint64_t CodeObject::entry_offset(const FunctionSymbol& function) const {
  const bool is_known = is_linked() || function.descriptor_section == function.section;
  return is_known ? function.address - function.descriptor_address : 0;
}

bool CodeObject::is_kernel(const Symbol& symbol) const {
  return outside_kernels_.contains(&symbol - elf.symbols.data()) ||
         find_symbol(concat(symbol.name, kDescriptorSuffix)).has_value();
}

bool CodeObject::is_descriptor(const Symbol& symbol) const {
  if (!symbol.name.ends_with(kDescriptorSuffix) || !is_loaded(symbol.section())) return false;
  const elf::Model::Section& section = elf.sections[symbol.section()];
  const std::uint64_t size = symbol.entry.st_size;  // CLRadeonExtender gives it none
  return (size == kDescriptorSize || size == 0) && address_of(symbol) % kDescriptorSize == 0 &&
         fits(section.content.bytes(), address_of(symbol) - address_of(symbol.section()),
              kDescriptorSize) &&
         function_at(address_of(symbol)) == nullptr &&
         function_at(address_of(symbol) + kDescriptorSize - 1) == nullptr;
}

std::vector<std::uint64_t> CodeObject::descriptors() const {
  std::vector<std::uint64_t> addresses;
  for (const std::uint32_t index : by_address_) {
    if (is_descriptor(elf.symbols[index])) addresses.push_back(address_of(elf.symbols[index]));
  }
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  return addresses;
}

void CodeObject::index_symbols() {
  for (std::size_t i = 0; i < elf.sections.size(); ++i) {
    const elf::Model::Section& section = elf.sections[i];
    if (is_loaded(i) && section.header.sh_size != 0) loaded_.push_back(i);
    if (section.has_relocations()) relocation_tables_.emplace(section.header.sh_info, i);
  }
  std::ranges::stable_sort(loaded_, {}, [&](std::size_t i) { return address_of(i); });
  std::uint64_t end = 0;
  for (const std::size_t i : loaded_) {
    const elf::Model::Section& section = elf.sections[i];
    if (address_of(i) < end || address_of(i) + section.header.sh_size < address_of(i))
      fail(printable(section.name), ": its addresses overlap another section's");
    end = address_of(i) + section.header.sh_size;
  }

  by_name_.reserve(elf.symbols.size());
  for (std::uint32_t i = 0; i < elf.symbols.size(); ++i) {
    const Symbol& symbol = elf.symbols[i];
    if (type_of(symbol) == STT_SECTION) section_symbols_.emplace(symbol.section(), i);
    if (symbol.name.empty() || type_of(symbol) == STT_SECTION) continue;
    by_name_.emplace(symbol.name, i);
    if (is_loaded(symbol.section()) && address_of(symbol) - address_of(symbol.section()) <
                                           elf.sections[symbol.section()].header.sh_size)
      by_address_.push_back(i);
  }
  sort_symbols();
}

// At one address, a kernel's symbol comes first, then other functions', then the largest. Tensile's
// libraries have a million labels, so each is looked at once.
void CodeObject::sort_symbols() {
  std::vector<std::pair<std::uint64_t, std::uint32_t>> places;
  places.reserve(by_address_.size());
  for (const std::uint32_t index : by_address_)
    places.emplace_back(address_of(elf.symbols[index]), index);
  std::ranges::stable_sort(places);
  by_address_.clear();
  std::vector<std::tuple<bool, bool, std::uint64_t, std::uint32_t>> ranks;
  for (auto first = places.begin(), end = first; first != places.end(); first = end) {
    while (end != places.end() && end->first == first->first) ++end;
    ranks.clear();
    for (const auto& [address, index] : std::span(first, end)) {
      const Symbol& symbol = elf.symbols[index];
      ranks.emplace_back(end - first > 1 && !is_kernel(symbol), !is_function(symbol),
                         ~symbol.entry.st_size, index);
    }
    std::ranges::sort(ranks);
    for (const auto& rank : ranks) by_address_.push_back(std::get<3>(rank));
  }
}

void CodeObject::find_functions(std::size_t section, std::span<const std::uint32_t> symbols) {
  const Bytes bytes = elf.sections[section].content.bytes();
  if (bytes.size() != elf.sections[section].header.sh_size)
    fail(printable(elf.sections[section].name), ": its size is not that of its bytes");
  const std::uint64_t base = address_of(section);
  const auto offset_of = [&](std::uint32_t index) { return address_of(elf.symbols[index]) - base; };
  const auto claims = [&](std::uint32_t index) {
    const Symbol& symbol = elf.symbols[index];
    return is_function(symbol) || type_of(symbol) == STT_OBJECT || is_kernel(symbol);
  };
  const bool has_all_symbols =
      elf.symbol_section() != 0 && std::ranges::any_of(symbols, [&](auto i) {
        return claims(i) && type_of(elf.symbols[i]) != STT_OBJECT;
      });
  const std::size_t first = functions.size();
  std::uint64_t claimed = 0;
  for (auto at = symbols.begin(); at != symbols.end(); ++at) {
    const Symbol& symbol = elf.symbols[*at];
    std::uint64_t start = offset_of(*at);
    if (!claims(*at) || start < claimed) continue;
    if (!has_all_symbols) add_unclaimed(section, {claimed, start - claimed}, symbols);
    // A kernel is never within another function, whatever the sizes say.
    const auto next = std::find_if(at, symbols.end(), [&](std::uint32_t index) {
      const std::uint64_t distance = offset_of(index) - start;
      if (distance == 0 || !claims(index)) return false;
      return distance >= symbol.entry.st_size || is_kernel(elf.symbols[index]);
    });
    const std::uint64_t limit = next == symbols.end() ? bytes.size() : offset_of(*next);
    claimed = symbol.entry.st_size != 0 ? start + std::min(symbol.entry.st_size, limit - start)
                                        : end_without_padding(bytes, start, limit);
    if (type_of(symbol) == STT_OBJECT) continue;
    FunctionSymbol function{.name = symbol.name, .section = section};
    const bool has_header = claimed - start > kOldHeaderSize &&
                            (type_of(symbol) == kOldKernelSymbol ||
                             (version_of(elf.header) == 2 && is_header(bytes.subspan(start))));
    std::uint64_t header_size = has_header ? kOldHeaderSize : 0;
    if (const auto known = outside_kernels_.find(*at); known != outside_kernels_.end()) {
      function.name = known->second.name;
      header_size = known->second.header_size;
      if (claimed - start <= header_size) claimed = limit;  // its code looks like padding
      if (claimed - start <= header_size) continue;
    }
    if (header_size == kOldHeaderSize) {
      function.descriptor = bytes.subspan(start, kOldHeaderSize);
      function.descriptor_section = section;
      function.descriptor_address = base + start;
    }
    start += header_size;
    function.address = base + start;
    function.code = bytes.subspan(start, claimed - start);
    if (!function.code.empty()) functions.push_back(std::move(function));
  }
  if (!has_all_symbols) add_unclaimed(section, {claimed, bytes.size() - claimed}, symbols);

  auto function = functions.begin() + static_cast<std::ptrdiff_t>(first);
  for (const std::uint32_t index : symbols) {
    const Symbol& symbol = elf.symbols[index];
    while (function != functions.end() && function->end() <= address_of(symbol)) ++function;
    if (function == functions.end() || address_of(symbol) <= function->address) continue;
    function->inner_symbols.push_back(index);
    const std::uint64_t offset = address_of(symbol) - function->address;
    if (type_of(symbol) == STT_OBJECT && symbol.entry.st_size != 0)
      function->data.push_back(
          {offset, std::min(symbol.entry.st_size, function->code.size() - offset)});
  }
}

void CodeObject::add_unclaimed(std::size_t section, Extent stretch,
                               std::span<const std::uint32_t> symbols) {
  const Bytes bytes = elf.sections[section].content.bytes();
  const std::uint64_t end = end_without_padding(bytes, stretch.offset, stretch.end());
  std::uint64_t start = align_up(stretch.offset, 4);
  while (start + 4 <= end && is_filler(bytes, start)) start += 4;
  if (start >= end) return;

  const auto offset_of = [&](std::uint32_t index) {
    return address_of(elf.symbols[index]) - address_of(section);
  };
  const auto label = std::ranges::lower_bound(symbols, stretch.offset, {}, offset_of);
  std::string_view name;
  if (label != symbols.end() && offset_of(*label) <= start) {
    name = elf.symbols[*label].name;
    start = offset_of(*label);
  } else {
    name = elf.keep(concat("unnamed.", unnamed_.size() + 1));
    unnamed_[name] = address_of(section) + start;
    has_unnamed_functions = true;
  }
  functions.push_back(
      {name, section, address_of(section) + start, bytes.subspan(start, end - start)});
}

// A device function runs in the waves of the kernels that call it.
void CodeObject::attach_descriptors() {
  std::optional<gcn::Wave> usual;
  for (FunctionSymbol& function : functions) {
    const auto index = find_symbol(concat(function.name, kDescriptorSuffix));
    if (index && function.descriptor.empty() && is_descriptor(elf.symbols[*index]) &&
        find_address(function.name) == function.address) {
      const Symbol& symbol = elf.symbols[*index];
      function.descriptor_section = symbol.section();
      function.descriptor_address = address_of(symbol);
      function.descriptor = elf.sections[symbol.section()].content.bytes().subspan(
          address_of(symbol) - address_of(symbol.section()), kDescriptorSize);
    }
    if (function.descriptor.empty() || target.processor == nullptr) continue;
    function.wave = wave_of(function.descriptor, processor());
    usual = usual.value_or(function.wave);
  }
  for (FunctionSymbol& function : functions) {
    if (function.descriptor.empty() && target.processor != nullptr)
      function.wave = usual.value_or(processor().default_wave());
  }
}

// A linker leaves a note for each of its inputs.
void CodeObject::attach_metadata() {
  std::unordered_map<std::string_view, FunctionSymbol*> kernels;
  for (FunctionSymbol& function : functions) {
    if (!function.descriptor.empty()) kernels.emplace(function.name, &function);
  }
  for (const Note& note : read_notes(elf)) {
    const bool is_text = note.kind == kTextMetadataNote;
    if (!is_text && note.kind != kMetadataNote) continue;
    metadata_notes.push_back(note);
    Bytes bytes = note.content;
    try {
      const std::string_view text = as_text(bytes);
      if (is_text)
        bytes = converted_metadata_.emplace_back(read_yaml(text.substr(0, text.find('\0'))));
    } catch (const Fault& fault) {
      fail("metadata at ", Hex{note.offset}, ": ", fault.problem);
    }
    for (KernelMetadata& entry : within([&] { return concat("metadata at ", Hex{note.offset}); },
                                        [&] { return read_metadata(bytes); })) {
      const auto kernel = kernels.extract(entry.name);
      if (kernel.empty()) continue;
      kernel.mapped()->metadata = std::move(entry);
      kernel.mapped()->metadata_note = metadata_notes.size() - 1;
    }
  }
}

void CodeObject::attach_relocations() {
  if (is_linked()) return;
  for (const auto& [section, table] : relocation_tables_) {
    if (!is_loaded(section)) continue;
    for (elf::Relocation relocation : elf.sections[table].relocations()) {
      if (relocation.symbol >= elf.symbols.size() ||
          relocation.offset >= elf.sections[section].header.sh_size)
        fail(printable(elf.sections[table].name), ": the relocation for ", Hex{relocation.offset},
             " has no such place or symbol");
      const std::uint64_t address = address_of(section) + relocation.offset;
      const FunctionSymbol* function = function_at(address);
      if (function == nullptr) continue;
      relocation.offset = address - function->address;
      functions[function - functions.data()].relocations.push_back(relocation);
    }
  }
  for (FunctionSymbol& function : functions)
    std::ranges::stable_sort(function.relocations, {}, &elf::Relocation::offset);
}

std::size_t padding_size(Bytes bytes) {
  if (bytes.size() < 4 || !is_filler(bytes, 0)) return 0;
  std::size_t size = 4;
  while (size + 4 <= bytes.size() && std::memcmp(&bytes[size], bytes.data(), 4) == 0) size += 4;
  return size;
}

Buffer make_padding(std::uint64_t start, std::uint64_t end, std::uint32_t word) {
  Buffer bytes(end - start);
  for (std::uint64_t at = start; at < end; ++at) bytes[at - start] = word >> 8 * (at % sizeof word);
  return bytes;
}

void pad_code(Buffer& code, std::uint64_t alignment) {
  append(code, make_padding(code.size(), align_up(code.size(), alignment), kNop));
}

void end_code(Buffer& code, const gcn::Processor& processor) {
  append(code, make_padding(code.size(), align_up(code.size(), 128) + 1024,
                            processor.major >= 10 ? kCodeEnd : kNop));
}

std::vector<Kernel> describe_kernels(const CodeObject& object) {
  std::vector<Kernel> kernels;
  kernels.reserve(object.functions.size());
  for (const FunctionSymbol& function : object.functions) {
    Kernel& kernel = kernels.emplace_back(Kernel{.number = kernels.size() + 1,
                                                 .name = function.name,
                                                 .section_name = function.name,
                                                 .code = function.code});
    kernel.wave_size = static_cast<std::uint32_t>(function.wave);
    if (!function.descriptor.empty()) describe_resources(object, function, kernel);
    for (const std::uint32_t index : function.inner_symbols) {
      const Symbol& symbol = object.elf.symbols[index];
      if (!is_function(symbol)) continue;
      kernel.functions.push_back(
          {symbol.name, object.address_of(symbol) - function.address, symbol.entry.st_size});
    }
  }
  return kernels;
}

}  // namespace unkern::amdgpu
