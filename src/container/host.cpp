#include "container/host.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "container/bundle.h"
#include "container/fatbin.h"

namespace unkern::container {
namespace {

// A wrapper is this, a pointer to its fatbin, and in version 2 one to a list of the fatbins that it
// was linked from.
struct WrapperHead {
  std::uint32_t magic;
  std::uint32_t version;
};
constexpr std::uint32_t kCudaWrapper = 0x466243b1;
constexpr std::uint32_t kHipWrapper = 0x48495046;

std::uint64_t size_of_fatbin(Bytes bytes, std::size_t at) {
  if (has_bundle_magic(bytes.subspan(at))) return Bundle(bytes, at).stored().size();
  return sizeof(FatbinHeader) + read_fatbin_header(bytes, at).entries_size;
}

}  // namespace

std::int64_t Host::FatbinSection::new_addend(std::uint64_t symbol, std::int64_t addend,
                                             std::int64_t bias) const {
  const std::uint64_t target = symbol + addend + bias;
  if (static_cast<std::int64_t>(target) < 0) return addend;
  return static_cast<std::int64_t>(new_offset(target) - bias - new_offset(symbol));
}

Host::FatbinSection& Host::add_section(std::size_t index, std::string_view name, Bytes data,
                                       std::uint64_t address) {
  const std::uint64_t offset = data.data() - file_.data();
  sections_.push_back({index, name, offset, data.size(), address, base::Splices(data)});
  return sections_.back();
}

const Host::FatbinSection* Host::section_at(std::uint64_t offset) const {
  const auto found = std::ranges::find_if(sections_, [&](const FatbinSection& section) {
    return offset - section.offset < section.size;
  });
  return found == sections_.end() ? nullptr : &*found;
}

const Host::FatbinSection* Host::section_numbered(std::size_t index) const {
  const auto found = std::ranges::find(sections_, index, &FatbinSection::index);
  return found == sections_.end() ? nullptr : &*found;
}

void Host::read_wrappers(Bytes wrappers, std::uint64_t address, std::size_t pointer_size,
                         const std::function<std::uint64_t(std::uint64_t)>& pointer_at) {
  const std::size_t wrapper_size = sizeof(WrapperHead) + 2 * pointer_size;
  for (std::uint64_t at = 0; at + wrapper_size <= wrappers.size(); at += pointer_size) {
    const auto head = base::read<WrapperHead>(wrappers, at, "wrapper");
    if (head.magic != kCudaWrapper && head.magic != kHipWrapper) continue;
    const std::uint64_t slot = address + at + sizeof head;
    wrapped_[slot] = pointer_at(slot);
    if (head.version != 2) continue;
    for (std::uint64_t part = pointer_at(slot + pointer_size); part != 0 && pointer_at(part) != 0;
         part += pointer_size) {
      if (!wrapped_.emplace(part, pointer_at(part)).second) break;
    }
  }
}

Host::Room Host::room_for(std::uint64_t offset, std::uint64_t size) const {
  const FatbinSection* section = section_at(offset);
  const auto points_here = [&](const auto& pointer) { return offset_of(pointer.second) == offset; };
  if (is_linked_ && std::ranges::none_of(wrapped_, points_here)) {
    if (section != nullptr && section->was_moved) {
      base::fail(
          "fatbin at ", base::Hex{offset},
          ": no wrapper points to it, and the program reads the copy "
          "from before an earlier patch moved its section; patch it first, in the original file");
    }
    return {size, "no wrapper points to it"};
  }
  if (section == nullptr) return {size, "its section holds other data too"};
  // The zeros after it are its own too.
  const std::string_view rest =
      as_text(file_).substr(offset, section->offset + section->size - offset);
  return {std::min(rest.find_first_not_of('\0', size), rest.size()), obstacle_};
}

bool Host::ends_section(std::uint64_t offset, std::uint64_t size) const {
  const FatbinSection* section = section_at(offset);
  return section != nullptr && offset + size == section->offset + section->size;
}

void Host::replace(std::uint64_t offset, std::uint64_t size, base::Rope with) {
  if (const FatbinSection* found = section_at(offset)) {
    FatbinSection& section = sections_[found - sections_.data()];
    section.grows |= with.size() > size;
    section.splices.replace(offset - section.offset, size, with);
  }
  if (with.size() > size) return;
  with.pad_to(size);
  splices_.replace(offset, size, std::move(with));
}

void Host::choose_sections_to_move() {
  const bool any_grows = std::ranges::any_of(sections_, &FatbinSection::grows);
  std::erase_if(sections_, [&](const FatbinSection& section) {
    return !section.grows && !(any_grows && section.was_moved);
  });
  for (FatbinSection& section : sections_) section.new_offset = section.splices.mover();
}

bool Host::are_all_wrapped(const FatbinSection& section) const {
  std::set<std::uint64_t> starts;
  for (const auto& [slot, address] : wrapped_) starts.insert(address - section.address);
  const Bytes bytes = file_.subspan(section.offset, section.size);
  for (std::size_t at = 0;
       (at = as_text(bytes).find_first_not_of('\0', at)) != std::string_view::npos;) {
    if (!starts.contains(at)) return false;
    at += size_of_fatbin(bytes, at);
  }
  return true;
}

// If anything but a wrapper may point into it, its old bytes must stay.
void Host::vacate(const FatbinSection& section, Notes& notes) {
  const auto is_stray = [&](const auto& pointer) {
    return !wrapped_.contains(pointer.first) && section.holds(pointer.second);
  };
  if (const auto stray = std::ranges::find_if(relocated_, is_stray); stray != relocated_.end()) {
    notes.push_back(base::concat(section.name, " has moved, and the pointer at address ",
                                 base::Hex{stray->first},
                                 ", which is in no wrapper, still leads to the old code"));
  } else if (!is_linked_ || are_all_wrapped(section)) {
    base::Rope zeros;
    zeros.pad_to(section.size);
    splices_.replace(section.offset, section.size, zeros);
  }
}

std::uint64_t Host::new_address(std::uint64_t address) const {
  for (const FatbinSection& section : sections_) {
    if (section.holds(address))
      return section.new_address + section.new_offset(address - section.address);
  }
  return address;
}

}  // namespace unkern::container
