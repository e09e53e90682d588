#include "target/nvidia/sass/moves.h"

#include <algorithm>

namespace unkern::sass {

std::optional<Instruction::Value> moved_value(const Instruction& instruction) {
  const std::string_view mnemonic = instruction.mnemonic();
  const bool is_move =
      mnemonic == "MOV" || mnemonic == "UMOV" || mnemonic == "MOV32I" || instruction.has(".MOV");
  if (!is_move || instruction.reads_memory() || instruction.values().size() < 2) return {};
  const auto sources = instruction.values().subspan(1);
  const auto source = std::ranges::find(sources, false, &Instruction::Value::is_top);
  return source != sources.end() && !source->negated ? std::optional(*source) : std::nullopt;
}

RegisterAccess access_to(const isa::Table& table, Word word, const Instruction::Value& wanted) {
  RegisterAccess access;
  const isa::Form* form = table.find_form(word);
  if (form == nullptr) return access;
  for_each_register(table, *form, word, [&](const Registers& registers) {
    if (registers.field->registers != wanted.field->registers) return;
    access.reads |= wanted.number - registers.first < registers.use.read;
    access.writes |= wanted.number - registers.first < registers.use.written;
  });
  return access;
}

std::multimap<std::uint64_t, std::size_t> find_moves(const isa::Table& table, const Code& code) {
  std::multimap<std::uint64_t, std::size_t> moves;
  for (std::size_t i = 0; i < code.size(); ++i) {
    const auto value = moved_value(Instruction(table, code.word(i)));
    if (value && !value->is_register()) moves.emplace(value->number, i);
  }
  return moves;
}

std::vector<std::size_t> find_moves_into(const isa::Table& table, Roles& roles, const Code& code,
                                         std::size_t user) {
  std::vector<std::size_t> moves;
  const Instruction reader(table, code.word(user));
  if (reader.values().empty() || !reader.values()[0].is_register()) return moves;
  std::vector<Instruction::Value> wanted = {reader.values()[0]};
  for (std::size_t i = user; !wanted.empty() && i-- > 0;) {
    const Instruction writer(table, code.word(i));
    const ir::Properties* properties = properties_of(writer.mnemonic());
    if (properties == nullptr || properties->flow == ir::Flow::kCall) break;
    const bool goes_on = properties->flow == ir::Flow::kMark || properties->flow == ir::Flow::kPush;
    if (roles.may_branch(code.word(i)) && !goes_on && !writer.is_guarded()) break;

    const auto written = std::ranges::find_if(wanted, [&](const Instruction::Value& value) {
      return access_to(table, code.word(i), value).writes;
    });
    if (written == wanted.end()) continue;
    const bool is_whole = !writer.values().empty() && written->is_same_register(writer.values()[0]);
    if (!writer.is_guarded()) wanted.erase(written);
    const auto moved = moved_value(writer);
    if (!is_whole || writer.reads_memory()) continue;
    if (moved && !moved->is_register()) moves.push_back(i);
    if (!moved && !writer.mnemonic().ends_with("SEL")) continue;
    for (const Instruction::Value& source : writer.values().subspan(1)) {
      if (source.is_register() && !source.is_top) wanted.push_back(source);
    }
  }
  return moves;
}

}  // namespace unkern::sass
