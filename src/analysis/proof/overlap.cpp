#include "analysis/proof/overlap.h"

namespace unkern::proof {
namespace {

constexpr unsigned kAllBits = 32;
constexpr unsigned kDeepest = 64;

}  // namespace

bool Overlaps::conflict(Side side, const Event& a, const Event& b) {
  const ir::Resources contested = a.claim.against(b.claim);
  if (contested == 0) return false;
  const bool are_plain = a.term != 0 && b.term != 0 && (contested & ~ir::resources::kMemory) == 0 &&
                         ((a.claim.writes | b.claim.writes) & ir::resources::kOrder) == 0;
  return !are_plain || !are_apart(side, a, b, contested == ir::resources::kLocal);
}

bool Overlaps::are_apart(Side side, const Event& a, const Event& b, bool is_private) {
  const Values& values = trace_.values;
  const Operation::Address& first = values[a.term].operation->address;
  const Operation::Address& second = values[b.term].operation->address;
  if (first.mode == 0 || first.mode != second.mode ||
      std::popcount(first.inputs) != std::popcount(second.inputs))
    return false;
  unsigned bits = kAllBits;
  for (unsigned own = first.inputs, other = second.inputs; own != 0;
       own &= own - 1, other &= other - 1) {
    const Value base = values.arguments_of(a.term)[std::countr_zero(own)];
    if (base != values.arguments_of(b.term)[std::countr_zero(other)]) return false;
    if (!is_private && (first.low_words & own & -own) != 0)
      bits = std::min(bits, common_bits(base, 0));
  }
  const std::uint64_t period = std::uint64_t{1} << bits;
  const std::uint64_t distance = (std::int64_t{subjects_[side].statement(b.index).offset} -
                                  subjects_[side].statement(a.index).offset) &
                                 (period - 1);
  return distance >= first.size && period - distance >= second.size;
}

bool Overlaps::is_uniform(Value value) { return common_bits(value, 0) == kAllBits; }

unsigned Overlaps::common_bits(Value value, unsigned depth) {
  const Term& term = trace_.values[value];
  if (term.kind == Term::Kind::kConstant) {
    using enum ir::Input::Kind;
    return term.constant != kUnknown && (term.constant != kRegister || term.is_per_warp) ? kAllBits
                                                                                         : 0;
  }
  if (term.kind == Term::Kind::kPart) {
    const unsigned bits = common_bits(trace_.values.arguments_of(value)[0], depth);
    const Value whole = trace_.values.arguments_of(value)[0];
    return trace_.values[whole].operation->sum.is_known() ? 0 : bits;
  }
  if (term.kind != Term::Kind::kOperation || depth == kDeepest) return 0;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  return known_[value] = common_bits_of_operation(value, depth + 1);
}

unsigned Overlaps::common_bits_of_operation(Value value, unsigned depth) {
  const Term& term = trace_.values[value];
  const Operation& operation = *term.operation;
  const auto arguments = trace_.values.arguments_of(value);
  const bool is_constant_load = operation.kind == Operation::Kind::kLoad &&
                                trace_.loads[term.side][term.event].claim.reads == 0;
  if ((operation.kind != Operation::Kind::kPure && !is_constant_load) ||
      operation.is_across_lanes || operation.is_per_thread)
    return 0;
  const auto of = [&](std::size_t input) { return common_bits(arguments[input], depth); };
  const Operation::Sum& sum = operation.sum;
  if (!sum.is_known()) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (of(i) != kAllBits) return 0;
    }
    return kAllBits;
  }

  unsigned bits = kAllBits;
  for (unsigned rest = sum.addends; rest != 0; rest &= rest - 1)
    bits = std::min(bits, of(std::countr_zero(rest)));
  if (sum.scaled == sum.kAbsent) return bits;
  if (sum.factor == sum.kAbsent) return std::min(bits, of(sum.scaled) + sum.shift);
  const Term& factor = trace_.values[arguments[sum.factor]];
  const Term& scaled = trace_.values[arguments[sum.scaled]];
  if (sum.shifts)
    return factor.is_number() && factor.number < kAllBits
               ? std::min(bits, of(sum.scaled) + factor.number)
               : 0;
  if (factor.is_number()) return std::min(bits, of(sum.scaled) + std::countr_zero(factor.number));
  if (scaled.is_number()) return std::min(bits, of(sum.factor) + std::countr_zero(scaled.number));
  return std::min({bits, of(sum.scaled), of(sum.factor)});
}

}  // namespace unkern::proof
