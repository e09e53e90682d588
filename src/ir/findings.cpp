#include "ir/findings.h"

namespace unkern::ir {
namespace {

template <typename Key>
void keep_first_of_each(std::vector<Finding>& findings, const Key& key) {
  findings.erase(std::ranges::unique(findings, {}, key).begin(), findings.end());
}

}  // namespace

bool is_mendable(std::string_view kind) {
  constexpr std::string_view kLeftToTheUser[] = {
      "product-not-awaited", "missing-arrive", "register-budget", "freed-register", "constant-bus"};
  return std::ranges::count(kLeftToTheUser, kind) == 0;
}

Verdict::Verdict(const Function& function, const Inquiry& inquiry)
    : lists_unchecked_(inquiry.lists_unchecked) {
  for (Index i = 0; i < function.instructions.size(); ++i) {
    if (function.instructions[i].is_unknown)
      leave_unchecked([&] {
        return Finding{i, i, "unknown-effects", "what it does is not known"};
      });
  }
}

void Verdict::settle() {
  for (std::vector<Finding>* list : {&findings, &unchecked}) {
    std::ranges::stable_sort(*list, {}, [](const Finding& one) {
      return std::tuple(one.index, one.kind, one.other, ~one.shortfall);
    });
    keep_first_of_each(
        *list, [](const Finding& one) { return std::tuple(one.index, one.kind, one.other); });
  }
}

void thin_out(std::vector<Finding>& settled) {
  std::ranges::stable_sort(settled, {}, [](const Finding& one) {
    return std::tuple(one.index, one.kind, ~one.shortfall);
  });
  keep_first_of_each(settled, [](const Finding& one) { return std::pair(one.index, one.kind); });
}

}  // namespace unkern::ir
