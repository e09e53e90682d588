// One instruction as lossless text, and back.
//
// The vendor's text hides bits. The table knows what they usually are; where a word has others,
// they are spelled out after the operands, as in `bits[71:64]=0x12`. To find them, the text is
// assembled and compared with the word, so whatever is printed is known to come back.
//
// A pair or quad of registers that starts at the wrong number is an error, unless its low bits are
// spelled out too. That is how such words print, since the vendor's tool takes them.
//
// One hidden field is in every global load and store of sm_80 to sm_89, the descriptor register.
// Bit 101 makes the vendor's tool show it, so such a word is spelled as if that bit were set.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/encoder.h"
#include "target/nvidia/sass/control.h"

namespace unkern::sass {

inline constexpr Word kShowDescriptor = isa::bit(101);

struct Spelling {
  isa::Decoded decoded;
  std::string hidden_bits;  // each with a blank before it
  Word hidden_mask;
  bool contested;  // other registers or numbers might need other hidden bits
};

class Codec {
 public:
  explicit Codec(const isa::Table& table) : table_(table), encoder_(table) {}

  /// Empty if the word has to stay raw. Its scheduling bits are not looked at.
  std::optional<Spelling> spell(Word word, std::uint64_t address);

  /// The word for these tokens, hidden bits included, with no scheduling bits but the one that
  /// `yield` sets.
  std::optional<isa::Encoding> encode(std::span<const isa::Token> tokens, std::uint64_t address,
                                      bool yield) {
    return encode(tokens, address, yield, nullptr);
  }

  /// Why that gave nothing.
  isa::EncodeFailure explain(std::span<const isa::Token> tokens, std::uint64_t address,
                             bool yield) {
    isa::EncodeFailure failure{};
    encode(tokens, address, yield, &failure);
    return failure;
  }

  /// Whether setting kShowDescriptor would add a descriptor to the text, and change nothing else.
  bool hides_descriptor(Word word);

 private:
  std::optional<isa::Encoding> encode(std::span<const isa::Token> tokens, std::uint64_t address,
                                      bool yield, isa::EncodeFailure* why);
  bool only_adds_descriptor(Word word) const;
  isa::EncodeFailure explain_misalignment(std::span<const isa::Token> tokens,
                                          const isa::Encoding& encoding) const;

  const isa::Table& table_;
  isa::Encoder encoder_;
  std::vector<isa::Token> tokens_;
  std::unordered_map<Word, std::pair<const isa::Form*, bool>, isa::WordHash> hiding_;  // by shape
};

}  // namespace unkern::sass
