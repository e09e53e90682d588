// Making room for fatbins in a host program, library or object.
//
// The runtime finds a fatbin through a wrapper, and cuobjdump by reading the first section that is
// named for them. So when one outgrows its place, its whole section is given a new one, and the
// wrappers follow. This class keeps track of the sections and of what refers to them; one for each
// file format says where a section goes.
//
// Host code can reach a fatbin without a wrapper too. Such references follow only if all of them
// can, since two may be the ends of one range. Otherwise the fatbins that they lead to are pinned:
// a copy of each stays at the old address, and none of them may change, lest the old code run.
#pragma once

#include <string>

#include "object/elf/code_references.h"
#include "support/rope.h"

namespace unkern::container {

using Notes = std::vector<std::string>;

/// A part of a section, counting from the section's start.
struct Range {
  std::uint64_t start, end;
};

class Host {
 public:
  struct Room {
    std::uint64_t size;    // that the fatbin has in its place
    std::string obstacle;  // why it cannot be given more; empty if it can
  };

  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  /// Throws Error if the program would not see a change to this fatbin.
  Room room_for(std::uint64_t offset, std::uint64_t size) const;

  /// What pins a fatbin that has room_for's leave to grow, if anything. This reads all host code.
  std::string find_pin(std::uint64_t offset);

  bool ends_section(std::uint64_t offset, std::uint64_t size) const;

  /// `with` may be longer than `size` only if there is no obstacle and no pin, and shorter only at
  /// the end of a section.
  void replace(std::uint64_t offset, std::uint64_t size, Rope with);

  /// The new file. Call it once.
  virtual Rope finish(Notes& notes) = 0;

 protected:
  using Reference = elf::Reference;

  struct Pin {
    std::uint64_t end;
    std::string cause;
  };
  struct Users {
    std::vector<Reference> followers;   // but for the wrappers
    std::map<std::uint64_t, Pin> pins;  // by the start of the fatbin
  };

  struct FatbinSection {
    std::size_t index;
    std::string_view name;
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t address;
    Splices splices;
    bool was_moved = false;     // by an earlier patch
    bool adjoins_data = false;  // another section ends where it starts
    bool grows = false;
    std::optional<Users> users;  // once they were looked for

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
    return read_at<T>(file_, offset, "host file");
  }

  /// Where the file holds what is loaded at an address. An object has none.
  virtual std::optional<std::uint64_t> offset_of(std::uint64_t /*address*/) const { return {}; }

  /// All that may lead from a linked file's code and data to the addresses `first` to `last`.
  virtual std::vector<Reference> find_references(std::uint64_t /*first*/,
                                                 std::uint64_t /*last*/) const {
    return {};
  }
  virtual void set_pointer(std::uint64_t /*place*/, std::uint64_t /*target*/) {}

  FatbinSection& add_section(std::size_t index, std::string_view name, Bytes data,
                             std::uint64_t address);
  /// What an earlier patch has left at a section's old place.
  void add_remnant(Bytes data, std::uint64_t address) { remnants_.emplace_back(data, address); }
  const FatbinSection* section_at(std::uint64_t offset) const;
  const FatbinSection* section_numbered(std::size_t index) const;

  /// Notes where the wrappers at `address` point. `pointer_at` gives 0 outside the file.
  void read_wrappers(Bytes wrappers, std::uint64_t address, std::size_t pointer_size,
                     const std::function<std::uint64_t(std::uint64_t)>& pointer_at);

  /// Leaves in `sections_` those that need a new place: none, or else those that grow and those
  /// that an earlier patch has moved, which give theirs up.
  void choose_sections_to_move();
  /// Zeroes the old place, and returns the part of it that must stay, which may be empty.
  Range vacate(FatbinSection& section);
  /// Makes wrappers and other references lead to the new places.
  void follow_references();
  std::uint64_t new_address(std::uint64_t address) const;

  Bytes file_;
  Splices splices_;
  std::vector<FatbinSection> sections_;
  std::string_view obstacle_;  // why no section of this file can move

  bool is_linked_ = false;
  bool can_search_code_ = false;
  // In a linked file, what the wrappers' pointers hold, by their own address.
  std::map<std::uint64_t, std::uint64_t> wrapped_;

 private:
  FatbinSection& mutable_section_at(std::uint64_t offset);
  const Users& users_of(FatbinSection& section);
  std::vector<Reference> other_references(const std::vector<Range>& fatbins, std::uint64_t address,
                                          std::uint64_t size) const;
  void check_for_old_copy(std::uint64_t offset, std::uint64_t size) const;

  std::vector<std::pair<Bytes, std::uint64_t>> remnants_;  // with their addresses
};

// Each throws Error.
std::unique_ptr<Host> open_elf_host(Bytes file);
std::unique_ptr<Host> open_pe_host(Bytes file);
std::unique_ptr<Host> open_coff_host(Bytes file);

}  // namespace unkern::container
