#include "tools/prototypes/function.h"

namespace unkern::prototypes {
namespace {

using Evidence = Result::Evidence;

// A compiler writes no register without a reason, and leaves no result undefined on any path.
Evidence weigh(Register r, const Value& value) {
  // The other three also carry arguments, which may be returned as they came.
  if (r == kRax && value.has(Value::kUntouched)) return Evidence::kNone;
  if (value.has(Value::kUndefined))
    return r == kRax && value.has(Value::kLiteral) ? Evidence::kLeftOver : Evidence::kNone;
  if (value.has(Value::kUnread))
    return value.has(Value::kSpent | Value::kUntouched) ? Evidence::kLikely : Evidence::kSure;
  if (value.has(Value::kInherited)) return Evidence::kInherited;
  // Whole vectors that have been stored are how memory is cleared and copied.
  if (value.has(Value::kSpent) && (!is_vector(r) || (value.width != 0 && value.width <= 8)))
    return Evidence::kLeftOver;
  return value.has(Value::kOpaque) ? Evidence::kOpaque : Evidence::kNone;
}

}  // namespace

Inputs Summary::registers_read() const {
  Inputs read = 0;
  for (unsigned i = 0; i < kFirstSlot; ++i) read |= uses[i].is_read ? input_bit(i) : 0;
  return read;
}

bool Summary::reads_all_slots() const {
  return std::ranges::all_of(std::span(uses).subspan(kFirstSlot), &Use::is_read);
}

bool Summary::passes_over_registers() const {
  if (uses[kIntegerInputs - 1].is_read) return false;
  for (unsigned i = 0; i < slots(); i += holds_long_double(i) ? 2 : 1) {
    if (!holds_long_double(i) && !(slot(i).is_float && uses[kFirstSlot - 1].is_read)) return true;
  }
  return false;
}

void Summary::judge_convention() {
  if (microsoft == Microsoft::kNo || microsoft == Microsoft::kSure) return;
  const Inputs read = registers_read();
  bool fits = (read & ~microsoft::kInputs) == 0;
  for (unsigned i = 0; i < microsoft::kHomeSlots; ++i) {
    fits &=
        !uses[microsoft::input_at(i, false)].is_read || !uses[microsoft::input_at(i, true)].is_read;
    fits &= i >= slots() || slot(i).width == 0;
  }
  const bool skips = read != with_earlier(read) || slots() > microsoft::kHomeSlots;
  microsoft = !fits ? Microsoft::kNo : skips ? Microsoft::kLikely : Microsoft::kPossible;
}

void Summary::assume_anything() {
  for (unsigned i = 0; i < kFirstSlot; ++i) uses[i].is_possible = true;
  forwards_stack = ends_unseen = returns = true;
  is_trivial = false;
  x87_results = 0;
  clobbered = kCallerSaved;
  results = {};
  results[0].evidence = results[2].evidence = Evidence::kOpaque;
}

void Summary::judge_results() {
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i].evidence = weigh(kResultRegisters[i], results[i].value);
  auto& [rax, rdx, xmm0, xmm1] = results;

  const auto is_wanted = [](const Result& result) {
    return result.evidence == Evidence::kSure || result.evidence == Evidence::kInherited;
  };
  const bool are_both_results =
      rax.evidence == xmm0.evidence && (is_wanted(rax) || rax.evidence == Evidence::kOpaque);
  if (x87_results != 0) {
    rax.evidence = xmm0.evidence = Evidence::kNone;
  } else if (!are_both_results) {
    (rax.evidence > xmm0.evidence ? xmm0 : rax).evidence = Evidence::kNone;
  }
  const auto judge_second = [&](Result& first, Result& second) {
    if (!is_wanted(second) || are_both_results || first.evidence == Evidence::kNone)
      second.evidence = Evidence::kNone;
  };
  // `{x, y + 1}` leaves the first half where it came.
  if (xmm1.evidence == Evidence::kSure && xmm0.value.has(Value::kUntouched) && !is_wanted(rax)) {
    xmm0.evidence = Evidence::kLikely;
    rax.evidence = Evidence::kNone;
  }
  judge_second(rax, rdx);
  judge_second(xmm0, xmm1);
}

}  // namespace unkern::prototypes
