// A table as the learner builds it and a table file spells it. `pack` turns it into what the
// engine runs on.
//
// A form is a pattern of fixed bits and a row of slots. A slot is constant text, or one column of
// a choice: a look-up on a few bits whose first matching row gives the text of all its columns.
// Text may hold fields in angle brackets, as in "-<R 24-31>.reuse". The choices of a form read
// disjoint bits, so each is learned and checked on its own. Bits that nothing reads are hidden.
#pragma once

#include <algorithm>
#include <map>

#include "target/nvidia/isa/lexer.h"
#include "target/nvidia/isa/word.h"

namespace unkern::isa {

struct RowSpec {
  // The mask may reach into a field, to single out a value that changes the text. Outside the
  // mask, the value holds what the choice's other bits usually are.
  Pattern pattern;
  std::optional<std::vector<std::string>> cells;  // none: these words are not instructions
  auto operator<=>(const RowSpec&) const = default;
};

struct ChoiceSpec {
  Word bits = 0;
  std::size_t columns = 0;  // with none, the choice only tells legal words from illegal ones
  std::vector<RowSpec> rows;
  auto operator<=>(const ChoiceSpec&) const = default;
};

struct SlotSpec {
  std::string text;
  std::optional<std::size_t> choice;  // instead of the text: that choice's next column
  bool operator==(const SlotSpec&) const = default;
};

// How many registers an instruction reads and writes, from the one that a field names.
struct Use {
  static constexpr std::uint8_t kUnknown = 0xff;
  std::uint8_t read = kUnknown;
  std::uint8_t written = kUnknown;

  bool known() const { return read != kUnknown; }
  unsigned width() const { return std::max(read, written); }
  auto operator<=>(const Use&) const = default;
};

inline constexpr unsigned kMaxUseBits = 12;

struct UseSpec {
  Word field;              // its bits
  Word bits;               // those that the use depends on
  std::vector<Use> cases;  // for each of their values
  bool operator==(const UseSpec&) const = default;
};

struct FormSpec {
  Pattern pattern;  // outside the mask, the value holds what the hidden bits usually are
  std::vector<SlotSpec> slots;
  std::vector<ChoiceSpec> choices;  // in the order of their first slots; those with none last
  std::vector<UseSpec> uses;        // that of a register field that has none is unknown
  std::uint32_t traits = 0;         // a set of TableHeader::traits
  std::uint8_t size = 0;            // in bytes
  bool operator==(const FormSpec&) const = default;
};

inline constexpr std::size_t kMaxChoices = 32;
inline constexpr unsigned kMaxOpcodeBits = 16;

struct TableHeader {
  std::string arch;
  std::string oracle;          // what the table was checked against
  Word opcode_bits = 0;        // one or two runs; a form with long operands leaves some open
  std::uint8_t word_size = 0;  // of the forms that do not say
  std::vector<RegisterClass> registers;
  // Names for properties of forms that only the vendor's code reads.
  std::vector<std::string> traits;

  // The trait's bit in FormSpec::traits; 0 if there is no such trait.
  std::uint32_t trait(std::string_view name) const {
    const auto found = std::ranges::find(traits, name);
    return found != traits.end() ? 1U << (found - traits.begin()) : 0;
  }
  bool operator==(const TableHeader&) const = default;
};

// Marks the forms that compiled code was seen to use. Where one text has several encodings, these
// win.
inline constexpr std::string_view kCompiledTrait = "compiled";

// Marks the forms that were learned from listings. Only these may overlap others. A word is then of
// the one that fixes most bits, among those that call it legal.
inline constexpr std::string_view kListedTrait = "listed";

// Of those, the ones that the table's evidence gave. They are learned afresh when more comes.
inline constexpr std::string_view kProvisionalTrait = "provisional";

// A word and what a listing showed for it.
struct Sighting {
  Word word;
  std::uint64_t address;
  std::string text;
  bool operator==(const Sighting&) const = default;
};

struct TableSpec {
  TableHeader header;
  std::map<std::uint32_t, std::vector<FormSpec>> opcodes;  // each form under its least
  std::vector<Sighting> evidence;

  void add(FormSpec form) {
    const Word opcode = gather(form.pattern.value & form.pattern.mask, header.opcode_bits);
    opcodes[static_cast<std::uint32_t>(opcode)].push_back(std::move(form));
  }
  bool operator==(const TableSpec&) const = default;
};

}  // namespace unkern::isa
