// A field turns some bits of a word into a register or a number, and back:
//
//     value = (the bits, gathered) XOR flip + bias [+ the instruction's address]
//
// That one formula covers scaled, split, inverted and signed fields: extending a sign is flipping
// the top bit and subtracting its weight.
#pragma once

#include "target/nvidia/isa/float_text.h"
#include "target/nvidia/isa/lexer.h"
#include "target/nvidia/isa/word.h"

namespace unkern::isa {

enum class Notation : std::uint8_t { kRegister, kHex, kUnsigned64, kF16, kBF16, kF32, kF64 };

constexpr bool is_float(Notation notation) { return notation >= Notation::kF16; }
FloatFormat float_format(Notation notation);

// Field::write needs this much room.
inline constexpr std::size_t kMaxFieldText = kMaxFloatText;

struct Field {
  // `count` bits from bit `first` of the word are the value's bits from `place` on.
  struct Run {
    std::uint8_t first = 0;
    std::uint8_t count = 0;
    std::uint8_t place = 0;
    bool operator==(const Run&) const = default;
  };
  static constexpr std::size_t kMaxRuns = 6;

  Word mask = 0;             // its bits in the word
  std::uint64_t places = 0;  // and in the value
  std::uint64_t flip = 0;
  std::uint64_t bias = 0;
  RegisterClass registers;
  std::array<Run, kMaxRuns> runs{};
  std::uint8_t run_count = 0;
  Notation notation = Notation::kHex;
  bool relative = false;  // a code address, counted from the instruction's own
  bool quiet = false;     // the vendor's text calls all its NaNs quiet
  std::array<std::uint8_t, 2> unused{};

  bool operator==(const Field&) const = default;

  // Makes `word_bit` the value's bit `place`; false if either is taken or the runs are used up.
  bool add_bit(unsigned word_bit, unsigned place);
  bool is_signed() const;
  void toggle_signed();

  // The value before the bias.
  std::uint64_t raw(Word word) const {
    std::uint64_t value = 0;
    unsigned i = 0;
    do {
      const Run run = runs[i];
      value |= (low_half(word >> run.first) & (~std::uint64_t{0} >> (64 - run.count))) << run.place;
    } while (++i < run_count);
    return value ^ flip;
  }
  std::uint64_t value(Word word, std::uint64_t address) const {
    return raw(word) + bias + (relative ? address : 0);
  }
  bool is_top(Word word) const { return registers.top.size != 0 && raw(word) == places; }
  // The inverse of raw.
  Word bits(std::uint64_t raw_value) const {
    Word word = 0;
    unsigned i = 0;
    do {
      const Run run = runs[i];
      word |= Word{(raw_value ^ flip) >> run.place & (~std::uint64_t{0} >> (64 - run.count))}
              << run.first;
    } while (++i < run_count);
    return word;
  }

  TokenKey key() const;
  char* write(char* out, Word word, std::uint64_t address, Fidelity fidelity) const;
  std::string text(Word word, std::uint64_t address) const;
  // The bits that print as `token`; empty if the field cannot hold exactly that.
  std::optional<Word> encode(const Token& token, std::uint64_t address) const {
    if (notation != Notation::kRegister) return encode_number(token, address);
    const std::uint64_t raw_value = token.top ? places : token.magnitude - bias;
    const bool fits =
        (raw_value & ~places) == 0 && (token.top || raw_value != places || registers.top.size == 0);
    return fits ? std::optional(bits(raw_value)) : std::nullopt;
  }
  std::optional<Word> encode_number(const Token& token, std::uint64_t address) const;
  // What it can hold, for messages: "R0 to R254 or RZ".
  std::string describe_range(std::uint64_t address) const;
  // "; the nearest is 0.5", for a decimal that a float field does not hold; otherwise empty.
  std::string describe_nearest(const Token& token) const;
};

// As table files and `forms` spell it: "R 24-31", "hex 16-23@2,34-81 signed bias=16 relative".
std::string format_field(const Field& field);
std::optional<Field> parse_field(std::string_view text, std::span<const RegisterClass> classes);

}  // namespace unkern::isa
