#include "target/nvidia/cubin/companions.h"

namespace unkern::nvidia {

bool is_companion(std::string_view section_name) {
  return section_name.starts_with(".nv.capmerc") || section_name.starts_with(".nv.merc");
}

// They come last. One that does not is left as an inactive header, so that nothing is renumbered.
void drop_companions(elf::Model& elf) {
  while (is_companion(elf.sections.back().name) && elf.sections.size() > 1) elf.sections.pop_back();
  for (elf::Model::Section& section : elf.sections) {
    if (is_companion(section.name)) section = {};
  }
}

}  // namespace unkern::nvidia
