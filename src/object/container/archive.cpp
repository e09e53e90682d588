#include "object/container/archive.h"

#include <ar.h>

#include <cstddef>

#include "support/fail.h"

namespace unkern::container {
namespace {

constexpr std::string_view kNameEnds("\n\0", 2);

std::string_view trim_end(std::string_view text, char padding) {
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

std::string field_text(std::string_view text, int size) { return padded(text, -size); }

std::uint64_t decimal(std::string_view text, std::string_view what) {
  const auto number = parse_number(text);
  if (!number) fail(what, " is not a number");
  return *number;
}

/// The member at `offset`, with the name that its header holds.
Member read_member(Bytes archive, std::size_t offset) {
  const std::string_view header = as_text(slice(archive, offset, sizeof(ar_hdr), "header"));
  if (!header.ends_with(ARFMAG)) fail("its header has no end mark");
  const auto field = [&](std::size_t start, std::size_t size) {
    return trim_end(header.substr(start, size), ' ');
  };
  const auto size = decimal(field(offsetof(ar_hdr, ar_size), sizeof(ar_hdr::ar_size)), "its size");
  return {field(0, sizeof(ar_hdr::ar_name)),
          slice(archive, offset + sizeof(ar_hdr), size, "content")};
}

bool is_symbol_table(std::string_view name) {
  return name == "/" || name == "/SYM64/" || name.starts_with("/<");
}

// It starts with a count, and as many offsets of members.
void follow_symbol_table(Bytes archive, const Member& table, std::endian order, Splices& splices) {
  const auto moved = splices.mover();
  const std::size_t size = table.name == "/" ? 4 : 8;
  const auto shift = [&](std::size_t byte) {
    return 8 * (order == std::endian::big ? size - 1 - byte : byte);
  };
  const auto number_at = [&](std::size_t index) {
    const Bytes bytes = slice(table.data, index * size, size, "symbol table");
    std::uint64_t number = 0;
    for (std::size_t byte = 0; byte < size; ++byte)
      number |= std::uint64_t{bytes[byte]} << shift(byte);
    return number;
  };
  Buffer offsets;
  for (std::uint64_t i = 1; i <= number_at(0); ++i) {
    const std::uint64_t offset = moved(number_at(i));
    if (size == 4 && offset >> 32 != 0) fail("the archive would outgrow its symbol table");
    for (std::size_t byte = 0; byte < size; ++byte) offsets.push_back(offset >> shift(byte));
  }
  splices.overwrite_bytes(offset_in(archive, table.data) + size, offsets);
}

// The symbol table comes first. A Windows library has a second one, in the other byte order.
void follow_members(Bytes archive, Splices& splices) {
  const bool is_bsd = as_text(archive).substr(SARMAG, sizeof(ar_hdr) + 16).find("__.SYMDEF") !=
                      std::string_view::npos;
  if (is_bsd && splices.mover()(archive.size()) != archive.size())
    fail("a member cannot change its size under a BSD symbol table");
  std::size_t offset = SARMAG;
  for (const std::endian order : {std::endian::big, std::endian::little}) {
    const Member table = read_member(archive, offset);
    if (table.name != "/" && table.name != "/SYM64/") return;
    follow_symbol_table(archive, table, order, splices);
    offset += sizeof(ar_hdr) + align_up(table.data.size(), 2);
  }
}

}  // namespace

bool is_archive(Bytes bytes) { return as_text(bytes).starts_with(ARMAG); }

bool is_thin_archive(Bytes bytes) { return as_text(bytes).starts_with("!<thin>\n"); }

Buffer make_archive(std::span<const Buffer> files) {
  std::string archive = ARMAG;
  for (std::size_t i = 0; i < files.size(); ++i) {
    put(archive, field_text(concat(i, "/"), offsetof(ar_hdr, ar_size)),
        field_text(concat(files[i].size()), sizeof(ar_hdr::ar_size)), ARFMAG, as_text(files[i]),
        files[i].size() % 2 != 0 ? "\n" : "");
  }
  return {archive.begin(), archive.end()};
}

Rope replace_members(Bytes archive, std::span<const std::pair<Bytes, Rope>> members) {
  Splices splices(archive);
  auto next = members.begin();
  for (std::size_t offset = SARMAG; next != members.end();) {
    const Bytes old = read_member(archive, offset).data;
    const std::size_t start = offset + sizeof(ar_hdr);
    const std::size_t end = std::min(start + old.size() + old.size() % 2, archive.size());
    if (next->first.data() < old.data() + old.size()) {
      Rope content(old.first(next->first.data() - old.data()));  // a BSD name
      content.append(next++->second);
      const std::string size = field_text(concat(content.size()), sizeof(ar_hdr::ar_size));
      if (content.size() % 2 != 0) content.append(as_bytes("\n"));
      splices.overwrite_bytes(offset + offsetof(ar_hdr, ar_size), as_bytes(size));
      splices.replace(start, end - start, std::move(content));
    }
    offset = end;
  }
  follow_members(archive, splices);
  return splices.apply();
}

ArchiveReader::ArchiveReader(Bytes archive) : archive_(archive), offset_(SARMAG) {}

std::optional<Member> ArchiveReader::next() {
  const auto place = [&] { return concat("archive member at ", Hex{offset_}); };
  std::optional<Member> found;
  while (!found && offset_ < archive_.size()) {
    within(place, [&] {
      const Member member = read_member(archive_, offset_);
      if (member.name == "//") {
        long_names_ = as_text(member.data);
      } else if (!is_symbol_table(member.name)) {
        found = with_full_name(member);
      }
      const std::size_t end = offset_ + sizeof(ar_hdr) + member.data.size();
      offset_ = std::min(end + end % 2, archive_.size());
    });
  }
  return found;
}

Member ArchiveReader::with_full_name(Member member) const {
  auto& [name, data] = member;
  if (name.starts_with("#1/")) {  // BSD: the name leads the content
    const std::uint64_t length = decimal(name.substr(3), "its name's length");
    name = trim_end(as_text(slice(data, 0, length, "name")), '\0');
    data = data.subspan(length);
  } else if (name.starts_with('/')) {  // it is in the name table: a line, or on Windows a C string
    const std::uint64_t start = decimal(name.substr(1), "its name's offset");
    if (start >= long_names_.size()) fail("its name lies past the end of the name table");
    name = long_names_.substr(start, long_names_.find_first_of(kNameEnds, start) - start);
  }
  name = trim_end(name, '/');
  return member;
}

}  // namespace unkern::container
