// From tokens to a word: the table, run backwards.
//
// It takes two steps. Matching ignores the values of registers and numbers and finds every
// *candidate*: a form, and for each of its choices the rows, that print tokens of this outline.
// Programs use few outlines, so candidates are cached. Then the values are put into the first
// candidate that can hold them, and the rows are looked up again from the finished word, as the
// decoder would.
#pragma once

#include "target/nvidia/isa/table.h"

namespace unkern::isa {

struct Encoding {
  Word word;
  const Form* form;
  // False if the word prints under another name, as "[R2+0x0]" prints "[R2]".
  bool exact;
  // Another candidate might have been taken, had the registers and numbers been others.
  bool contested;
};

struct EncodeFailure {
  std::size_t token;  // the index of the one at fault; their number if one is missing
  std::string message;
  std::vector<const Form*> nearest;  // the forms that fit as far as any does
};

class Encoder {
 public:
  explicit Encoder(const Table& table) : table_(table) {}

  // `hidden_bits` are bits that the word must have; they settle what the text leaves open.
  std::optional<Encoding> encode(std::span<const Token> tokens, std::uint64_t address,
                                 const Pattern& hidden_bits = {});

  // Why `encode` gave nothing.
  EncodeFailure explain(std::span<const Token> tokens, std::uint64_t address);

  // The hidden bits with which the tokens give `word`, starting from `given`; empty if none do.
  struct Hidden {
    Pattern hidden_bits;
    bool contested;
  };
  std::optional<Hidden> hidden_bits_for(Word word, std::span<const Token> tokens,
                                        std::uint64_t address, Word given);

 private:
  // A register or number among the tokens: a field takes it, or it must equal a constant.
  struct Operand {
    std::size_t token;
    const Field* field;
  };
  // What the choices came to for some words that were alike in their fields and hidden bits.
  struct Precedent {
    Pattern known;  // the value is their shape
    Word bits;      // all but the fields' own
    bool exact;
  };
  struct Candidate {
    const Form* form;
    std::vector<Operand> operands;
    std::vector<Token> constants;     // for the operands that have no field
    std::vector<std::uint32_t> rows;  // for each choice, the rows that fit and then an end mark
    std::vector<Precedent> precedents;
  };
  struct Outline {
    std::uint64_t hash = 0;
    std::vector<Candidate> candidates;
    std::uint64_t key_bits = 0;
    // The first candidate usually does, so the rest are found on demand.
    std::span<const FormIndex> untried;
  };
  class Matcher;

  Outline& outline_of(std::span<const Token> tokens);
  Outline& slot_for(std::uint64_t hash);
  bool find_more_candidates(Outline& outline, std::span<const Token> tokens);
  std::optional<Encoding> fill(Candidate& candidate, std::span<const Token> tokens,
                               std::uint64_t address, Pattern known) const;
  std::optional<Encoding> choose_rows(const Candidate& candidate, const Pattern& known) const;

  const Table& table_;
  std::vector<Outline> outlines_ = std::vector<Outline>(256);  // open addressing
  std::size_t outline_count_ = 0;
};

}  // namespace unkern::isa
