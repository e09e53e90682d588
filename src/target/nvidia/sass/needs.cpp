#include "target/nvidia/sass/needs.h"

#include <algorithm>
#include <unordered_map>

#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/instruction.h"

namespace unkern::sass {
namespace {

// Where the table does not know a register's width: the most that its number is aligned for.
unsigned widest_from(unsigned first) { return first % 4 == 0 ? 4 : first % 2 == 0 ? 2 : 1; }

// The same for the registers that a form from listings has as plain text.
unsigned fixed_registers(const isa::Table& table, Word word, unsigned most) {
  const auto decoded = isa::decode(table, word);
  unsigned used = 0;
  const auto note = [&](const isa::Atom& atom) {
    const std::string_view text = table.text(atom.text);
    if (const auto first =
            text.starts_with('R') ? parse_number<unsigned>(text.substr(1)) : std::nullopt)
      used = std::max(used, std::min(*first + widest_from(*first), most));
  };
  if (decoded) isa::for_each_atom(table, *decoded, note);
  return used;
}

}  // namespace

Needs needs_of(const isa::Table& table, Roles& roles, const Code& code) {
  const Generation& generation = generation_of(table.arch());
  const unsigned most = generation.most_registers - generation.reserved_registers;
  const std::uint64_t bank_key = isa::key_bit(isa::text_key("c"));
  Needs needs;
  unsigned used = 0;
  bool grants = false;
  std::unordered_map<const isa::Form*, const isa::Field*> banks;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Word word = code.word(i);
    const isa::Form* form = table.find_form(word);
    if (form == nullptr) continue;
    for_each_register(table, *form, word, [&](const Registers& registers) {
      if (!registers.is_general()) return;
      const unsigned guess = code.layout.is_wide()
                                 ? 1
                                 : std::min(widest_from(registers.first), most - registers.first);
      used = std::max(used, registers.first + (registers.known ? registers.use.width() : guess));
    });
    if (used > most && !needs.beyond_registers) needs.beyond_registers = i;
    if (form->is_listed) {
      used = std::max(used, fixed_registers(table, word, most));
      if (const auto place = constant_read(table, word)) needs.banks.try_emplace(place->bank, i);
    } else if ((form->possible_keys & bank_key) != 0) {
      auto bank = banks.find(form);
      if (const auto decoded = bank == banks.end() ? isa::decode(table, word) : std::nullopt) {
        bank = banks.emplace(form, bank_field(table, *decoded)).first;
      }
      if (bank != banks.end() && bank->second != nullptr)
        needs.banks.try_emplace(bank->second->value(word, 0), i);
    }

    grants |= roles.of(word) == Role::kRegisterGrant;
    if (roles.of(word) != Role::kBarrier) continue;
    const Instruction barrier(table, word);
    if (barrier.values().empty()) continue;
    const Instruction::Value& id = barrier.values()[0];
    needs.barriers = std::max<unsigned>(needs.barriers, id.is_register() ? 1 : id.number + 1);
    needs.computes_barriers |= id.is_register() && !id.is_top;
  }
  needs.registers = grants ? 0 : std::min(used, most) + generation.reserved_registers;
  return needs;
}

}  // namespace unkern::sass
