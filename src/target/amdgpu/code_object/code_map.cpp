#include "target/amdgpu/code_object/code_map.h"

#include "support/common_items.h"
#include "support/digest.h"

namespace unkern::amdgpu {
namespace {

using Matches = std::vector<std::pair<std::size_t, std::size_t>>;

struct Outline {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> digests;  // of each instruction, less any address in it
};

Outline outline_of(const gcn::Decoder& decoder, Bytes code) {
  Outline outline;
  const auto add = [&](std::uint64_t at, const gcn::Instruction& instruction) {
    Bytes bytes = code.subspan(at, instruction.size);
    const bool is_scalar = instruction.word.get(30, 2) == 0b10;
    if (is_scalar) bytes = bytes.first(instruction.literal_offset());
    if (instruction.role == gcn::Role::kBranch) bytes = bytes.subspan(sizeof(std::int16_t));
    outline.offsets.push_back(at);
    outline.digests.push_back(digest_of(bytes));
  };
  for_each_instruction(decoder, code, {}, add, [](Extent /*data*/) {});
  return outline;
}

// Most edits only insert, and for those this is exact however the code repeats itself.
Matches match_in_order(std::span<const std::uint64_t> old, std::span<const std::uint64_t> fresh) {
  Matches matches;
  for (std::size_t i = 0; i < fresh.size() && matches.size() < old.size(); ++i) {
    if (fresh[i] == old[matches.size()]) matches.emplace_back(matches.size(), i);
  }
  return matches;
}

}  // namespace

CodeMap::CodeMap(std::uint64_t old_size, std::uint64_t new_size) {
  add_label(0, 0);
  add_label(old_size, new_size);
}

void CodeMap::add_label(std::uint64_t old_offset, std::uint64_t new_offset) {
  if (labels_.size() >= 2 && old_offset > labels_.rbegin()->first) return;
  places_[old_offset] = labels_.emplace(old_offset, new_offset).first->second;
}

void CodeMap::add_matches(const gcn::Decoder& decoder, Bytes old_code, Bytes new_code) {
  const Outline old = outline_of(decoder, old_code);
  const Outline fresh = outline_of(decoder, new_code);
  Matches matches = match_in_order(old.digests, fresh.digests);
  if (matches.size() < old.digests.size()) matches = common_items(old.digests, fresh.digests);
  for (const auto& [before, after] : matches) {
    if (likely(old.offsets[before]) != fresh.offsets[after])
      places_.emplace(old.offsets[before], fresh.offsets[after]);
  }
}

std::optional<std::uint64_t> CodeMap::certain(std::uint64_t offset) const {
  if (const auto found = labels_.find(offset); found != labels_.end()) return found->second;
  return moves_anything() ? std::nullopt : std::optional(offset);
}

// What lies between two known places keeps its distance from the first, as far as there is room.
std::uint64_t CodeMap::likely(std::uint64_t offset) const {
  const auto next = places_.upper_bound(offset);
  if (next == places_.begin()) return offset;
  const auto [old_place, new_place] = *std::prev(next);
  const std::uint64_t place = new_place + (offset - old_place);
  return next == places_.end() ? place : std::min(place, std::max(new_place, next->second));
}

bool CodeMap::moves_anything() const {
  return std::ranges::any_of(places_,
                             [](const auto& place) { return place.first != place.second; });
}

}  // namespace unkern::amdgpu
