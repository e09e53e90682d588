#include "listing/bank_addresses.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace unkern::listing {
namespace {

using nvidia::Cell;
using Words = std::span<const std::uint32_t>;

// A jump table is a run of words that are just one branch's targets. The attribute has them in the
// table's order, or else in another. Two branches may share a table, or have equal ones.
bool mark_jump_tables(Words words, Words targets, BankAddresses& found) {
  std::vector<std::uint32_t> sorted(targets.begin(), targets.end());
  std::ranges::sort(sorted);
  const auto is_same = [&](Words run) { return std::ranges::equal(run, targets); };
  const auto is_reordered = [&](Words run) {
    if (!std::ranges::all_of(run, [&](std::uint32_t word) { return std::ranges::binary_search(sorted, word); })) return false;
    std::vector<std::uint32_t> copy(run.begin(), run.end());
    std::ranges::sort(copy);
    return copy == sorted;
  };
  const auto mark = [&](const auto& is_table) {
    bool any = false;
    for (std::size_t first = 0; first + targets.size() <= words.size(); ++first) {
      if (!is_table(words.subspan(first, targets.size()))) continue;
      for (std::size_t i = first; i < first + targets.size(); ++i) found.targets[i * sizeof words[0]] = words[i];
      first += targets.size() - 1;
      any = true;
    }
    return any;
  };
  return !targets.empty() && (mark(is_same) || mark(is_reordered));
}

// A function pointer is an offset into a table of 64-bit entries, which begins with a 1 for the null
// pointer. Functions that this kernel cannot reach have a 0 or a 1 there.
void mark_function_table(Words words, const sass::Code& code, BankAddresses& found) {
  bool in_table = false;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    const bool is_function = std::ranges::binary_search(code.symbols, words[i], {}, &sass::Symbol::offset);
    in_table = words[i + 1] == 0 && (words[i] == 1 || (in_table && (is_function || words[i] == 0)));
    if (in_table && words[i] > 1) found.targets[i * sizeof words[0]] = words[i];
  }
}

}  // namespace

BankAddresses find_bank_addresses(Bytes bank, std::span<const Cell> branches, const sass::Code& code,
                                  const sass::CodeAddresses& addresses) {
  BankAddresses found;
  if (addresses.table_jumps.empty() && !addresses.calls_by_table) return found;
  std::vector<std::uint32_t> words(bank.size() / sizeof(std::uint32_t));
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = base::read<std::uint32_t>(bank, i * sizeof words[0], "a word");

  std::map<std::uint64_t, std::vector<std::uint32_t>> targets;
  std::uint64_t branch = 0;
  for (const Cell& cell : branches) {
    if (cell.kind == Cell::Kind::kInstruction) branch = cell.value;
    if (cell.kind == Cell::Kind::kTarget) targets[branch].push_back(cell.value);
  }
  for (const std::uint64_t jump : addresses.table_jumps) {
    if (mark_jump_tables(words, targets[jump], found)) continue;
    found.doubts.push_back({jump, "the table of the jump here was not found"});
    for (const std::uint32_t target : targets[jump]) found.doubts.push_back({target, "a jump whose table was not found leads here"});
  }

  if (!addresses.calls_by_table) return found;
  mark_function_table(words, code, found);
  std::set<std::uint64_t> reached(addresses.callees.begin(), addresses.callees.end());
  for (const auto& [offset, target] : found.targets) reached.insert(target);
  for (const sass::Symbol& function : code.symbols) {
    if (!reached.contains(function.offset)) found.doubts.push_back({function.offset, "no pointer to the function here was found"});
  }
  return found;
}

}  // namespace unkern::listing
