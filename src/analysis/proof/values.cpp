#include "analysis/proof/values.h"

#include <numeric>

#include "support/huge_pages.h"

namespace unkern::proof {

Values::Values(std::size_t expected) {
  reserve_in_huge_pages(terms_, expected);
  reserve_in_huge_pages(arguments_, 3 * expected);
  constant({});
}

Value Values::once(std::uint64_t key, const Term& term) {
  const auto [known, is_new] = constants_.try_emplace(key, terms_.size());
  if (is_new) terms_.push_back(term);
  return known->second;
}

Value Values::constant(ir::Input input, Side side) {
  using enum ir::Input::Kind;
  const Term term{
      .kind = Term::Kind::kConstant,
      .constant = input.kind(),
      .side = input.kind() == kCodeAddress || input.kind() == kMeetingPlace ? side : kOld,
      .number = input.value()};
  if (input.kind() == kUnknown) return add(term);
  const std::uint64_t tag = 2 * static_cast<unsigned>(input.kind()) + term.side;
  return once(tag << 32 | input.value(), term);
}

Value Values::frame(std::uint32_t offset) {
  return once(~std::uint64_t{offset}, {.kind = Term::Kind::kFrame, .number = offset});
}

void Values::set_arguments(Value phi, std::span<const Value> arguments) {
  terms_[phi].first = arguments_.size();
  terms_[phi].count = arguments.size();
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
}

// Each round takes at least one level of nested loops. A phi that is left only costs time.
void Values::drop_idle_phis() {
  constexpr int kMostRounds = 4;
  replacements_.resize(terms_.size());
  std::iota(replacements_.begin(), replacements_.end(), 0);
  std::vector<Value> phis;
  for (Value value = 0; value < terms_.size(); ++value) {
    if (terms_[value].kind == Term::Kind::kPhi && !terms_[value].is_passed_to_routine())
      phis.push_back(value);
  }
  Value first = terms_.size();  // that is replaced
  for (int round = 0; round < kMostRounds; ++round) {
    const auto is_idle = [&](Value phi) {
      Value only = phi;
      for (Value argument : arguments_of(phi)) {
        argument = resolve(argument);
        if (argument != phi && only != phi && argument != only) return false;
        if (argument != phi) only = argument;
      }
      replacements_[phi] = only;
      first = std::min(first, phi);
      return true;
    };
    if (std::erase_if(phis, is_idle) == 0) break;
  }
  if (first == terms_.size()) return replacements_.clear();

  for (Value value = first; value < terms_.size(); ++value) replacements_[value] = resolve(value);
  for (Value& argument : arguments_) argument = replacements_[argument];
  for (Value value = first; value < terms_.size(); ++value) {
    Term& term = terms_[value];
    term.lanes = {replacements_[term.lanes.first], replacements_[term.lanes.second]};
    const bool is_derived = term.kind == Term::Kind::kPart || term.kind == Term::Kind::kSelect ||
                            (term.kind == Term::Kind::kOperation && term.event == kNowhere);
    if (!is_derived) continue;
    term.birth = birth_of_lanes(term);
    for (const Value argument : arguments_of(value))
      term.birth = std::max(term.birth, terms_[argument].birth);
  }
}

Values::Mask Values::as_mask(Value value) const {
  const bool is_part = terms_[value].kind == Term::Kind::kPart;
  const Value whole = is_part ? arguments_of(value)[0] : value;
  const Operation* operation = terms_[whole].operation;
  const std::uint32_t number = is_part ? terms_[value].number : 0;
  if (operation == nullptr || number >= operation->results.size()) return {};
  const Operation::Result& result = operation->results[number];
  if (result.rule == Operation::Result::Rule::kUnknown) return {};
  return {result.rule, arguments_of(whole)[result.a], arguments_of(whole)[result.b]};
}

}  // namespace unkern::proof
