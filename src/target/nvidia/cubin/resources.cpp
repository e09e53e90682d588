#include "target/nvidia/cubin/resources.h"

namespace unkern::nvidia {
namespace {

// Up to ELF ABI version 7, the barrier count is in these bits of a .text section's flags.
constexpr unsigned kBarrierShift = 20;
constexpr std::uint64_t kBarrierMask = 0x1f;

constexpr std::uint32_t kRelocatableShared = SHT_LOPROC + 10;
constexpr std::uint64_t kSharedAlignment = 16;

std::size_t add_shared_section(EditableCubin& cubin, std::size_t kernel) {
  elf::Model& elf = cubin.elf;
  std::size_t neighbour = cubin.kernels.back().text;
  for (std::size_t i = 1; i < elf.sections.size(); ++i) {
    const elf::Model::Section& section = elf.sections[i];
    if ((section.header.sh_flags & SHF_WRITE) != 0 && !is_companion(section.name)) neighbour = i;
  }
  const Elf64_Shdr header{.sh_type = elf.header.e_type == ET_REL ? kRelocatableShared : SHT_NOBITS,
                          .sh_flags = SHF_WRITE | SHF_ALLOC,
                          .sh_addralign = kSharedAlignment};
  const std::size_t index = cubin.add_section(kernel, kSharedPrefix, header, neighbour);
  cubin.section_symbol(index);

  const auto is_data = [](const Elf64_Phdr& segment) { return (segment.p_flags & PF_W) != 0; };
  if (!elf.segments.empty() && std::ranges::none_of(elf.segments, is_data)) {
    elf.segments.push_back({.p_type = PT_LOAD,
                            .p_flags = PF_R | PF_W,
                            .p_offset = elf.sections[index].header.sh_offset,
                            .p_align = elf.file_class().address_size()});
  }
  return index;
}

}  // namespace

FunctionRecords::FunctionRecords(EditableCubin& cubin)
    : cubin_(cubin), section_(cubin.elf.find(".nv.info")) {
  const elf::Model::Section& section = cubin.elf.sections[section_];
  const Bytes records = section.content.bytes();
  for_each_attribute(records, section.name, [&](const Attribute& attribute) {
    const std::uint8_t id = attribute.id;
    if (id != kRegisterCount && id != kFrameSize && id != kMinStackSize) return;
    places_[{attribute.as<SymbolValue>().symbol, id}].push_back(
        attribute.value.data() - records.data() + offsetof(SymbolValue, value));
  });
}

std::uint32_t FunctionRecords::value_at(std::size_t offset) const {
  return read_at<std::uint32_t>(cubin_.elf.sections[section_].content.bytes(), offset, "value");
}

std::uint32_t FunctionRecords::get(std::size_t kernel, InfoId id) const {
  const KernelSections& own = cubin_.kernels[kernel];
  if (const auto found = places_.find({own.symbol, id}); found != places_.end())
    return value_at(found->second.back());
  return id == kRegisterCount ? cubin_.elf.sections[own.text].header.sh_info >> kSymbolBits : 0;
}

void FunctionRecords::set(std::size_t kernel, InfoId id, std::uint32_t value) {
  const std::uint32_t old = get(kernel, id);
  if (old == value) return;
  const KernelSections& own = cubin_.kernels[kernel];
  Elf64_Word& info = cubin_.elf.sections[own.text].header.sh_info;
  if (id == kRegisterCount && info >> kSymbolBits != 0) {
    info = (info & ((1U << kSymbolBits) - 1)) | value << kSymbolBits;
  }
  const auto found = places_.find({own.symbol, id});
  if (found == places_.end()) return add(own.symbol, id, value);
  for (const std::size_t offset : found->second) {
    if (value_at(offset) == old)
      write_at(cubin_.elf.sections[section_].content.edit(), offset, value, "value");
  }
}

void FunctionRecords::add(std::uint32_t symbol, InfoId id, std::uint32_t value) {
  if (section_ == 0 || symbol == 0) fail("the cubin has no place for this function's resources");
  Buffer& records = cubin_.elf.sections[section_].content.edit();
  append_attribute(records, {Format::kSized, id, bytes_of(SymbolValue{symbol, value})});
  places_[{symbol, id}].push_back(records.size() - sizeof value);
}

void FunctionRecords::add_section() {
  if (section_ != 0) return;
  section_ = cubin_.module_section(".nv.info",
                                   {.sh_type = kInfoSection,
                                    .sh_link = static_cast<Elf64_Word>(cubin_.elf.symbol_section()),
                                    .sh_addralign = 4});
}

void set_shared_memory(EditableCubin& cubin, std::size_t kernel, std::uint64_t size) {
  std::size_t& shared = cubin.kernels[kernel].shared;
  if (shared == 0 && size == 0) return;
  if (shared == 0) shared = add_shared_section(cubin, kernel);
  elf::Model::Section& section = cubin.elf.sections[shared];
  if (section.size() != size) section.resize(size);
}

std::optional<std::uint16_t> small_attribute(const EditableCubin& cubin, std::size_t kernel,
                                             InfoId id) {
  std::optional<std::uint16_t> value;
  cubin.for_each_attribute_of(kernel, [&](const Attribute& attribute) {
    if (attribute.id == id) value = attribute.as<std::uint16_t>();
  });
  return value;
}

void set_attribute(EditableCubin& cubin, std::size_t kernel, const Attribute& wanted) {
  if (cubin.kernels[kernel].info == 0)
    fail("the cubin has no place for this function's attributes");
  Buffer records;
  bool is_there = false;
  cubin.for_each_attribute_of(kernel, [&](const Attribute& attribute) {
    is_there |= attribute.id == wanted.id;
    append_attribute(records, attribute.id == wanted.id ? wanted : attribute);
  });
  if (!is_there) append_attribute(records, wanted);
  cubin.elf.sections[cubin.kernels[kernel].info].content = elf::Content(std::move(records));
}

void set_small_attribute(EditableCubin& cubin, std::size_t kernel, Format format, InfoId id,
                         std::uint16_t value) {
  set_attribute(cubin, kernel, {format, id, bytes_of(value)});
}

std::optional<std::uint64_t> threads_in(const Attribute& attribute) {
  if (attribute.id != kMaxThreads && attribute.id != kRequiredThreads) return {};
  const auto [x, y, z] = attribute.as<std::array<std::uint32_t, 3>>();
  return std::uint64_t{x} * y * z;
}

std::uint64_t declared_threads(const EditableCubin& cubin, std::size_t kernel) {
  std::uint64_t threads = 0;
  cubin.for_each_attribute_of(kernel, [&](const Attribute& attribute) {
    threads = threads_in(attribute).value_or(threads);
  });
  return threads;
}

unsigned barrier_count(const EditableCubin& cubin, std::size_t kernel) {
  const std::uint64_t flags = cubin.elf.sections[cubin.kernels[kernel].text].header.sh_flags;
  return small_attribute(cubin, kernel, kBarrierCount)
      .value_or(flags >> kBarrierShift & kBarrierMask);
}

void set_barrier_count(EditableCubin& cubin, std::size_t kernel, unsigned count) {
  if (cubin.elf.header.e_ident[EI_ABIVERSION] > kLastOldAbiVersion ||
      small_attribute(cubin, kernel, kBarrierCount)) {
    return set_small_attribute(cubin, kernel, Format::kByte, kBarrierCount, count);
  }
  Elf64_Xword& flags = cubin.elf.sections[cubin.kernels[kernel].text].header.sh_flags;
  flags = (flags & ~(kBarrierMask << kBarrierShift)) | std::uint64_t{count} << kBarrierShift;
}

}  // namespace unkern::nvidia
