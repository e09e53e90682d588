#include "target/nvidia/sass/program_counter.h"

#include <algorithm>
#include <set>

#include "target/nvidia/sass/moves.h"

namespace unkern::sass {
namespace {

/// A move of a number, which is a term of a sum.
struct Term {
  std::size_t index;
  std::uint64_t number;
};

/// A register that holds the low half of the program counter, or of a sum with it. The high half
/// is the same wherever the code lies.
struct Holder {
  std::size_t index;  // of the instruction that runs next
  Instruction::Value value;
  std::uint64_t address;
  std::optional<Term> added;
  std::optional<Term> subtracted;
  std::optional<std::size_t> call;  // the first on the way
};

// A word has its registers in these bytes, and a pair or quad starts at a round number.
bool may_name(Word word, std::uint64_t number) {
  return std::ranges::any_of(std::array{16, 24, 32, 64}, [&](int shift) {
    const std::uint8_t first = word >> shift;
    return first == number || first == (number & ~1U) || first == (number & ~3U);
  });
}

bool is_conditional(const Instruction& instruction) {
  const auto is_predicate = [](const isa::Field* field) { return field->places <= 7; };
  return instruction.is_guarded() || instruction.has(".DIV") || instruction.has(".CONV") ||
         std::ranges::any_of(instruction.registers(), is_predicate);
}

class Follower {
 public:
  Follower(const isa::Table& table, Roles& roles, const Code& code, CodeAddresses& found)
      : table_(table), roles_(roles), code_(code), found_(found) {}

  void follow(std::size_t read) {
    constexpr std::size_t kMostPaths = 4096;  // a sum in a loop has ever new values
    read_ = read;
    is_used_ = is_lost_ = false;
    open_.clear();
    seen_.clear();
    const Instruction reader = at(read);
    if (reader.mnemonic() == "LEPC" && !reader.values().empty())
      go_to(read + 1, {.value = reader.values()[0], .address = code_.offset(read)});
    while (!open_.empty() && seen_.size() < kMostPaths) {
      Holder holder = open_.back();
      open_.pop_back();
      while (holder.index < code_.size() && step(holder)) ++holder.index;
    }
    if (is_lost_ || !is_used_ || !open_.empty())
      found_.doubt(code_.offset(read), "program counter is read here, for a use that is not known");
  }

 private:
  Instruction at(std::size_t index) const {
    return {table_, code_.word(index), code_.offset(index)};
  }

  void go_to(std::size_t index, Holder holder) {
    holder.index = index;
    if (seen_.emplace(index, holder.value.number, holder.address, holder.call).second)
      open_.push_back(holder);
  }

  // Each of these returns whether the holder comes to the next instruction.
  bool step(const Holder& holder) {
    const Word word = code_.word(holder.index);
    const Role role = roles_.of(word);
    if (role == Role::kNone && !may_name(word, holder.value.number)) return true;
    const Instruction instruction = at(holder.index);
    const ir::Properties* properties = properties_of(instruction.mnemonic());
    if (properties == nullptr || role == Role::kJumpTable || role == Role::kAbsoluteJump)
      return lose();
    switch (properties->flow) {
      case ir::Flow::kBranch:
        branch(holder);
        return is_conditional(instruction);
      case ir::Flow::kExit:
        return is_conditional(instruction);
      case ir::Flow::kCall:
        return call(instruction, holder) || is_conditional(instruction);
      case ir::Flow::kReturn:
        leave(instruction, holder);
        return is_conditional(instruction);
      default:
        return compute(instruction, holder);
    }
  }

  bool lose() {
    is_lost_ = true;
    return false;
  }

  void branch(const Holder& holder) {
    const Word word = code_.word(holder.index);
    const isa::Form& form = *table_.find_form(word);
    is_lost_ |= !form.has_code_address;
    if (form.has_code_address)
      go_to(code_.layout.index(isa::target_of(table_, form, word, code_.offset(holder.index))),
            holder);
  }

  bool call(const Instruction& instruction, Holder holder) {
    const auto values = instruction.values();
    if (values.empty() || values[0].is_same_register(holder.value)) return lose();
    if (instruction.has(".ABS")) {
      // A function that lies elsewhere takes its return address as the ABI has it.
      if (holder.value.number == kLinkRegister) note_return(holder, holder.index, holder.address);
      return false;
    }
    if (values.size() != 1) return lose();
    // The callee goes on behind the calls that it makes itself.
    const bool is_nested = holder.call.has_value();
    holder.call = holder.call.value_or(holder.index);
    branch(holder);
    return is_nested;
  }

  void leave(const Instruction& instruction, const Holder& holder) {
    const auto values = instruction.values();
    if (values.empty() || !values[0].is_same_register(holder.value)) return;
    if (holder.call && instruction.has(".ABS")) {
      note_return(holder, *holder.call,
                  holder.address + (values.size() > 1 ? values[1].number : 0));
    } else {
      lose();
    }
  }

  bool compute(const Instruction& instruction, const Holder& holder) {
    const RegisterAccess access = access_to(table_, code_.word(holder.index), holder.value);
    if (access.reads && instruction.mnemonic() != "LEPC") {
      if (instruction.values().empty()) return lose();
      Holder result = holder;
      result.value = instruction.values()[0];
      const auto moved = moved_value(instruction);
      const bool is_copy = moved && moved->is_same_register(holder.value);
      if (is_copy || add_terms(instruction, holder.value, result)) {
        go_to(holder.index + 1, result);
      } else {
        lose();
      }
    }
    return !access.writes || instruction.is_guarded();
  }

  // False unless the instruction adds only known numbers to the counter.
  bool add_terms(const Instruction& sum, const Instruction::Value& counter, Holder& result) const {
    if (sum.mnemonic() != "IADD3" || sum.has(".X") || sum.reads_memory()) return false;
    unsigned counters = 0;
    for (const Instruction::Value& term : sum.values().subspan(1)) {
      if (term.is_top) continue;
      if (term.is_same_register(counter)) {
        counters += term.negated ? 2 : 1;
        continue;
      }
      std::uint64_t number = term.number;
      if (term.is_register()) {
        const auto move = find_term(term, result.index);
        if (!move) return false;
        number = move->number;
        (term.negated ? result.subtracted : result.added) = move;
      }
      result.address =
          static_cast<std::uint32_t>(result.address + (term.negated ? -number : number));
    }
    return counters == 1;
  }

  std::optional<Term> find_term(Instruction::Value wanted, std::size_t user) const {
    for (std::size_t i = user; i-- > 0;) {
      if (!access_to(table_, code_.word(i), wanted).writes) continue;
      const Instruction writer = at(i);
      const auto value = moved_value(writer);
      if (!value || writer.is_guarded()) break;
      if (!value->is_register()) return Term{i, value->number};
      wanted = *value;
    }
    return {};
  }

  void note_return(const Holder& holder, std::size_t call, std::uint64_t target) {
    is_used_ = true;
    found_.counted_calls.push_back(call);
    const bool is_behind = target > code_.offset(call) && code_.is_line(target);
    if (is_behind && holder.added && holder.subtracted &&
        label_terms(*holder.added, *holder.subtracted, call, target))
      return;
    // A bare distance needs no label, since each edit is checked for where it leads.
    if (is_behind && code_.layout.index(target) <= skip_nops(table_, code_, call + 1)) return;
    found_.stray_returns.push_back({read_, call, target});
    found_.doubt(code_.offset(read_), "return address made here does not lead behind its call");
  }

  // For a call that never returns, such as a failed assertion, ptxas may move an instruction
  // between A and the LEPC. Then the sum leads past the trap that follows the call.
  bool label_terms(Term added, Term subtracted, std::size_t call, std::uint64_t target) {
    const std::uint64_t own = code_.offset(read_);
    const bool is_exact = subtracted.number == own;
    if (target - added.number != own - subtracted.number || !code_.is_line(added.number))
      return false;
    if (!is_exact) {
      const std::size_t next = skip_nops(table_, code_, call + 1);
      const std::size_t back = code_.layout.index(added.number);
      if (subtracted.number > own || !code_.is_line(subtracted.number) || back <= call ||
          back > next || next == code_.size() || at(next).mnemonic() != "BPT")
        return false;
    }
    found_.label(subtracted.index, subtracted.number,
                 is_exact ? Spelled::kLabelOfLepc : Spelled::kLabel);
    found_.label(added.index, added.number);
    found_.returns.push_back(added.number);
    return true;
  }

  const isa::Table& table_;
  Roles& roles_;
  const Code& code_;
  CodeAddresses& found_;

  std::size_t read_ = 0;
  bool is_used_ = false;
  bool is_lost_ = false;
  std::vector<Holder> open_;
  std::set<std::tuple<std::size_t, std::uint64_t, std::uint64_t, std::optional<std::size_t>>> seen_;
};

}  // namespace

void follow_program_counter(const isa::Table& table, Roles& roles, const Code& code,
                            std::span<const std::size_t> reads, CodeAddresses& found) {
  Follower follower(table, roles, code, found);
  for (const std::size_t read : reads) follower.follow(read);
}

std::size_t skip_nops(const isa::Table& table, const Code& code, std::size_t index) {
  while (index < code.size() && Instruction(table, code.word(index)).mnemonic() == "NOP") ++index;
  return index;
}

}  // namespace unkern::sass
