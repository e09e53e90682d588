#include "analysis/proof/colours.h"

namespace unkern::proof {
namespace {

std::uint64_t colour_of(const Values& values, Value value, const Colours& colours) {
  const Term& term = values[value];
  const auto arguments = values.arguments_of(value);
  std::uint64_t colour = static_cast<unsigned>(term.kind) + 1;
  switch (term.kind) {
    case Term::Kind::kUndefined:
      return colour;
    // One function may have dropped an old value that the other keeps.
    case Term::Kind::kSelect:
      return colours[arguments[0]];
    case Term::Kind::kConstant: {
      using enum ir::Input::Kind;
      const bool moves = term.constant == kCodeAddress || term.constant == kMeetingPlace;
      return mix(mix(colour, static_cast<unsigned>(term.constant)), moves ? 0 : term.number);
    }
    case Term::Kind::kOperation: {
      const std::uint32_t unordered = term.operation->unordered;
      std::uint64_t sum = 0;
      colour = mix(colour, term.operation->family);
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (i < 32 && (unordered >> i & 1) != 0) {
          sum += colours[arguments[i]];
        } else {
          colour = mix(colour, colours[arguments[i]]);
        }
      }
      return mix(colour, sum);
    }
    default:
      colour = mix(colour, term.number);
      for (const Value argument : arguments) colour = mix(colour, colours[argument]);
      return colour;
  }
}

}  // namespace

Colours find_colours(const Values& values, unsigned rounds) {
  Colours colours(values.size());
  // Each round starts at the first term that has a later argument.
  Value first = 0;
  for (unsigned round = 0; round < rounds; ++round) {
    for (Value value = first; value < values.size(); ++value)
      colours[value] = colour_of(values, value, colours);
    if (round + 1 == rounds) break;
    const auto looks_ahead = [&] {
      return values[first].kind == Term::Kind::kPhi &&
             std::ranges::any_of(values.arguments_of(first),
                                 [&](Value one) { return one > first; });
    };
    while (first < values.size() && !looks_ahead()) ++first;
  }
  return colours;
}

}  // namespace unkern::proof
