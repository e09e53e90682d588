// Which addresses the machine code of a linked host may use, now that its relocations are gone.
#pragma once

#include <optional>

#include "support/bytes.h"

namespace unkern::elf {

struct Reference {
  enum class Kind {
    kPointer,  // a word that a relocation fills in
    kLea,      // the displacement of an x86-64 LEA, which counts from the instruction's end
    kAccess,   // the same, in an instruction that reads or writes there
    kAddress,  // any other way in which an instruction makes an address
    kNumber,   // equal to an address, maybe by chance
  };
  Kind kind;
  std::uint64_t place;  // the address of the field or the instruction
  std::uint64_t target;
};

struct ReferenceSearch {
  std::uint16_t machine;  // EM_X86_64 and so on
  // The addresses of interest, both included.
  std::uint64_t first;
  std::uint64_t last;
  bool has_fixed_addresses = false;  // so that a plain number can be one
  // Addresses from which code may count: in an offset of full width, and in an array's.
  std::optional<std::uint64_t> got;
  std::optional<std::uint64_t> index_base;
};

bool can_search_code(std::uint16_t machine);

/// Both add to `found`. `address` is where the bytes are loaded.
void search_code(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                 std::vector<Reference>& found);
void search_data(const ReferenceSearch& search, Bytes data, std::uint64_t address,
                 std::size_t word_size, std::vector<Reference>& found);

}  // namespace unkern::elf
