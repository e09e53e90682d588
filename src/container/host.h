// Making room for fatbins in the ELF file of a host program, library or object.
//
// The runtime finds a fatbin through a wrapper, and cuobjdump by reading the first section that is
// named for them. So when one outgrows its place, its whole section moves to the end of the file,
// and the section's header, the wrappers and the symbols are pointed there. In a linked file, a new
// segment loads it. No address of anything else changes.
#pragma once

#include <optional>

#include "base/rope.h"
#include "elf/file.h"

namespace unkern::container {

class Host {
 public:
  explicit Host(Bytes file);

  /// How many bytes the fatbin at `offset` has in its place: its own, and the zeros after them.
  /// Empty unless it could also be moved.
  std::optional<std::uint64_t> room_to_grow(std::uint64_t offset, std::uint64_t size) const;

  /// `with` may be longer than `size` only if the fatbin has room_to_grow.
  void replace(std::uint64_t offset, std::uint64_t size, base::Rope with);

  base::Rope finish() &&;

 private:
  struct FatbinSection {
    std::size_t index;
    Elf64_Shdr old;
    base::Splices splices;
    bool grows = false;

    // Once it has moved.
    Elf64_Shdr moved{};
    std::function<std::uint64_t(std::uint64_t)> new_offset;

    bool holds(std::uint64_t address) const { return address - old.sh_addr < old.sh_size; }
  };

  template <typename T>
  T read(std::uint64_t offset) const {
    return base::read<T>(file_, offset, "host file");
  }
  template <typename T, typename Visitor>
  void for_each_entry(std::uint32_t section_type, Visitor visit) const;

  std::uint64_t header_offset(std::size_t section) const {
    return header_.e_shoff + section * sizeof(Elf64_Shdr);
  }
  std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  std::optional<std::size_t> section_at(std::uint64_t offset) const;
  void find_pointers();
  std::uint64_t new_address(std::uint64_t address) const;

  bool is_reached_only_by_wrappers(const FatbinSection& section) const;
  bool is_own_segment(const Elf64_Phdr& segment) const;
  base::Rope lay_out_tail(std::uint64_t offset, std::uint64_t address);
  base::Rope move_in_object();
  base::Rope move_in_program();
  void follow_symbols();
  void follow_pointers();

  Bytes file_;
  base::Splices splices_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Shdr> headers_;
  std::vector<Elf64_Phdr> segments_;
  std::vector<FatbinSection> sections_;
  std::size_t wrappers_ = 0;  // the index of their section

  // In a linked file: where the wrappers keep the addresses of fatbins, and those addresses.
  std::map<std::uint64_t, std::uint64_t> pointers_;
  // Where the addends of relative relocations are, by the address that they fill in.
  std::map<std::uint64_t, std::uint64_t> addends_;
};

}  // namespace unkern::container
