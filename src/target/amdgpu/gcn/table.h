// Packed tables: flat arrays without pointers, so that the built-in ones are used where they lie.
// spec.h says what the parts mean. Processors share the parts that they agree on.
#pragma once

#include "target/amdgpu/gcn/formats.h"
#include "target/amdgpu/gcn/instruction.h"
#include "target/amdgpu/gcn/notation.h"

namespace unkern::gcn {

struct Range {
  std::uint32_t first;
  std::uint32_t count;
};

/// What one code of a look-up means.
struct Entry {
  enum Quirk : std::uint16_t {
    kNone,
    kAlias,  // its text assembles to another code
    kLiteral,
    kLiteral64,
    kReserved,
  };

  Key key;
  std::uint32_t text;
  std::uint16_t size;
  Quirk quirk;
};

inline constexpr std::uint16_t kNoCode = 0xffff;

struct Lookup {
  Key setting;  // the name before the colon, if its texts have one
  Range entries;
  Range codes;  // a hash table by key, whose size is a power of two
  std::uint16_t empty_code;
  std::uint16_t literal_code;
  std::uint16_t literal64_code;
  LiteralType literal;
  std::uint8_t padding;
};

struct Slot {
  // What a steered slot may have in place of a look-up.
  static constexpr std::uint32_t kAbsent = ~0U;
  static constexpr std::uint32_t kReserved = ~1U;

  Bits bits;
  std::uint32_t entries;  // its look-up's, to save a step
  Notation notation;
  bool is_simple;  // it is looked up, and not steered
  Separator separator;
  bool is_omitted_at_zero;
  Word decorations;  // the next three, as a mask
  std::uint8_t negate;
  std::uint8_t absolute;
  std::uint8_t sign_extend;
  bool is_listed;
  std::uint16_t fallback;
  bool is_any_width;
  bool is_modifier;
  std::uint32_t lookup;
  std::uint32_t choices;
  Bits steer;
  Range prefix;
  Key setting;  // the prefix's name
};

/// The least and the greatest number that may be written for a slot that holds one.
inline std::pair<std::int64_t, std::int64_t> range_of(const Slot& slot) {
  const std::int64_t half = std::int64_t{1} << (slot.bits.count() - 1);
  if (slot.notation == Notation::kSigned || slot.notation == Notation::kSignedHex)
    return {-half, half - 1};
  // A 16-bit immediate is only bits, and the instruction says whether they have a sign.
  return {!slot.is_modifier && slot.bits.count() == 16 ? -half : 0, 2 * half - 1};
}

struct Form {
  using Halves = std::array<std::uint64_t, 2>;

  Halves mask;
  Halves value;    // with the usual bits
  Halves unshown;  // neither fixed nor in any slot
  std::uint32_t mnemonic;
  std::uint32_t slots;
  std::uint8_t mnemonic_size;
  std::uint8_t second_size;  // of a dual instruction's second mnemonic, which follows the first
  std::uint8_t slot_count;
  std::uint8_t operand_count;  // the rest are modifiers
  std::uint8_t size;
  std::uint8_t fixed_literal_size;
  std::uint8_t waves;  // Wave values, as flags
  Role role;
  std::array<Run, 3> sources;  // the fields whose code may announce a literal, all below bit 64
  bool takes_literal64;
  Suffix suffix;
  std::uint8_t format;    // an index into formats_of()
  bool is_doubtful;       // its text may assemble to another form
  bool is_entangled;      // its slots share bits
  std::uint8_t syntaxes;  // Syntax values, as flags
  Syntax own_syntax;      // the processor's default if that is among them, or else the other
  bool is_for_objdump;    // it is the default
  std::array<std::uint8_t, 2> padding;

  bool matches(const Word& word) const {
    return (((word.parts[0] ^ value[0]) & mask[0]) | ((word.parts[1] ^ value[1]) & mask[1])) == 0;
  }
  bool has_usual_bits(const Word& word) const {
    return (((word.parts[0] ^ value[0]) & unshown[0]) |
            ((word.parts[1] ^ value[1]) & unshown[1])) == 0;
  }
  bool is_for(Wave wave) const { return (waves & static_cast<std::uint8_t>(wave)) != 0; }
  bool is_for(Syntax syntax) const { return (syntaxes & static_cast<std::uint8_t>(syntax)) != 0; }
};

/// The top bits of a word choose a node, and the node's opcode bits a bucket.
struct Node {
  static constexpr unsigned kShift = 23;

  std::uint32_t buckets;
  std::uint16_t mask;
  std::uint8_t shift;
  std::uint8_t size;  // of its shortest form
};

/// The forms that a word may have, the narrowest first, and those of fake16 last.
struct Bucket {
  std::uint32_t forms;
  std::uint16_t count;
  std::uint16_t escaped;  // so many at the start need DPP or SDWA
};

struct Mnemonic {
  Key key;  // without its suffix; 0 for an empty place in the hash table
  Range forms;
};

struct TableHeader {
  std::uint32_t mach;
  std::uint32_t nodes;
  Range oracle;
  Range mnemonics;
};

/// A pack starts with where its arrays are, in bytes.
struct PackHeader {
  Range tables;
  std::uint32_t characters, entries, codes, lookups, indices, slots, forms, nodes, buckets,
      mnemonics;
};

/// One processor's encodings. `unkern::Table::built_in("gfx942")->gcn()` is one.
class Table {
 public:
  /// So many characters may be read from the start of any text.
  static constexpr std::size_t kTextSlack = 32;

  Table(const std::byte* pack, std::size_t index);
  static std::size_t count(const std::byte* pack);

  const Processor& processor() const { return *processor_of_mach(header_->mach); }
  std::string_view oracle() const { return text(header_->oracle); }

  const Node& node(std::uint32_t dword) const { return nodes_[dword >> Node::kShift]; }
  const Bucket& bucket(const Node& node, std::uint32_t dword) const {
    return buckets_[node.buckets + (dword >> node.shift & node.mask)];
  }
  std::span<const std::uint32_t> indices(Range range) const {
    return {indices_ + range.first, range.count};
  }
  const Form& form(std::uint32_t index) const { return forms_[index]; }
  std::span<const Slot> slots(const Form& form) const {
    return {slots_ + form.slots, form.slot_count};
  }
  const Lookup& lookup(std::uint32_t index) const { return lookups_[index]; }
  /// The index of a look-up, or Slot::kAbsent or Slot::kReserved.
  std::uint32_t choose(const Slot& slot, const Word& word) const {
    return slot.steer.empty() ? slot.lookup : indices_[slot.choices + slot.steer.get(word)];
  }
  const Entry& entry(std::uint32_t index) const { return entries_[index]; }
  std::span<const Entry> entries(const Lookup& lookup) const {
    return {entries_ + lookup.entries.first, lookup.entries.count};
  }

  std::string_view text(Range range) const { return {characters_ + range.first, range.count}; }
  std::string_view text(const Entry& entry) const { return text(Range{entry.text, entry.size}); }
  std::string_view mnemonic(const Form& form) const {
    return text(Range{form.mnemonic, form.mnemonic_size});
  }
  std::string_view second_mnemonic(const Form& form) const {
    return text(Range{form.mnemonic + form.mnemonic_size + 2, form.second_size});
  }

  /// kNoCode if it has no such text.
  std::uint16_t find_code(const Lookup& lookup, Key key) const {
    for (std::size_t place = home_of(key);; ++place) {
      const std::uint16_t code = codes_[lookup.codes.first + (place & (lookup.codes.count - 1))];
      if (code == kNoCode || entries_[lookup.entries.first + code].key == key) return code;
    }
  }

  /// The forms of a mnemonic without its suffix, in the order in which the assembler tries them.
  std::span<const std::uint32_t> find_forms(Key mnemonic) const;
  /// With empty places among them.
  std::span<const Mnemonic> mnemonics() const {
    return {mnemonics_ + header_->mnemonics.first, header_->mnemonics.count};
  }

  /// Where the search in a hash table starts, before it is cut to size.
  static std::size_t home_of(Key key) { return key * 0x9e3779b97f4a7c15 >> 40; }

 private:
  const TableHeader* header_;
  const char* characters_;
  const Entry* entries_;
  const std::uint16_t* codes_;
  const Lookup* lookups_;
  const std::uint32_t* indices_;
  const Slot* slots_;
  const Form* forms_;
  const Node* nodes_;
  const Bucket* buckets_;
  const Mnemonic* mnemonics_;
};

struct TableSpec;

/// Throws Error for a table that contradicts its processor's formats.
std::vector<std::uint64_t> pack(std::span<const TableSpec* const> tables);

/// A table that was not built in.
class PackedTable {
 public:
  explicit PackedTable(const TableSpec& spec);
  PackedTable(const PackedTable&) = delete;
  PackedTable& operator=(const PackedTable&) = delete;

  const Table& operator*() const { return table_; }

 private:
  std::vector<std::uint64_t> pack_;
  Table table_;
};

}  // namespace unkern::gcn
