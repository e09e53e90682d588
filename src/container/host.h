// Making room for fatbins in a host program, library or object.
//
// The runtime finds a fatbin through a wrapper, and cuobjdump by reading the first section that is
// named for them. So when one outgrows its place, its whole section is given a new one, and all
// that points into it follows. No address of anything else changes. This class keeps track of the
// sections and the wrappers; one for each file format says where a section goes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/rope.h"

namespace unkern::container {

using Notes = std::vector<std::string>;

class Host {
 public:
  struct Room {
    std::uint64_t size;         // that the fatbin has in its place
    std::string_view obstacle;  // why it cannot be given more; empty if it can
  };

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  Room room_for(std::uint64_t offset, std::uint64_t size) const;

  bool ends_section(std::uint64_t offset, std::uint64_t size) const;

  /// `with` may be longer than `size` only if room_for knows of no obstacle, and shorter only at
  /// the end of a section.
  void replace(std::uint64_t offset, std::uint64_t size, base::Rope with);

  /// The new file. Call it once.
  virtual base::Rope finish(Notes& notes) = 0;

 protected:
  struct FatbinSection {
    std::size_t index;
    std::string_view name;
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t address;
    base::Splices splices;
    bool was_moved = false;  // by an earlier patch
    bool grows = false;

    // Once it has its new place.
    std::uint64_t new_address = 0;
    std::function<std::uint64_t(std::uint64_t)> new_offset;

    bool holds(std::uint64_t target) const { return target - address < size; }

    /// For a relocation that reaches `addend` + `bias` bytes past the symbol at `symbol`.
    std::int64_t new_addend(std::uint64_t symbol, std::int64_t addend, std::int64_t bias) const;
  };

  explicit Host(Bytes file) : file_(file), splices_(file) {}

  template <typename T>
  T read(std::uint64_t offset) const {
    return base::read<T>(file_, offset, "host file");
  }

  /// Where the file holds what is loaded at an address. An object has none.
  virtual std::optional<std::uint64_t> offset_of(std::uint64_t /*address*/) const { return {}; }

  FatbinSection& add_section(std::size_t index, std::string_view name, Bytes data,
                             std::uint64_t address);
  const FatbinSection* section_at(std::uint64_t offset) const;
  const FatbinSection* section_numbered(std::size_t index) const;

  /// Notes where the wrappers at `address` point. `pointer_at` gives 0 outside the file.
  void read_wrappers(Bytes wrappers, std::uint64_t address, std::size_t pointer_size,
                     const std::function<std::uint64_t(std::uint64_t)>& pointer_at);

  /// Leaves in `sections_` those that need a new place: none, or else those that grow and those
  /// that an earlier patch has moved, which give theirs up.
  void choose_sections_to_move();
  void vacate(const FatbinSection& section, Notes& notes);
  std::uint64_t new_address(std::uint64_t address) const;

  Bytes file_;
  base::Splices splices_;
  std::vector<FatbinSection> sections_;
  std::string_view obstacle_;  // why no section of this file can move

  // In a linked file, what pointers hold, by their own address: those of the wrappers, and those
  // that relocations show to point into a fatbin section.
  bool is_linked_ = false;
  std::map<std::uint64_t, std::uint64_t> wrapped_;
  std::map<std::uint64_t, std::uint64_t> relocated_;

 private:
  bool are_all_wrapped(const FatbinSection& section) const;
};

// Each throws Error.
std::unique_ptr<Host> open_elf_host(Bytes file);
std::unique_ptr<Host> open_pe_host(Bytes file);
std::unique_ptr<Host> open_coff_host(Bytes file);

}  // namespace unkern::container
