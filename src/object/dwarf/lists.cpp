#include "object/dwarf/lists.h"

namespace unkern::dwarf {
namespace {

// The entries of a range list. A location list has one more, which shifts the last three.
enum ListEntry : std::uint8_t {
  kEndOfList,
  kBaseIndex,
  kIndexToIndex,
  kIndexAndLength,
  kOffsetPair,
  kBaseAddress,
  kAddressToAddress,
  kAddressAndLength,
  kDefaultLocation = 0xff,
};

}  // namespace

void note_expression(Section& section, std::uint64_t offset, std::uint64_t size) {
  constexpr std::uint64_t kPushAddress = 3;
  if (size > section.address_size() && Cursor(section.bytes(), offset).fixed(1) == kPushAddress)
    section.note_address(offset + 1);
}

void Lists::move_old_list(std::uint64_t offset, std::optional<CodePlace> base) {
  if (!seen_.insert(offset).second) return;
  const std::size_t size = section_.address_size();
  for (Cursor in(section_.bytes(), offset);;) {
    const std::uint64_t at = in.offset();
    const std::uint64_t start = section_.number_at(at, size);
    const std::uint64_t end = section_.number_at(at + size, size);
    in.skip(2 * size);
    if (start == ~std::uint64_t{0} >> (64 - 8 * size)) {
      base = section_.note_address(at + size);
      continue;
    }
    if (start == 0 && end == 0 && !section_.is_relocated(at)) return;
    if (!base || section_.is_relocated(at)) {
      section_.note_address(at);
      section_.note_address(at + size, start == end ? Side::kStart : Side::kEnd);
    } else {
      const std::uint64_t first = moved_distance(move_, *base, start, Side::kStart);
      const std::uint64_t last = std::max(first, moved_distance(move_, *base, end, Side::kEnd));
      section_.set_number(at, size, first);
      section_.set_number(at + size, size, last == 0 ? 1 : last);  // two zeros would end the list
    }
    if (kind_ == Kind::kRanges) continue;
    const std::uint64_t length = in.fixed(2);
    note_expression(section_, in.offset(), length);
    in.skip(length);
  }
}

void Lists::move_list(std::uint64_t offset, std::optional<CodePlace> base, const Indexed& indexed) {
  if (!seen_.insert(offset).second) return;
  for (Cursor in(section_.bytes(), offset);;) {
    const auto take_address = [&](Side side) {
      const std::uint64_t at = in.offset();
      in.skip(section_.address_size());
      return section_.note_address(at, side);
    };
    std::uint64_t entry = in.fixed(1);
    if (kind_ == Kind::kLocations && entry >= kBaseAddress)
      entry = entry == kBaseAddress ? std::uint64_t{kDefaultLocation} : entry - 1;
    switch (entry) {
      case kEndOfList:
        return;
      case kBaseIndex:
      case kBaseAddress:
        base = entry == kBaseIndex ? indexed(in.variable()) : take_address(Side::kStart);
        continue;
      case kIndexToIndex:
        in.variable();
        in.variable();
        break;
      case kIndexAndLength:
        move_distance(in, indexed(in.variable()), Side::kEnd);
        break;
      case kOffsetPair:
        move_distance(in, base, Side::kStart);
        move_distance(in, base, Side::kEnd);
        break;
      case kAddressToAddress:
        take_address(Side::kStart);
        take_address(Side::kEnd);
        break;
      case kAddressAndLength:
        move_distance(in, take_address(Side::kStart), Side::kEnd);
        break;
      case kDefaultLocation:
        break;
      default:
        fail("at ", Hex{in.offset()}, ": unknown entry ", Hex{entry});
    }
    if (kind_ == Kind::kLocations) in.skip(in.variable());
  }
}

void Lists::move_distance(Cursor& in, const std::optional<CodePlace>& from, Side side) {
  const std::uint64_t at = in.offset();
  const std::uint64_t old = in.variable();
  const std::uint64_t distance = from ? moved_distance(move_, *from, old, side) : old;
  if (distance != old) splices_.replace(at, in.offset() - at, Rope(encode_variable(distance)));
}

std::uint64_t Lists::find(std::uint64_t table, std::uint64_t index, std::size_t offset_size) const {
  return table + Cursor(section_.bytes(), table + index * offset_size).fixed(offset_size);
}

std::function<std::uint64_t(std::uint64_t)> Lists::finish() {
  const auto moved = splices_.mover();
  if (splices_.empty()) return moved;
  for (Cursor units(section_.bytes()); !units.done();) {
    Cursor in = units.unit();
    const std::size_t size = in.offset_size();
    splices_.overwrite_bytes(in.offset() - size,
                             bytes_of(moved(units.offset()) - moved(in.offset())).first(size));
    in.skip(4);
    std::uint64_t count = in.fixed(4);
    for (const std::uint64_t table = in.offset(); count > 0; --count) {
      const std::uint64_t at = in.offset();
      splices_.overwrite_bytes(at,
                               bytes_of(moved(table + in.fixed(size)) - moved(table)).first(size));
    }
  }
  section_.replace(splices_.apply().flatten(), moved);
  return moved;
}

}  // namespace unkern::dwarf
