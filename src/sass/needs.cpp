#include "sass/needs.h"

#include <algorithm>
#include <unordered_map>

namespace unkern::sass {
namespace {

// The hardware keeps the last two of a thread's registers for itself, and ptxas counts them.
constexpr unsigned kReservedRegisters = 2;

}  // namespace

Needs needs_of(const isa::Table& table, Roles& roles, std::span<const Word> words) {
  const std::uint64_t bank_key = isa::key_bit(isa::text_key("c"));
  Needs needs;
  unsigned used = 0;
  bool grants = false;
  std::unordered_map<const isa::Form*, const isa::Field*> banks;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const Word word = words[i];
    const isa::Form* form = table.find_form(word);
    if (form == nullptr) continue;
    for_each_register(table, *form, word, [&](const Registers& registers) {
      if (registers.is_general())
        used = std::max(used, registers.first + (registers.known ? registers.use.width() : 1));
    });
    if (used + kReservedRegisters > kMostRegisters && !needs.beyond_registers)
      needs.beyond_registers = i;
    if ((form->possible_keys & bank_key) != 0) {
      auto bank = banks.find(form);
      if (const auto decoded = bank == banks.end() ? isa::decode(table, word) : std::nullopt) {
        bank = banks.emplace(form, bank_field(table, *decoded)).first;
      }
      if (bank != banks.end() && bank->second != nullptr)
        needs.banks.try_emplace(bank->second->value(word, 0), i);
    }

    grants |= roles.of(word) == Role::kRegisterGrant;
    if (roles.of(word) != Role::kBarrier) continue;
    const Anatomy barrier(table, word, 0);
    if (barrier.values().empty()) continue;
    const Anatomy::Value& id = barrier.values()[0];
    needs.barriers = std::max<unsigned>(needs.barriers, id.is_register() ? 1 : id.number + 1);
    needs.computes_barriers |= id.is_register() && !id.is_top;
  }
  needs.registers = grants ? 0 : std::min(used + kReservedRegisters, kMostRegisters);
  return needs;
}

}  // namespace unkern::sass
