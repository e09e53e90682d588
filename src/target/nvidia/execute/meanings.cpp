#include "target/nvidia/execute/meanings.h"

#include <unordered_map>

#include "support/strings.h"

namespace unkern::execute {
namespace {

constexpr Meanings (*kLists[])() = {
    integer_meanings,    bit_meanings,          move_meanings,
    float_meanings,      approximate_meanings,  half_meanings,
    conversion_meanings, load_meanings,         atomic_meanings,
    control_meanings,    barrier_meanings,      collective_meanings,
    fragment_meanings,   warp_product_meanings, mbarrier_meanings,
    bulk_copy_meanings,  tensor_copy_meanings,  warpgroup_product_meanings,
};

auto index_meanings() {
  std::unordered_map<std::string_view, Action (*)(Decoder&)> all;
  for (const auto list : kLists) {
    for (const Meaning& meaning : list()) {
      for (const std::string_view name : split(meaning.mnemonics, ' ')) all[name] = meaning.decode;
    }
  }
  return all;
}

}  // namespace

Operation decode(Decoder& decoder) {
  static const auto kAll = index_meanings();
  const std::string_view mnemonic = decoder.mnemonic();
  auto found = kAll.find(mnemonic);
  if (found == kAll.end() && mnemonic.starts_with('U')) found = kAll.find(mnemonic.substr(1));
  Decoder::require(found != kAll.end());
  const Action action = found->second(decoder);
  return decoder.finish(action);
}

}  // namespace unkern::execute
