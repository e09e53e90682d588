// Which sections of a host program, library or object hold fatbins, or may. To a host, an
// offload bundle is a fatbin too.
#pragma once

#include "object/container/coff.h"

namespace unkern::container {

enum class Role { kOther, kLinkedCode, kRelocatableCode, kBundles, kWrappers };

/// Goes by the name, also as a Windows linker cuts it short.
Role role_of(std::string_view section);

inline bool is_fatbin_section(std::string_view name) {
  return role_of(name) != Role::kOther && role_of(name) != Role::kWrappers;
}

struct HostSection {
  std::string_view name;
  Bytes data;
};

bool is_host(Bytes file);

/// Those that may hold fatbins, in the order that numbers their images. Throws Error.
std::vector<HostSection> data_sections(Bytes host);

// A section that a patch moves in a linked file leaves a header behind, with this for the first
// letter of its name. That covers what must stay, and keeps the order of the images.
inline constexpr char kVacatedMark = '~';
bool is_vacated(std::string_view section);

/// For each section, the index of the header that it has left behind, or else its own.
std::vector<std::size_t> first_places(const coff::File& file);

}  // namespace unkern::container
