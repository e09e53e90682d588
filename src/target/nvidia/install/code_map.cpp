#include "target/nvidia/install/code_map.h"

#include <algorithm>

#include "target/nvidia/listing/function_labels.h"

namespace unkern::nvidia {

// A place whose label is gone goes where the next one went, or stays if no code has been added or
// taken.
CodeMap::CodeMap(const EditableCubin& cubin, std::size_t kernel,
                 std::span<const std::uint64_t> anchors, const ir::Function& listed)
    : old_layout_(cubin.code_of(kernel).empty()
                      ? info_of(listed).layout
                      : cubin.generation().layout.for_code(cubin.code_of(kernel))),
      new_layout_(info_of(listed).layout) {
  std::map<std::size_t, std::optional<std::size_t>> labelled;
  const auto follow = [&](std::uint64_t offset, const auto& labels, const auto& name) {
    auto& place = labelled[old_layout_.index(offset)];
    if (const auto found = labels.find(name); found != labels.end())
      place = new_layout_.index(found->second);
  };
  for (std::size_t n = 0; n < anchors.size(); ++n) follow(anchors[n], listed.anchors, n);
  const CodeExtent extent = cubin.extent_of(kernel);
  for (const sass::Symbol& function : label_functions(cubin.functions_of(kernel), extent))
    follow(function.offset, listed.symbols, function.label);

  const std::size_t old_size = old_layout_.index(extent.size);
  std::size_t next = places_[old_size] = info_of(listed).words.size();
  for (auto place = labelled.rbegin(); place != labelled.rend(); ++place) {
    next = places_[place->first] =
        place->second.value_or(old_size == info_of(listed).words.size() ? place->first : next);
  }
  places_.try_emplace(0, 0);
}

std::uint64_t CodeMap::operator()(std::uint64_t offset) const {
  if (offset == 0 || offset > elf::kLargestImage) return offset;  // or a step back past the start
  const std::size_t index = old_layout_.index(offset);
  const auto& [old_place, new_place] = *std::prev(places_.upper_bound(index));
  const std::size_t moved = new_place + (index - old_place);
  if (offset == old_layout_.entry(index)) return new_layout_.entry(moved);
  return new_layout_.address(moved) + (offset - old_layout_.address(index));
}

bool CodeMap::moves_anything() const {
  return old_layout_.bundle != new_layout_.bundle ||
         std::ranges::any_of(places_,
                             [](const auto& place) { return place.first != place.second; });
}

}  // namespace unkern::nvidia
