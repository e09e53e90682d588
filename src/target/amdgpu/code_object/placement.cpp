// A function that grows first uses up the padding behind it. Whatever lies further on then moves by
// a multiple of 256 bytes, or of the section's alignment, so that kernels, aligned loops and data
// all stay aligned. The padding that ends a section is kept whole: instructions are fetched ahead.

#include "target/amdgpu/code_object/placement.h"

namespace unkern::amdgpu {
namespace {

constexpr std::uint64_t kLargestStep = 2 << 20;  // a huge page

}  // namespace

Placement::Placement(CodeObject& object, const std::map<std::size_t, NewCode>& changes)
    : object_(object),
      slots_(object.functions.size()),
      section_shifts_(object.elf.sections.size()) {
  const std::vector<FunctionSymbol>& functions = object.functions;
  for (std::size_t first = 0, end = 0; first < functions.size(); first = end) {
    while (end < functions.size() && functions[end].section == functions[first].section) ++end;
    place_section(first, end, changes);
  }
  if (!object.is_linked()) return;
  section_shifts_ = elf::paged_shifts(object.elf);
  for (std::size_t i = 0; i < section_shifts_.size(); ++i)
    shifts_anything_ |= object.is_loaded(i) && section_shifts_[i] != 0;
}

void Placement::place_section(std::size_t first, std::size_t end,
                              const std::map<std::size_t, NewCode>& changes) {
  const std::size_t index = object_.functions[first].section;
  elf::Model::Section& section = object_.elf.sections[index];
  const Bytes bytes = section.content.bytes();
  const std::uint64_t step = std::max<std::uint64_t>(kEntryAlignment, section.header.sh_addralign);
  Splices splices(bytes);
  std::uint64_t shift = 0;
  for (std::size_t i = first; i < end; ++i) {
    const FunctionSymbol& function = object_.functions[i];
    Slot& slot = slots_[i] = {.size = function.code.size(), .shift = shift, .shift_behind = shift};
    const auto change = changes.find(i);
    if (change == changes.end()) continue;
    slot.size = change->second.code.size();
    if (change->second.map.moves_anything()) slot.map = &change->second.map;
    rearranges_ |= slot.map != nullptr;

    const std::uint64_t start = function.address - object_.address_of(index);
    Rope content(change->second.code);
    if (slot.size != function.code.size()) {
      if (step > kLargestStep) fail(printable(section.name), ": bad alignment");
      shifts_anything_ = true;
      slot.padding = spare_padding(i);
      const std::uint64_t room = function.code.size() + slot.padding;
      const std::uint64_t growth =
          slot.size > room ? align_up(slot.size - room, step) : -((room - slot.size) / step * step);
      const Bytes behind = bytes.subspan(start + function.code.size());
      const bool has_filler = padding_size(behind) != 0 && (slot.padding != 0 || i + 1 == end);
      const auto word = has_filler ? read_at<std::uint32_t>(behind, 0, "padding") : kNop;
      if (!behind.empty())
        content.append(Rope(make_padding(start + slot.size, start + room + growth, word)));
      slot.shift_behind = shift += content.size() - room;
    }
    splices.replace(start, function.code.size() + slot.padding, std::move(content));
  }
  if (splices.empty()) return;
  old_contents_.emplace(index,
                        std::exchange(section.content, elf::Content(splices.apply().flatten())));
}

// It is padding only if one word fills all the way to the next function, and no symbol is there.
std::uint64_t Placement::spare_padding(std::size_t index) const {
  if (index + 1 == object_.functions.size()) return 0;
  const FunctionSymbol& function = object_.functions[index];
  const FunctionSymbol& next = object_.functions[index + 1];
  if (next.section != function.section) return 0;
  const std::uint64_t end = is_old_header(next.descriptor) ? next.descriptor_address : next.address;
  const Bytes gap = object_.elf.sections[function.section].content.bytes().subspan(
      function.end() - object_.address_of(function.section), end - function.end());
  return padding_size(gap) == gap.size() && !object_.has_symbol_in(function.end(), end) ? gap.size()
                                                                                        : 0;
}

bool Placement::moves_within(std::size_t section) const {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (object_.functions[i].section == section && slots_[i].map != nullptr) return true;
  }
  return false;
}

std::span<std::uint8_t> Placement::code_of(std::size_t index) {
  const FunctionSymbol& function = object_.functions[index];
  const std::uint64_t offset = function.address - object_.address_of(function.section);
  return std::span(object_.elf.sections[function.section].content.edit())
      .subspan(offset + slots_[index].shift, slots_[index].size);
}

std::uint64_t Placement::address_of(std::size_t index) const {
  const FunctionSymbol& function = object_.functions[index];
  return function.address + slots_[index].shift + section_shifts_[function.section];
}

std::optional<std::size_t> Placement::function_before(std::size_t section,
                                                      std::uint64_t address) const {
  const std::vector<FunctionSymbol>& functions = object_.functions;
  const auto after = std::ranges::upper_bound(functions, address, {}, &FunctionSymbol::address);
  if (after == functions.begin() || std::prev(after)->section != section) return {};
  return after - functions.begin() - 1;
}

std::uint64_t Placement::likely(std::size_t section, std::uint64_t address,
                                dwarf::Side side) const {
  if (!object_.is_loaded(section)) return address;
  const std::uint64_t byte = side == dwarf::Side::kEnd ? address - 1 : address;
  const auto index = function_before(section, byte);
  if (!index) return address + section_shifts_[section];
  const FunctionSymbol& function = object_.functions[*index];
  const Slot& slot = slots_[*index];
  if (byte >= function.end() + slot.padding)
    return address + slot.shift_behind + section_shifts_[section];
  const std::uint64_t offset = std::min(address, function.end()) - function.address;
  return address_of(*index) + (slot.map != nullptr ? slot.map->likely(offset) : offset);
}

std::optional<std::uint64_t> Placement::certain(std::uint64_t address) const {
  const std::size_t section = object_.section_at(address);
  if (section == 0) return shifts_anything_ ? std::nullopt : std::optional(address);
  const auto index = function_before(section, address);
  if (!index || slots_[*index].map == nullptr ||
      address >= object_.functions[*index].end() + slots_[*index].padding)
    return likely(section, address, dwarf::Side::kStart);
  const auto offset = slots_[*index].map->certain(address - object_.functions[*index].address);
  return offset ? std::optional(address_of(*index) + *offset) : std::nullopt;
}

std::vector<Placement::Landmark> Placement::landmarks() const {
  std::vector<Landmark> found;
  std::map<std::size_t, std::uint64_t> descriptors;  // their bytes in each section
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const FunctionSymbol& function = object_.functions[i];
    descriptors[function.descriptor_section] += function.descriptor.size();
    if (!function.descriptor.empty()) continue;
    found.push_back({function.address});
    if (slots_[i].map == nullptr) found.back().shift = address_of(i) - function.address;
  }
  for (const std::size_t index : object_.loaded_sections()) {
    const elf::Model::Section& section = object_.elf.sections[index];
    const std::uint64_t base = object_.address_of(index);
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) {
      for (const auto& [start, size] : object_.between_functions(index)) {
        const std::uint64_t last = base + start + size - 1;
        if (is_data(index, {start, size}))
          found.push_back({base + start, likely(index, last, dwarf::Side::kStart) - last});
      }
    } else if ((section.header.sh_type == SHT_PROGBITS || section.header.sh_type == SHT_NOBITS) &&
               section.header.sh_size > descriptors[index] && section.name != ".relro_padding") {
      found.push_back({base, section_shifts_[index]});
    }
  }
  std::erase_if(found, [&](const Landmark& landmark) {
    return object_.section_at(landmark.address) >= object_.first_added_section;
  });
  return found;
}

// Of a stretch between functions, as it was. A v2 kernel's header ends one.
bool Placement::is_data(std::size_t section, Extent stretch) const {
  const auto old = old_contents_.find(section);
  Bytes bytes = (old != old_contents_.end() ? old->second : object_.elf.sections[section].content)
                    .bytes()
                    .subspan(stretch.offset, stretch.size);
  const FunctionSymbol* next = object_.function_at(object_.address_of(section) + stretch.end());
  if (next != nullptr && is_old_header(next->descriptor) && bytes.size() >= kOldHeaderSize)
    bytes = bytes.first(bytes.size() - kOldHeaderSize);
  while (const std::size_t size = padding_size(bytes)) bytes = bytes.subspan(size);
  return !bytes.empty();
}

}  // namespace unkern::amdgpu
