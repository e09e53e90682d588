#include "edit/code_map.h"

#include <algorithm>

#include "listing/function_labels.h"

namespace unkern::edit {

// A place whose label is gone goes where the next one went, or stays if no code has been added or
// taken.
CodeMap::CodeMap(const nvidia::EditableCubin& cubin, std::size_t kernel,
                 std::span<const std::uint64_t> anchors, const listing::KernelDraft& draft) {
  const std::uint64_t old_size = cubin.elf.sections[cubin.kernels[kernel].text].header.sh_size;
  std::map<std::uint64_t, std::optional<std::uint64_t>> labelled;
  for (std::size_t n = 0; n < anchors.size(); ++n) {
    const auto found = draft.anchors.find(n);
    labelled[anchors[n]] =
        found != draft.anchors.end() ? std::optional(found->second) : std::nullopt;
  }
  for (const sass::Symbol& function :
       listing::label_functions(cubin.functions_of(kernel), old_size)) {
    const auto found = draft.functions.find(function.label);
    auto& place = labelled[function.offset];
    if (found != draft.functions.end()) place = found->second;
  }

  std::uint64_t next = places_[old_size] = draft.code().size();
  for (auto place = labelled.rbegin(); place != labelled.rend(); ++place) {
    next = places_[place->first] =
        place->second.value_or(old_size == draft.code().size() ? place->first : next);
  }
  places_[0] = 0;
}

std::uint64_t CodeMap::operator()(std::uint64_t offset) const {
  if (offset > elf::kLargestImage) return offset;  // a step back past the start
  const auto& [old_offset, new_offset] = *std::prev(places_.upper_bound(offset));
  return new_offset + (offset - old_offset);
}

bool CodeMap::moves_anything() const {
  return std::ranges::any_of(places_,
                             [](const auto& place) { return place.first != place.second; });
}

}  // namespace unkern::edit
