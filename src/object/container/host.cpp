#include "object/container/host.h"

#include <set>

#include "object/container/bundle.h"
#include "object/container/fatbin.h"
#include "support/fail.h"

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

// Code that is given a fatbin points at its start, and reads its size from its first 16 bytes.
constexpr std::uint64_t kHeadSize = sizeof(FatbinHeader);
// Many numbers fall within a large section. Only those that would lead to a fatbin's headers, or
// just past them, are taken for addresses.
constexpr std::uint64_t kReachOfNumbers = 128;

// Each has the zeros behind it for its own. What cannot be read counts as one fatbin.
std::vector<Range> split_into_fatbins(Bytes section) {
  std::vector<Range> fatbins;
  const auto skip_zeros = [&](std::uint64_t at) {
    return std::min(as_text(section).find_first_not_of('\0', at), section.size());
  };
  for (std::uint64_t at = skip_zeros(0); at < section.size(); at = fatbins.back().end) {
    const Bytes rest = section.subspan(at);
    std::uint64_t size = rest.size();
    if (has_bundle_magic(rest)) {
      size = Bundle(section, at).stored().size();
    } else if (has_fatbin_magic(rest)) {
      size = kHeadSize + std::min(read_fatbin_header(section, at).entries_size, size);
    }
    fatbins.push_back({at, skip_zeros(at + size)});
  }
  return fatbins;
}

const Range& fatbin_at(const std::vector<Range>& fatbins, std::uint64_t place) {
  const auto next = std::ranges::upper_bound(fatbins, place, {}, &Range::start);
  return next == fatbins.begin() ? *next : next[-1];
}

std::string describe_user(const elf::Reference& reference) {
  return concat("what is at address ", Hex{reference.place}, " refers to it without a wrapper");
}

[[noreturn]] void refuse_old_copy(std::uint64_t offset, std::string_view cause) {
  fail("fatbin at ", Hex{offset}, ": ", cause,
       ", and the program reads the copy from before an earlier patch moved its section; "
       "patch it first, in the original file");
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
  sections_.push_back({index, name, offset_in(file_, data), data.size(), address, Splices(data)});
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
    const auto head = read_at<WrapperHead>(wrappers, at, "wrapper");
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

Host::FatbinSection& Host::mutable_section_at(std::uint64_t offset) {
  return sections_[section_at(offset) - sections_.data()];
}

std::vector<elf::Reference> Host::other_references(const std::vector<Range>& fatbins,
                                                   std::uint64_t address,
                                                   std::uint64_t size) const {
  if (fatbins.empty()) return {};
  std::vector<Reference> references = find_references(address, address + size);
  std::erase_if(references, [&](const Reference& reference) {
    const std::uint64_t place = reference.target - address;
    return wrapped_.contains(reference.place) ||
           (reference.kind == Reference::Kind::kNumber &&
            place - fatbin_at(fatbins, place).start > kReachOfNumbers);
  });
  // The end of a section is also the start of the next. It counts only as the end of a range.
  const auto is_inside = [&](const Reference& r) { return r.target != address + size; };
  if (std::ranges::none_of(references, is_inside)) references.clear();
  return references;
}

const Host::Users& Host::users_of(FatbinSection& section) {
  if (section.users) return *section.users;
  Users users;
  if (!is_linked_) return section.users.emplace(users);
  const std::vector<Range> fatbins =
      split_into_fatbins(file_.subspan(section.offset, section.size));
  // One with no wrapper is found in some other way, maybe one that no search shows. If the section
  // has moved before, that way leads to the copy which stayed behind.
  std::set<std::uint64_t> wrapped;
  for (const auto& [slot, target] : wrapped_) wrapped.insert(target - section.address);
  for (const auto& [start, end] : fatbins) {
    if (!wrapped.contains(start) && !section.was_moved)
      users.pins[start] = {end, "no wrapper points to it"};
  }

  users.followers = other_references(fatbins, section.address, section.size);
  const auto can_follow = [&](const Reference& reference) {
    const std::uint64_t place = reference.target - section.address;
    const Range& fatbin = fatbin_at(fatbins, place);
    if (users.pins.contains(fatbin.start)) return false;
    if (reference.kind == Reference::Kind::kAccess) return place - fatbin.start < kHeadSize;
    // A pointer to the section's start may be meant as the end of an array before it.
    return (reference.kind == Reference::Kind::kPointer ||
            reference.kind == Reference::Kind::kLea) &&
           place == fatbin.start && (place != 0 || !section.adjoins_data);
  };
  if (!std::ranges::all_of(users.followers, can_follow)) {
    for (const Reference& reference : std::exchange(users.followers, {})) {
      const Range& fatbin = fatbin_at(fatbins, reference.target - section.address);
      users.pins.try_emplace(fatbin.start, Pin{fatbin.end, describe_user(reference)});
    }
  }
  return section.users.emplace(std::move(users));
}

std::string Host::find_pin(std::uint64_t offset) {
  FatbinSection& section = mutable_section_at(offset);
  const Users& users = users_of(section);
  const auto pin = users.pins.find(offset - section.offset);
  return pin == users.pins.end() ? "" : pin->second.cause;
}

void Host::check_for_old_copy(std::uint64_t offset, std::uint64_t size) const {
  const Bytes fatbin = file_.subspan(offset, size);
  for (const auto& [remnant, address] : remnants_) {
    const std::vector<Range> copies = split_into_fatbins(remnant);
    const auto is_copy = [&, bytes = remnant](const Range& range) {
      return as_text(bytes).substr(range.start).starts_with(as_text(fatbin));
    };
    if (std::ranges::none_of(copies, is_copy)) continue;
    for (const Reference& reference : other_references(copies, address, remnant.size())) {
      if (is_copy(fatbin_at(copies, reference.target - address)))
        refuse_old_copy(offset, describe_user(reference));
    }
  }
}

Host::Room Host::room_for(std::uint64_t offset, std::uint64_t size) const {
  const FatbinSection* section = section_at(offset);
  const bool has_moved = section != nullptr && section->was_moved;
  const auto points_here = [&](const auto& pointer) { return offset_of(pointer.second) == offset; };
  if (is_linked_ && std::ranges::none_of(wrapped_, points_here)) {
    if (has_moved) refuse_old_copy(offset, "no wrapper points to it");
    return {size, "no wrapper points to it"};
  }
  if (section == nullptr) return {size, "its section holds other data too"};
  if (has_moved) check_for_old_copy(offset, size);
  // The zeros after it are its own too.
  const std::string_view rest =
      as_text(file_).substr(offset, section->offset + section->size - offset);
  return {std::min(rest.find_first_not_of('\0', size), rest.size()), std::string(obstacle_)};
}

bool Host::ends_section(std::uint64_t offset, std::uint64_t size) const {
  const FatbinSection* section = section_at(offset);
  return section != nullptr && offset + size == section->offset + section->size;
}

void Host::replace(std::uint64_t offset, std::uint64_t size, Rope with) {
  if (section_at(offset) != nullptr) {
    FatbinSection& section = mutable_section_at(offset);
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

Range Host::vacate(FatbinSection& section) {
  const std::map<std::uint64_t, Pin>& pins = users_of(section).pins;
  Range kept{};
  if (!pins.empty()) kept = {pins.begin()->first, pins.rbegin()->second.end};
  if (!can_search_code_ && !section.was_moved) kept = {0, section.size};
  for (const auto& [start, end] : {Range{0, kept.start}, Range{kept.end, section.size}}) {
    Rope zeros;
    zeros.pad_to(end - start);
    if (start != end) splices_.replace(section.offset + start, end - start, zeros);
  }
  return kept;
}

void Host::follow_references() {
  for (const auto& [slot, target] : wrapped_) {
    if (new_address(target) != target) set_pointer(slot, new_address(target));
  }
  for (FatbinSection& section : sections_) {
    for (const auto& [kind, place, target] : users_of(section).followers) {
      if (kind == Reference::Kind::kPointer) {
        set_pointer(place, new_address(target));
        continue;
      }
      const std::optional<std::uint64_t> field = offset_of(place);
      const auto distance = static_cast<std::int64_t>(
          read<std::int32_t>(field.value_or(file_.size())) + new_address(target) - target);
      if (!field || !std::in_range<std::int32_t>(distance)) {
        fail(section.name, " has grown, and the code at address ", Hex{place},
             " would not reach its new place");
      }
      splices_.overwrite(*field, static_cast<std::int32_t>(distance));
    }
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
