// What the value of each attribute consists of, and so which hold code addresses.
#pragma once

#include <map>
#include <optional>

#include "target/nvidia/cubin/attributes.h"

namespace unkern::nvidia {

/// One number within an attribute's value.
struct Cell {
  enum class Kind : char {
    kNumber = 'n',
    kSymbol = 's',       // an index into the symbol table
    kTarget = 't',       // a place that control goes to
    kInstruction = 'i',  // the offset of an instruction that the attribute is about
  };
  Kind kind;
  std::uint32_t value;
  std::string_view name;  // of the few that have one

  bool is_code_address() const { return kind == Kind::kTarget || kind == Kind::kInstruction; }
};

/// A named run of bits within a value.
struct NamedBits {
  std::string_view name;
  unsigned count;
};

/// As the vendor's tools have it, without "EIATTR_". Empty for an id that they do not name.
std::string_view attribute_name(std::uint8_t id);
std::optional<std::uint8_t> attribute_id(std::string_view name);
std::vector<std::string_view> attribute_names();

/// The first cells of a value, where those are not plain 32-bit words.
std::span<const NamedBits> named_bits(std::uint8_t id);

/// Whether `.param` lines say all that it does.
bool describes_parameters(std::uint8_t id);

/// The offsets that a code address can have.
struct CodeExtent {
  std::uint64_t size = 0;
  unsigned word_size = 1;
};

/// The cells of a sized value; the other formats have none. Empty if it is unknown what the value
/// consists of, or if it is not as expected: then it may hold code addresses anywhere.
std::optional<std::vector<Cell>> cells_of(const Attribute& attribute, CodeExtent code);

/// Where the entry about one instruction lies in an attribute's value, in bytes.
struct EntryExtent {
  std::size_t offset;
  std::size_t size;
};
/// The entry that the word at `offset` belongs to. Empty if the attribute is no list of such.
std::optional<EntryExtent> entry_around(const Attribute& attribute, std::size_t offset);

/// If the attribute lists where indirect branches lead, adds that under each branch's offset.
void add_branch_targets(const Attribute& attribute, CodeExtent code,
                        std::map<std::uint64_t, std::vector<std::uint32_t>>& targets);

}  // namespace unkern::nvidia
