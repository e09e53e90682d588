// A table as it is learned, written and read. table.h is what the packer makes of it.
//
// AMD's instructions do not go through NVIDIA's engine. That one finds fields in a word of at
// most 128 bits and fixed size, and prints each value in one of a few ways. Here a word has up to
// 160 bits, a literal behind it if an operand says so, modifiers in any order, and operands whose
// 512 codes are registers of several files, constants and names. So an operand is a look-up of its
// bits in a list of texts, and nearly all that differs between processors is in those lists.
#pragma once

#include <map>
#include <memory>

#include "target/amdgpu/gcn/bits.h"
#include "target/amdgpu/gcn/notation.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::gcn {

inline constexpr int kMostLookupBits = 11;
inline constexpr std::size_t kLongestText = 96;
inline constexpr std::size_t kMostSlots = 32;

struct LookupSpec {
  /// Stand for the literal, in place of a text.
  static constexpr std::string_view kLiteral = "<literal>";
  static constexpr std::string_view kLiteral64 = "<literal64>";

  std::string name;  // empty for a constant text; otherwise it ends in a digest of the rest
  LiteralType literal = LiteralType::kNone;
  std::vector<std::optional<std::string>> texts;  // for each code; none if it is reserved
};

using LookupPointer = std::shared_ptr<const LookupSpec>;

LookupPointer constant_text(std::string text);

/// Gives it its name, which starts with `stem`.
LookupPointer named(LookupSpec lookup, std::string_view stem);

/// One of the look-ups that a steered operand may use.
struct Choice {
  LookupPointer lookup;  // null if the operand is absent, or the steering bits are reserved
  bool is_reserved = false;
};

/// An operand or a modifier.
struct SlotSpec {
  Bits bits;
  Notation notation = Notation::kLookup;
  LookupPointer lookup;  // of a number, for its named part
  std::string prefix;    // of a number: "offset:"
  bool is_modifier = false;
  Separator separator = Separator::kBlank;
  bool is_omitted_at_zero = false;
  bool is_any_width = false;
  bool is_listed = false;  // between brackets with its neighbours, unless it is alone
  std::uint8_t negate = Word::kNoBit;
  std::uint8_t absolute = Word::kNoBit;
  std::uint8_t sign_extend = Word::kNoBit;
  std::optional<std::uint32_t> fallback;
  Bits steer;  // if there are any, they choose the look-up
  std::vector<Choice> choices;

  /// All the bits that it shows, but for those that steer it.
  Word mask() const;
};

struct FormSpec {
  std::optional<Wave> only_wave;
  std::optional<Syntax> only_syntax;
  Pattern fixed;  // beside the format's pattern and the opcode
  Word usual;     // the bits that are neither fixed nor shown, as llvm-mc sets them
  std::vector<SlotSpec> slots;
};

struct OpcodeSpec {
  std::string mnemonic;  // of a dual instruction, both, with "::" between them
  std::shared_ptr<const std::vector<FormSpec>> forms;

  bool operator==(const OpcodeSpec&) const = default;
};

struct TableSpec {
  const Processor* processor = nullptr;
  std::string oracle;
  /// By the format's name and the opcode.
  std::map<std::pair<std::string, unsigned>, OpcodeSpec> opcodes;
  /// Those of the files that it was read from, by name.
  std::map<std::string, LookupPointer, std::less<>> lookups;
};

}  // namespace unkern::gcn
