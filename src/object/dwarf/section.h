// What the readers of the debug sections share.
#pragma once

#include "object/elf/model.h"
#include "support/rope.h"

namespace unkern::dwarf {

/// Reads forward through a section.
class Cursor {
 public:
  explicit Cursor(Bytes bytes, std::uint64_t offset = 0) : bytes_(bytes), offset_(offset) {}

  std::uint64_t offset() const { return offset_; }
  bool done() const { return offset_ >= bytes_.size(); }
  void skip(std::uint64_t size) { offset_ += slice(bytes_, offset_, size, "debug data").size(); }

  /// A little-endian number of up to 8 bytes.
  std::uint64_t fixed(std::size_t size);
  /// LEB128. Signed ones are only ever skipped.
  std::uint64_t variable();
  std::string_view string();

  /// Reads a unit's length, and returns a cursor for its content; this one passes over that.
  Cursor unit();
  /// 4 or 8 bytes: the size of the unit's length, and of the section offsets in it.
  std::size_t offset_size() const { return offset_size_; }

 private:
  Bytes bytes_;
  std::uint64_t offset_;
  std::size_t offset_size_ = 4;
};

/// LEB128.
Buffer encode_variable(std::uint64_t number);

struct CodePlace {
  std::size_t unit;  // of code; see Conventions
  std::uint64_t offset;
};

/// Where one function ends and the next starts, padding may come between the two.
enum class Side { kStart, kEnd };

/// Where the offset of a place has gone.
using Mover = std::function<std::uint64_t(CodePlace place, Side side)>;

/// How an image's debug sections say an address.
struct Conventions {
  /// Of the address that a type of relocation fills in; 0 for any other type.
  std::size_t (*address_size)(std::uint32_t type);
  /// The unit of code that a section is, if it is one.
  std::function<std::optional<std::size_t>(std::size_t section)> unit_in;
  /// Addresses stand in their places with no relocation, and are offsets in unit 0.
  bool is_linked = false;
};

/// A debug section with its relocations.
class Section {
 public:
  Section(elf::Model& elf, std::size_t index, const Conventions& conventions);
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  Bytes bytes() const { return elf_.sections[index_].content.bytes(); }

  /// Where it is loaded, if it is.
  std::uint64_t address() const { return elf_.sections[index_].header.sh_addr; }
  bool is_linked() const { return conventions_.is_linked; }
  std::size_t address_size() const { return elf_.file_class().address_size(); }

  bool is_relocated(std::uint64_t offset) const { return site_at(offset) != nullptr; }
  /// The code that the address at `offset` points to, if it does.
  std::optional<CodePlace> code_at(std::uint64_t offset) const;
  /// The same, and has move_addresses move it. A relocated one is moved in any case.
  std::optional<CodePlace> note_address(std::uint64_t offset, Side side = Side::kStart);
  /// The number at `offset`, or what its relocation adds to the symbol.
  std::uint64_t number_at(std::uint64_t offset, std::size_t size) const;
  void set_number(std::uint64_t offset, std::size_t size, std::uint64_t value);

  /// Changes the size at `offset` of the code that begins at `start`.
  void move_size(std::uint64_t offset, std::size_t size, const std::optional<CodePlace>& start,
                 const Mover& move);
  void move_addresses(const Mover& move);
  /// `moved` tells where each address is in the new bytes.
  void replace(Buffer bytes, const std::function<std::uint64_t(std::uint64_t)>& moved);
  /// Writes the relocations back, if they have changed.
  void save();

 private:
  struct Table {
    std::size_t section;
    std::vector<elf::Relocation> relocations;
  };
  struct Site {
    std::uint64_t offset;
    elf::Relocation* relocation;
    bool has_addend;
  };
  const Site* site_at(std::uint64_t offset) const;

  elf::Model& elf_;
  const Conventions& conventions_;
  std::size_t index_;
  std::vector<Table> tables_;
  std::vector<Site> sites_;  // of addresses, by offset
  std::map<std::uint64_t, Side> noted_;
  bool changed_ = false;
};

/// What a distance from a place is once both ends have moved. Functions that changed places give 0.
inline std::uint64_t moved_distance(const Mover& move, CodePlace from, std::uint64_t distance,
                                    Side side) {
  const std::uint64_t start = move(from, Side::kStart);
  return std::max(move({from.unit, from.offset + distance}, side), start) - start;
}

void move_frame_addresses(Section& section, const Mover& move);
/// Those of .eh_frame.
void move_unwinding_addresses(Section& section, const Mover& move);

struct LineRow {
  CodePlace place;
  std::string_view file;  // without its directory, unless the name has one
  std::uint32_t line;
  bool is_end;  // of a sequence
};
/// `strings` are those of .debug_line_str. The names point into them or into the section.
std::vector<LineRow> read_lines(Section& section, Bytes strings);
/// Returns where each unit has gone, by where it was.
std::map<std::uint64_t, std::uint64_t> move_line_addresses(Section& section, const Mover& move);

}  // namespace unkern::dwarf
