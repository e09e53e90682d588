#include "object/container/host_sections.h"

#include <numeric>

#include "object/elf/file.h"

namespace unkern::container {
namespace {

constexpr std::size_t kShortName = sizeof(coff::SectionHeader::name);

constexpr std::pair<std::string_view, Role> kRoles[] = {
    {".nv_fatbin", Role::kLinkedCode},      {"__nv_relfatbin", Role::kRelocatableCode},
    {".nvFatBinSegment", Role::kWrappers},  {".hip_fatbin", Role::kBundles},
    {".hipFatBinSegment", Role::kWrappers},
};

// Code, unwind tables and debug information are large, and no place for a fatbin.
bool may_hold_fatbins(const elf::Section& section) {
  return section.type == SHT_PROGBITS && (section.flags & SHF_EXECINSTR) == 0 &&
         !section.name.starts_with(".eh_frame") && !section.name.starts_with(".debug_") &&
         !is_vacated(section.name);
}

bool may_hold_fatbins(const coff::Section& section) {
  using Header = coff::SectionHeader;
  return (section.header.flags & (Header::kExecutable | Header::kDiscardable)) == 0 &&
         !is_vacated(section.name);
}

// A section that has moved keeps its place in the table, until patchelf sorts that. Then the header
// that it has left behind comes first, and stands for it.
std::vector<HostSection> sections_of(const elf::File& file) {
  std::vector<HostSection> sections;
  std::map<std::string_view, std::size_t> vacated;
  for (const elf::Section& section : file.sections()) {
    if (is_vacated(section.name) && vacated.emplace(section.name.substr(1), sections.size()).second)
      sections.emplace_back();
    if (!is_fatbin_section(section.name) && !may_hold_fatbins(section)) continue;
    const HostSection found{section.name, section.size == 0 ? Bytes() : file.data(section)};
    const auto first_place =
        is_fatbin_section(section.name) ? vacated.find(section.name.substr(1)) : vacated.end();
    if (first_place == vacated.end()) {
      sections.push_back(found);
    } else {
      sections[first_place->second] = found;
      vacated.erase(first_place);
    }
  }
  return sections;
}

std::vector<HostSection> sections_of(const coff::File& file) {
  const std::vector<std::size_t> places = first_places(file);
  std::vector<HostSection> sections(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    const coff::Section& section = file.sections()[i];
    if (is_fatbin_section(section.name) || may_hold_fatbins(section))
      sections[places[i]] = {section.name, section.data};
  }
  if (const auto& linked = file.linked()) sections.push_back({"", linked->trailer});
  return sections;
}

}  // namespace

Role role_of(std::string_view section) {
  for (const auto& [name, role] : kRoles) {
    if (section == name || section == name.substr(0, kShortName)) return role;
  }
  return Role::kOther;
}

bool is_vacated(std::string_view section) {
  return section.starts_with(kVacatedMark) && std::ranges::any_of(kRoles, [&](const auto& role) {
           const std::string_view rest = role.first.substr(1);
           return section.substr(1) == rest || section.substr(1) == rest.substr(0, kShortName - 1);
         });
}

bool is_host(Bytes file) { return elf::peek_machine(file) || coff::is_coff(file); }

std::vector<HostSection> data_sections(Bytes host) {
  std::vector<HostSection> sections =
      elf::peek_machine(host) ? sections_of(elf::File(host)) : sections_of(coff::File(host));
  std::erase_if(sections, [](const HostSection& section) { return section.data.empty(); });
  return sections;
}

// Those that have moved end the table, in the order of their first places.
std::vector<std::size_t> first_places(const coff::File& file) {
  const std::vector<coff::Section>& sections = file.sections();
  std::vector<std::size_t> places(sections.size());
  std::iota(places.begin(), places.end(), 0);
  for (std::size_t i = sections.size(), end = i; i-- > 0;) {
    if (!is_vacated(sections[i].name)) continue;
    const coff::Section& last = sections[end - 1];
    if (is_fatbin_section(last.name) && !last.data.empty() &&
        last.name.substr(1).starts_with(sections[i].name.substr(1)))
      places[--end] = i;
  }
  return places;
}

}  // namespace unkern::container
