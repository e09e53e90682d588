// What the readers of the debug sections share.
#pragma once

#include <map>

#include "nvidia/debug_addresses.h"

namespace unkern::nvidia {

/// Reads forward through a section.
class Cursor {
 public:
  explicit Cursor(Bytes bytes, std::uint64_t offset = 0) : bytes_(bytes), offset_(offset) {}

  std::uint64_t offset() const { return offset_; }
  bool done() const { return offset_ >= bytes_.size(); }
  void skip(std::uint64_t size) {
    offset_ += base::slice(bytes_, offset_, size, "debug data").size();
  }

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

struct CodePlace {
  std::size_t kernel;
  std::uint64_t offset;
};

/// A debug section with its relocations.
class DebugSection {
 public:
  DebugSection(EditableCubin& cubin, std::size_t index);

  Bytes bytes() const { return cubin_.elf.sections[index_].content.bytes(); }

  std::size_t address_size() const { return cubin_.elf.file_class().address_size(); }

  /// The code that the address at `offset` points to, if a relocation says so.
  std::optional<CodePlace> code_at(std::uint64_t offset) const;
  /// The number at `offset`, or what its relocation adds to the symbol.
  std::uint64_t number_at(std::uint64_t offset, std::size_t size) const;
  void set_number(std::uint64_t offset, std::size_t size, std::uint64_t value);

  void move_relocated_addresses(const Mover& move);
  /// `moved` tells where each relocated address is in the new bytes.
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

  EditableCubin& cubin_;
  std::size_t index_;
  std::vector<Table> tables_;
  std::vector<Site> sites_;  // of addresses, by offset
  bool changed_ = false;
};

/// How far `to` lies after `from` once both have moved. Functions that changed places give 0.
inline std::uint64_t moved_distance(const Mover& move, std::size_t kernel, std::uint64_t from,
                                    std::uint64_t to) {
  const std::uint64_t start = move(kernel, from);
  return std::max(move(kernel, to), start) - start;
}

void move_frame_addresses(DebugSection& section, const Mover& move);

/// Returns where each unit has gone, by where it was.
std::map<std::uint64_t, std::uint64_t> move_line_addresses(DebugSection& section,
                                                           const Mover& move);

}  // namespace unkern::nvidia
