#include "tools/learn/nvidia/short_opcodes.h"

#include <algorithm>
#include <set>

#include "tools/learn/nvidia/survey.h"

namespace unkern::learn {
namespace {

// More would only slow down each check of a form.
constexpr std::size_t kMostWordsKept = 512;

struct Value {
  const Discovery* discovery;
  std::set<isa::TokenKey> mnemonics;  // several, where one is an alias

  Word bits() const { return discovery->region.pattern.value; }
  bool is_like(const Value& other) const {
    return std::ranges::find_first_of(mnemonics, other.mnemonics) != mnemonics.end();
  }
};

Value value_of(const Discovery& discovery) {
  Value value{&discovery};
  for (const auto& [word, answer] : discovery.cache.entries()) {
    const Sentence sentence = read_sentence(answer.text.value(), *discovery.region.family);
    const auto name = std::ranges::find(sentence, isa::TokenKind::kName, &isa::Token::kind);
    if (name != sentence.end()) value.mnemonics.insert(name->key);
  }
  return value;
}

// From the first of a prefix to its last: the run of bits at the bottom of the word, then downward.
std::vector<Word> in_order_of_reading(Word opcode_bits) {
  std::vector<Word> bits = isa::single_bits(opcode_bits);
  const auto upper = std::ranges::find_if(bits, [](Word bit) { return bit >= isa::bit(32); });
  std::reverse(upper, bits.end());
  return bits;
}

// The first bit that leads from one mnemonic to another, or else the first that varies. None if
// there is only one mnemonic.
Word bit_to_split_on(std::span<const Value> values, Word varying) {
  if (std::ranges::all_of(values, [&](const Value& value) { return value.is_like(values[0]); }))
    return 0;
  const std::vector<Word> bits = in_order_of_reading(varying);
  for (const Word bit : bits) {
    for (const Value& value : values) {
      const auto other = std::ranges::lower_bound(values, value.bits() ^ bit, {}, &Value::bits);
      if (other != values.end() && other->bits() == (value.bits() ^ bit) && !other->is_like(value))
        return bit;
    }
  }
  return bits.front();
}

void join(std::span<Value> values, Oracle& oracle, std::vector<Discovery>& joined) {
  Word varying = 0;
  for (const Value& value : values) varying |= value.bits() ^ values[0].bits();
  if (const Word bit = varying != 0 ? bit_to_split_on(values, varying) : 0; bit != 0) {
    const auto upper = std::stable_partition(values.begin(), values.end(), [&](const Value& value) {
      return (value.bits() & bit) == 0;
    });
    join({values.begin(), upper}, oracle, joined);
    return join({upper, values.end()}, oracle, joined);
  }

  Region region = values[0].discovery->region;
  region.pattern = {region.pattern.mask & ~varying, region.pattern.value & ~varying};
  AnswerCache cache(oracle);
  for (const Value& value : values) {
    std::size_t kept = 0;
    for (const auto& [word, answer] : value.discovery->cache.entries()) {
      if (kept++ * values.size() < kMostWordsKept) cache.note(word, answer);
    }
  }
  joined.push_back({region, std::move(cache)});
}

}  // namespace

std::vector<Discovery> join_short_opcodes(const std::vector<Discovery>& values, Oracle& oracle) {
  std::vector<Value> named;
  named.reserve(values.size());
  for (const Discovery& discovery : values) named.push_back(value_of(discovery));
  std::vector<Discovery> joined;
  if (!named.empty()) join(named, oracle, joined);
  return joined;
}

}  // namespace unkern::learn
