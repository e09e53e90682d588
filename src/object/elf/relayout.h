// Moving sections of a linked ELF file to a new segment, so that they can grow.
//
// Code and data keep their addresses. The old place of a section is cut out of its segment and of
// the file, so the file grows by little more than the section does.
//
// The result must outlive strip, objcopy and patchelf, which lay a file out again. So it has the
// shape that a linker gives, and on which they rely:
//
// - BFD copies sections, not segments. Whatever must stay has a section header, and no two
//   segments share bytes.
// - BFD puts the program headers straight behind what precedes their segment, and lets that segment
//   start lower to match, even in another's last page. Linux before 5.18 and patchelf before 0.18
//   take them to follow the ELF header. So they stay there, and what is in their way moves.
// - BFD counts a gap behind the program headers twice if the next section has no bytes, and in a
//   debug file only notes have any. So any other first section closes up to the headers.
// - In a library or PIE, patchelf 0.14 finds what is in the way of one more program header by
//   walking the section table, which it takes to be sorted. Ours is not, so only section 1 may lie
//   there.
// - In a program with fixed addresses, patchelf 0.14 moves the dynamic section to any gap that it
//   finds before the first plain section, even in a read-only segment. So such a section, of one
//   byte, fences off the gap that a table leaves.
#pragma once

#include "object/elf/headers.h"

namespace unkern::elf {

struct SectionMove {
  std::size_t section;
  Rope content;

  // The part of the old place that stays, if any, and the name of the section that it becomes.
  std::uint64_t kept_start = 0;
  std::uint64_t kept_size = 0;
  std::string kept_name;
};

class Relayout {
 public:
  /// Chooses the new places. Throws Error, as does write().
  Relayout(const Headers& old, const std::vector<SectionMove>& moves);

  std::uint64_t address_of(std::size_t section) const { return sections_[section].sh_addr; }

  /// The new file. `edits` change no size, and have made all that points into the sections of
  /// `moves` follow them.
  Rope write(Splices edits) const;

 private:
  enum class Notes : std::uint8_t { kSlide, kLeave };
  struct DynamicEntry {
    std::uint64_t tag, value, value_offset;
  };
  /// Bytes of the old file, and their offset in the new one.
  struct Copy {
    std::uint64_t from, size, to;
  };

  void read_dynamic_section();
  bool is_dynamic_table(const Elf64_Shdr& section) const;
  bool is_fence(std::size_t section) const;
  bool is_stray(const Elf64_Shdr& section) const;
  bool can_slide(const Elf64_Shdr& section) const;
  std::vector<std::size_t> staying_in(const Elf64_Phdr& segment) const;

  void add_section(Elf64_Shdr section, std::string_view name);
  void leave_behind(const SectionMove& move);
  void take_tables_along(const Elf64_Shdr& section);
  void cut_out_old_places(const std::vector<SectionMove>& moves, bool may_split);
  void cut_out(std::uint64_t start, std::uint64_t end, bool may_split);
  void cover_notes();
  bool make_room_for_headers();
  bool clear_front(std::size_t header_count, std::size_t spare_count, Notes notes);

  void place_old_segments(std::uint64_t first_change);
  void place_new_segment();
  void place_unloaded_sections();
  void place_other_segments();

  void follow_displaced_sections(Splices& edits) const;
  Rope elf_header() const;
  Rope trailer() const;

  const Headers& old_;
  std::uint64_t page_;
  std::vector<DynamicEntry> dynamic_;

  std::vector<Elf64_Shdr> sections_;
  std::vector<Elf64_Phdr> segments_;
  Buffer new_names_;
  std::map<std::size_t, Rope> contents_;  // of the sections that the caller moves
  std::vector<std::size_t> leaving_;      // for the new segment, in its order
  std::vector<std::size_t> sliding_;      // out of the way of the program headers
  std::vector<std::size_t> unloaded_;
  std::vector<Copy> copies_;

  bool headers_lead_ = false;  // or else they begin the new segment
  std::uint64_t front_size_;   // of the start of the file, which is written anew
  Elf64_Phdr program_headers_{};
  std::uint64_t end_ = 0;  // of what has an offset so far
};

}  // namespace unkern::elf
