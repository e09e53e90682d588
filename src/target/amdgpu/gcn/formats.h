// The instruction formats of AMD's manuals. Only learning, packing, `forms` and the decoding of
// raw words read them.
#pragma once

#include "target/amdgpu/gcn/bits.h"
#include "target/amdgpu/gcn/processor.h"

namespace unkern::gcn {

/// What a mnemonic may end in to choose among its encodings.
enum class Suffix : std::uint8_t { kNone, kE32, kE64, kSdwa, kDpp, kE64Dpp };

/// Bits that belong together. Those of a format that are in no field are learned one by one.
struct Field {
  std::string_view name;
  Bits bits;
  std::vector<std::uint32_t> seeds;       // values with which to look for a legal word
  std::optional<std::uint32_t> fallback;  // of a modifier that is always printed, if left out
  Bits context;                           // other bits that its text depends on
  Bits steer;                             // other bits that say how many registers it names
  bool is_whole = false;                  // each bit may matter, even where it does not show
  bool is_any_width = false;              // the encoding does not say how many registers it names
};

struct Format {
  std::string name;
  unsigned size;  // in bytes, without a literal
  Pattern pattern;
  Bits opcode;
  unsigned opcodes;  // the higher values belong to other formats
  std::vector<Field> fields;
  /// Values of fields with which the syntax is another, so that they are forms of their own. The
  /// general case comes first.
  std::vector<Pattern> cases;
  std::vector<Pattern> reserved;  // words that must not be put to LLVM, because they crash it
  Suffix suffix = Suffix::kNone;
  bool takes_literal = false;
  /// The fields whose code may announce a literal. They count for an instruction's size also where
  /// that makes it illegal.
  std::vector<Run> sources;

  Pattern pattern_of(unsigned code) const {
    return pattern + Pattern{opcode.mask(), opcode.with({}, code)};
  }
};

/// In the order in which the assembler prefers them.
std::vector<Format> formats_of(const Processor& processor);

/// The bytes of an instruction that no table has, with its literal. 4 if it is in no format.
unsigned size_by_format(const Processor& processor, const Word& word);

/// Whether a source operand's code may announce DPP or SDWA.
constexpr bool is_escape(std::uint32_t code) { return (code & 0x1ef) - 0xe9 < 2; }

constexpr bool is_escaped(Suffix suffix) { return suffix >= Suffix::kSdwa; }

/// Removes it from a mnemonic in lower case.
Suffix take_suffix(std::string_view& mnemonic);
/// The mnemonic that starts a line, without its suffix.
inline std::string_view stem_of(std::string_view line) {
  line = line.substr(0, line.find(' '));
  take_suffix(line);
  return line;
}

/// Whether a mnemonic that was written with one suffix may mean a format with the other.
constexpr bool admits(Suffix written, Suffix format) {
  return written == Suffix::kNone || written == format ||
         (written == Suffix::kDpp && format == Suffix::kE64Dpp);
}

}  // namespace unkern::gcn
