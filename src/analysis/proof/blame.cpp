// A slip changes all that follows from it, and may leave a term that is right in itself, but in the
// wrong place. So the slip lies where the path to a failed goal first comes to a term that the old
// function has too; or else at the end of that path.

#include "analysis/proof/blame.h"

#include <unordered_set>

#include "analysis/def_use.h"
#include "analysis/revision.h"
#include "ir/target.h"
#include "support/text.h"

namespace unkern::proof {
namespace {

using ir::Input;

/// Stands for which threads run together, which no instruction names.
constexpr Input kCompany{Input::Kind::kMeetingPlace, kNowhere};

/// An instruction of the new function, and which of its inputs is wrong.
struct Slip {
  Index reader;
  Index old_reader = kNowhere;
  std::optional<Input> input;  // none if its operation is
  Both<Value> values{};
  std::string reason;
  std::uint32_t first_input = kNowhere;  // by which the path leaves the instruction in question
};

class Blamer {
 public:
  Blamer(const Subjects& subjects, const Trace& trace, const Equality& equality, Question question)
      : old_(subjects[kOld]),
        fresh_(subjects[kNew]),
        trace_(trace),
        values_(trace.values),
        goals_(equality.goals),
        question_(question),
        colours_(find_colours(values_, 1)),
        revision_(old_.function, fresh_.function) {
    for (Value value = 0; value < values_.size(); ++value) {
      if (values_[value].side == kOld) old_colours_.insert(colours_[value]);
    }
  }

  Slip trace_back(const Failure& failure) const {
    std::vector<std::uint32_t> path;
    for (std::uint32_t goal = failure.goal; goal != kNowhere; goal = goals_[goal].parent)
      path.push_back(goal);
    Slip slip{question_.index, kNowhere, first_input()};
    for (std::size_t i = path.size(); i-- > 0;) {
      const Goal& goal = goals_[path[i]];
      slip.values = goal.values;
      const auto [old, fresh] = goal.values;
      if (i + 1 != path.size() && colours_[old] != colours_[fresh] &&
          old_colours_.contains(colours_[fresh]))
        return slip;
      const Term& term = values_[fresh];
      if (term.kind == Term::Kind::kSelect && i != 0 && is_guard(goals_[path[i - 1]], term)) {
        const Index writer = producer_of(fresh);
        if (writer != kNowhere)
          slip = {writer, producer_of(old), fresh_.statement(writer).guard[0], {},
                  {},     slip.first_input};
      }
      if (term.kind != Term::Kind::kOperation || values_[old].kind != Term::Kind::kOperation)
        continue;
      if (i == 0 && failure.reason.empty() && is_elsewhere(values_[old].index, term.index)) break;
      slip.reader = term.index;
      slip.old_reader = values_[old].index;
      slip.input =
          i != 0 ? std::optional(input_of(term.index, goals_[path[i - 1]].input)) : std::nullopt;
      if (i != 0 && i + 1 == path.size()) slip.first_input = goals_[path[i - 1]].input;
    }
    slip.reason = failure.reason;
    return slip;
  }

  std::string describe(const Slip& slip) const {
    return concat(fresh_.name(question_.index), describe_outcome(slip), ": ", describe_cause(slip));
  }

 private:
  std::optional<Input> first_input() const {
    if (question_.kind == Question::Kind::kOutput) return Input::of(question_.id);
    return fresh_.statement(question_.index).guard[0];
  }

  static bool is_guard(const Goal& goal, const Term& select) {
    return goal.values[kNew] == select.lanes.first || goal.values[kNew] == select.lanes.second;
  }

  Input input_of(Index index, std::uint32_t number) const {
    const ir::Statement& statement = fresh_.statement(index);
    if (number == kNowhere) return statement.guard[0];
    if (number < statement.input_count) return fresh_.semantics.inputs_of(statement)[number];
    const std::size_t place = number - statement.input_count;
    const bool reads_all = statement.operation->kind == Operation::Kind::kOpaque;
    if (reads_all && place < trace_.registers.size()) return Input::of(trace_.registers[place]);
    return statement.operation->decides ? statement.guard[0] : kCompany;
  }

  // Whether the new function still has the old instruction, but this is not it.
  bool is_elsewhere(Index old, Index fresh) const {
    return fresh != question_.index && revision_.is_kept(old) &&
           revision_.old_indices()[fresh] != old;
  }

  Index producer_of(Value value) const {
    while (values_[value].kind == Term::Kind::kPart || values_[value].kind == Term::Kind::kSelect)
      value = values_.arguments_of(value)[0];
    return values_[value].kind == Term::Kind::kOperation ? values_[value].index : kNowhere;
  }

  std::string describe_outcome(const Slip& slip) const {
    if (question_.kind == Question::Kind::kBranch) return " tests another value";
    if (question_.kind == Question::Kind::kOutput)
      return " returns another value in " + fresh_.function.machine->name_of(question_.id);
    const Operation& operation = fresh_.operation(question_.index);
    if (slip.first_input == kNowhere)
      return slip.reader == question_.index && !slip.input ? " does something else"
                                                           : " runs in other threads";
    if (question_.kind == Question::Kind::kLoad) return " loads from another address";
    if (operation.address.mode == 0) return " gets another operand";
    const bool is_data =
        slip.first_input - operation.address.data < (operation.address.size + 3) / 4;
    return is_data && operation.results.empty() ? " stores another value"
                                                : " goes to another address";
  }

  static std::string text_of(const Subject& subject, Index index) {
    std::string text = subject.function.target->text_of(subject.function, index);
    text.erase(text.find_last_not_of(" ;") + 1);
    return concat("`", text, "`");
  }

  std::string describe_cause(const Slip& slip) const {
    if (!slip.reason.empty()) return slip.reason;
    if (are_operands_swapped(slip))
      return contrast(slip) + ", and the order of these operands may matter";
    if (slip.input && slip.input->is_register() && is_unchanged_or_renamed(slip))
      return describe_read(slip);
    if (slip.input == kCompany && fresh_.operation(slip.reader).is_across_lanes)
      return concat(fresh_.place(slip.reader),
                    " involves other lanes, and has moved to where other threads may run with it");
    return contrast(slip);
  }

  std::string contrast(const Slip& slip) const {
    const std::string text = text_of(fresh_, slip.reader);
    const std::string start = concat(fresh_.place(slip.reader), " is ", text);
    if (slip.old_reader == kNowhere) return start;
    const std::string old_text = text_of(old_, slip.old_reader);
    return old_text != text
               ? concat(start, ", where the original has ", old_text)
               : concat(start, ", as in the original, but is not shown to give the same");
  }

  bool are_operands_swapped(const Slip& slip) const {
    if (slip.old_reader == kNowhere || !slip.input) return false;
    const auto old = old_.semantics.inputs_of(old_.statement(slip.old_reader));
    const auto fresh = fresh_.semantics.inputs_of(fresh_.statement(slip.reader));
    return !std::ranges::equal(old, fresh) && std::ranges::is_permutation(old, fresh);
  }

  // A guard that is new, or has the other sense, is a change of the instruction itself.
  bool is_unchanged_or_renamed(const Slip& slip) const {
    if (slip.old_reader == kNowhere) return true;
    const auto& old = old_.statement(slip.old_reader).guard;
    const auto& fresh = fresh_.statement(slip.reader).guard;
    return *slip.input != fresh[0] || old[1] == fresh[1];
  }

  // The instruction behind `reader` in its block that is just like an old one, and came before it.
  Index find_later_copy(Index old, Index reader) const {
    const ir::Function& function = fresh_.function;
    for (Index i = reader + 1;
         old != kNowhere && i < function.blocks[function.block_of(reader)].end; ++i) {
      if ((revision_.is_added(i) || revision_.is_added(reader)) && is_like(old, i)) return i;
    }
    return kNowhere;
  }

  bool has_moved(Index old) const {
    for (Index i = 0; i < fresh_.function.instructions.size(); ++i) {
      if (revision_.is_added(i) && is_like(old, i)) return true;
    }
    return false;
  }

  bool is_like(Index old, Index fresh) const {
    return fresh_.function.instructions[fresh].opcode->mnemonic ==
               old_.function.instructions[old].opcode->mnemonic &&
           text_of(fresh_, fresh) == text_of(old_, old);
  }

  // Copies that the edit has left alone are passed over.
  std::string describe_read(const Slip& slip) const {
    constexpr int kMostCopies = 16;
    const analysis::DefUse def_use(fresh_.function);
    Index reader = slip.reader;
    ir::Register id = slip.input->value();
    std::vector<Index> writers;
    for (int copies = 0; copies < kMostCopies; ++copies) {
      writers = def_use.producers(reader, id);
      if (writers.size() != 1 || revision_.is_added(writers[0])) break;
      const ir::Statement& copy = fresh_.statement(writers[0]);
      const auto inputs = fresh_.semantics.inputs_of(copy);
      if (copy.operation->results.size() != 1 ||
          std::ranges::count_if(inputs, &Input::is_register) != 1 ||
          producer_of(slip.values[kNew]) == writers[0] ||
          copy.operation->kind != Operation::Kind::kPure)
        break;
      reader = writers[0];
      id = std::ranges::find_if(inputs, &Input::is_register)->value();
    }
    const std::string start =
        concat(fresh_.place(reader), " reads ", fresh_.function.machine->name_of(id));
    const auto added =
        std::ranges::find_if(writers, [&](Index one) { return revision_.is_added(one); });
    const Index wanted = producer_of(slip.values[kOld]);
    if (added != writers.end() && !revision_.is_added(reader)) {
      if (wanted == kNowhere || revision_.is_kept(wanted) ||
          std::ranges::count(old_.semantics.results_of(old_.statement(wanted)), id) == 0 ||
          has_moved(wanted))
        return concat(start, ", which ", fresh_.place(*added), " now overwrites");
      return concat(start, " from ", fresh_.place(*added), ", ", text_of(fresh_, *added),
                    ", where the original has ", text_of(old_, wanted));
    }
    if (const Index late = find_later_copy(wanted, reader); late != kNowhere)
      return concat(start, " before ", fresh_.place(late), " has written it");
    const std::string instead =
        wanted != kNowhere ? ", and not the result of " + old_.name_as_original(wanted) : "";
    if (writers.empty()) return concat(start, ", which nothing has written", instead);
    const Index made = producer_of(slip.values[kNew]);
    const Index writer = std::ranges::count(writers, made) != 0 ? made
                         : added != writers.end()               ? *added
                                                                : writers[0];
    return concat(start, " as ", fresh_.place(writer), " leaves it", instead);
  }

  const Subject& old_;
  const Subject& fresh_;
  const Trace& trace_;
  const Values& values_;
  const std::vector<Goal>& goals_;
  const Question question_;
  const Colours colours_;
  const analysis::Revision revision_;
  std::unordered_set<std::uint64_t> old_colours_;
};

}  // namespace

void blame(const Subjects& subjects, const Trace& trace, const Equality& equality,
           Question question) {
  const Blamer blamer(subjects, trace, equality, question);
  std::vector<Slip> slips;
  for (const Failure& failure : equality.failures) slips.push_back(blamer.trace_back(failure));
  const Slip& first = *std::ranges::min_element(slips, {}, &Slip::reader);
  throw Difference{first.reader, blamer.describe(first)};
}

}  // namespace unkern::proof
