// Which bits drive which part of an instruction's text, from flipping each of them in one word.
#pragma once

#include <set>

#include "target/amdgpu/gcn/formats.h"
#include "tools/learn/amdgpu/parsed_text.h"

namespace unkern::gcn::learn {

struct Sample {
  Word word;
  ParsedText parsed;
};

struct BitRoles {
  struct Operand {
    Word bits;
    std::uint8_t negate = Word::kNoBit;
    std::uint8_t absolute = Word::kNoBit;
    std::uint8_t sign_extend = Word::kNoBit;
    bool is_literal = false;  // always
  };

  struct Modifier {
    Word bits;  // none if it is always there
    std::set<std::string, std::less<>> names;
  };

  std::vector<Operand> operands;
  std::vector<Modifier> modifiers;
  Word fixed;    // flipping one gives no such instruction
  Word shaping;  // flipping one gives other operands, so each value is a form of its own
};

/// The words whose texts `bit_roles_of` needs. `held` has the bits that are left alone.
std::vector<Word> flips_of(const Format& format, const Sample& base, const Word& held);

BitRoles bit_roles_of(const Format& format, const Sample& base, const Word& held,
                      std::span<const ParsedText> flips);

/// The field that has most of these bits, if any has one.
const Field* field_of(const Format& format, const Word& bits);

/// All the bits that steer some field.
Word steering_bits(const Format& format);

}  // namespace unkern::gcn::learn
