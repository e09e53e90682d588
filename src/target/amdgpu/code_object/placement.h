// Where everything in a code object goes when some functions have new code.
#pragma once

#include "object/dwarf/section.h"
#include "target/amdgpu/code_object/relink.h"

namespace unkern::amdgpu {

class Placement {
 public:
  /// Puts the new code, by the index of its function, into the object's sections. All headers and
  /// symbols keep their old values. Throws Error.
  Placement(CodeObject& object, const std::map<std::size_t, NewCode>& changes);

  /// Whether a function has another size, or a section another address.
  bool shifts_anything() const { return shifts_anything_; }
  bool moves_anything() const { return shifts_anything_ || rearranges_; }
  bool moves_within(std::size_t section) const;

  /// A function's new code, in its section.
  std::span<std::uint8_t> code_of(std::size_t index);
  std::uint64_t address_of(std::size_t index) const;

  /// Where an address in that section is now, as nearly as is known.
  std::uint64_t likely(std::size_t section, std::uint64_t address, dwarf::Side side) const;
  /// Where an address is now. None if that is not certain.
  std::optional<std::uint64_t> certain(std::uint64_t address) const;

  /// Something besides a kernel that code may refer to.
  struct Landmark {
    std::uint64_t address;
    std::optional<std::uint64_t> shift;  // none for a function whose code is rearranged
  };
  /// The device functions, the sections of data, and the data between functions.
  std::vector<Landmark> landmarks() const;

 private:
  struct Slot {
    const CodeMap* map = nullptr;
    std::uint64_t size = 0;
    std::uint64_t shift = 0;  // within its section
    std::uint64_t shift_behind = 0;
    std::uint64_t padding = 0;  // behind it, which has been made afresh
  };

  void place_section(std::size_t first, std::size_t end,
                     const std::map<std::size_t, NewCode>& changes);
  std::uint64_t spare_padding(std::size_t index) const;
  bool is_data(std::size_t section, Extent stretch) const;
  /// The last function that starts at or before the address, if it is in that section.
  std::optional<std::size_t> function_before(std::size_t section, std::uint64_t address) const;

  CodeObject& object_;
  std::vector<Slot> slots_;  // for each function
  std::vector<std::uint64_t> section_shifts_;
  std::map<std::size_t, elf::Content> old_contents_;  // which the functions still point into
  bool shifts_anything_ = false;
  bool rearranges_ = false;
};

}  // namespace unkern::amdgpu
