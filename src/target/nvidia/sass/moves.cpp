#include "target/nvidia/sass/moves.h"

#include <algorithm>

namespace unkern::sass {
namespace {

/// Walks against the flow of control, from the uses of a register to what has set it.
class MoveFinder {
 public:
  MoveFinder(const isa::Table& table, Roles& roles, const Code& code) : table_(table), code_(code) {
    for (std::size_t i = 0; i < code.size(); ++i) {
      const isa::Form* form =
          roles.of(code.word(i)) == Role::kRelative ? table.find_form(code.word(i)) : nullptr;
      if (form == nullptr || !form->has_code_address ||
          flow_of(Instruction(table, code.word(i))) != ir::Flow::kBranch)
        continue;
      const std::uint64_t target = isa::target_of(table, *form, code.word(i), code.offset(i));
      if (code.is_line(target)) branches_.emplace(code.layout.index(target), i);
    }
  }

  std::set<std::size_t> run(std::span<const std::size_t> users) && {
    for (const std::size_t user : users) {
      const Instruction reader(table_, code_.word(user));
      if (!reader.values().empty() && reader.values()[0].is_register())
        want(reader.values()[0], user);
    }
    while (!open_.empty()) {
      const auto [wanted, index] = open_.back();
      open_.pop_back();
      for (auto [branch, end] = branches_.equal_range(index); branch != end; ++branch)
        want(wanted, branch->second);
      if (index != 0) step_back(wanted, index - 1);
    }
    return std::move(moves_);
  }

 private:
  using Value = Instruction::Value;

  static std::optional<ir::Flow> flow_of(const Instruction& instruction) {
    const ir::Properties* properties = properties_of(instruction.mnemonic());
    return properties != nullptr ? std::optional(properties->flow) : std::nullopt;
  }

  static bool survives(const Value& value, const Instruction& instruction) {
    constexpr unsigned kFirstPreserved = 16;
    const std::optional<ir::Flow> flow = flow_of(instruction);
    if (!flow) return false;
    if (flow == ir::Flow::kCall) return value.number >= kFirstPreserved;
    // A branch may also depend on an operand, as BRA.U and BRA.DIV do.
    return flow == ir::Flow::kNext || flow == ir::Flow::kMark || flow == ir::Flow::kPush ||
           instruction.is_guarded() ||
           (flow == ir::Flow::kBranch &&
            (!instruction.registers().empty() || instruction.has(".DIV") ||
             instruction.has(".CONV") || instruction.names("CC")));
  }

  /// What the register holds before that instruction.
  void want(const Value& value, std::size_t index) {
    if (seen_.emplace(index, value.field->registers.prefix.view(), value.number).second)
      open_.emplace_back(value, index);
  }

  void step_back(const Value& wanted, std::size_t index) {
    const Instruction writer(table_, code_.word(index));
    if (!survives(wanted, writer)) return;
    const bool writes = access_to(table_, code_.word(index), wanted).writes;
    if (!writes || writer.is_guarded()) want(wanted, index);
    if (!writes || writer.values().empty() || !wanted.is_same_register(writer.values()[0]) ||
        writer.reads_memory())
      return;
    const auto moved = moved_value(writer);
    if (moved && !moved->is_register()) moves_.insert(index);
    if (!moved && !writer.mnemonic().ends_with("SEL") && !copies_uniform(writer)) return;
    for (const Value& source : writer.values().subspan(1)) {
      if (source.is_register() && !source.is_top) want(source, index);
    }
  }

  // "IMAD.U32 R2, RZ, RZ, UR4"
  static bool copies_uniform(const Instruction& instruction) {
    const auto values = instruction.values();
    return instruction.mnemonic() == "IMAD" && !instruction.has(".X") && values.size() == 4 &&
           values[1].is_top && values[2].is_top && !values[3].negated;
  }

  const isa::Table& table_;
  const Code& code_;
  std::multimap<std::size_t, std::size_t> branches_;  // by their targets
  std::vector<std::pair<Value, std::size_t>> open_;
  std::set<std::tuple<std::size_t, std::string_view, std::uint64_t>> seen_;
  std::set<std::size_t> moves_;
};

}  // namespace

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

std::set<std::size_t> find_moves_into(const isa::Table& table, Roles& roles, const Code& code,
                                      std::span<const std::size_t> users) {
  return MoveFinder(table, roles, code).run(users);
}

}  // namespace unkern::sass
