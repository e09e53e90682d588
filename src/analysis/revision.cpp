#include "analysis/revision.h"

#include <set>
#include "ir/target.h"
#include "support/common_items.h"
#include "support/digest.h"

namespace unkern::analysis {
namespace {

// Where there are no control codes, such an instruction is a wait, and its number is all it says.
bool only_waits(const Function& function, const Instruction& instruction) {
  return !function.target->vendor.syntax().lines.has_prefixes && instruction.flow == Flow::kNext &&
         instruction.access_count == 0;
}

// Numbers are left out, since addresses and distances change when other lines move.
std::vector<std::uint64_t> keys_of(const Function& function) {
  std::vector<std::uint64_t> keys;
  keys.reserve(function.instructions.size());
  for (const Instruction& instruction : function.instructions) {
    std::uint64_t key =
        digest_of(only_waits(function, instruction) ? instruction.encoding.bytes()
                                                    : as_bytes(instruction.opcode->mnemonic));
    for (const Access& access : function.accesses_of(instruction))
      key = (std::rotl(key, 23) ^ (access.first << 8U | access.count)) * 0x9e3779b97f4a7c15;
    keys.push_back(key);
  }
  return keys;
}

}  // namespace

std::vector<ir::Finding> find_doubtful(const Function& function, const ir::Namer& name) {
  ir::Verdict verdict = function.target->find_hazards(function, {name, /*lists_unchecked=*/true});
  for (ir::Finding& doubt : verdict.unchecked) {
    if (doubt.kind == ir::kUnprovenDistance) verdict.findings.push_back(std::move(doubt));
  }
  return std::move(verdict.findings);
}

Revision::Revision(const Function& old, const Function& fresh)
    : old_(old),
      fresh_(fresh),
      old_indices_(fresh.instructions.size(), kNowhere),
      is_kept_(old.instructions.size()) {
  for (const auto& [before, after] : common_items(keys_of(old), keys_of(fresh))) {
    old_indices_[after] = before;
    is_kept_[before] = true;
  }
  for (const Block& block : old.blocks) {
    for (Index i = block.first; i < block.end && block.is_reached; ++i)
      has_lost_a_wait_ |= !is_kept_[i] && only_waits(old, old.instructions[i]);
  }
}

// A pair whose ends were both kept is known by them. Any other is known only by its opcodes, so it
// is excused by an old pair of those opcodes that has lost an end, as after registers were renamed.
void Revision::keep_new(std::vector<ir::Finding>& now, std::span<const ir::Finding> had) const {
  const auto opcodes_of = [](const Function& function, const ir::Finding& finding) {
    return std::tuple(finding.kind, function.instructions[finding.index].opcode->mnemonic,
                      function.instructions[finding.other].opcode->mnemonic);
  };
  std::map<std::tuple<std::string_view, Index, Index>, const ir::Finding*> by_ends;
  for (const ir::Finding& finding : had)
    by_ends[{finding.kind, finding.index, finding.other}] = &finding;
  std::erase_if(now, [&](const ir::Finding& finding) {
    const auto same =
        by_ends.find({finding.kind, old_indices_[finding.index], old_indices_[finding.other]});
    if (same == by_ends.end() || same->second->shortfall < finding.shortfall) return false;
    by_ends.erase(same);
    return true;
  });

  // Of a new line and an old one that are alike, either may have been taken for the old one.
  std::erase_if(now, [&](const ir::Finding& finding) {
    if (is_added(finding.index) == is_added(finding.other)) return false;
    const auto same = std::ranges::find_if(by_ends, [&](const auto& entry) {
      const ir::Finding& old = *entry.second;
      return (old.index == old_indices_[finding.index] ||
              old.other == old_indices_[finding.other]) &&
             opcodes_of(old_, old) == opcodes_of(fresh_, finding) &&
             old.shortfall >= finding.shortfall;
    });
    return same != by_ends.end() && (by_ends.erase(same), true);
  });

  std::map<decltype(opcodes_of(old_, had[0])), std::multiset<unsigned>> gone;
  for (const auto& [ends, finding] : by_ends) {
    if (!is_kept(finding->index) || !is_kept(finding->other))
      gone[opcodes_of(old_, *finding)].insert(finding->shortfall);
  }
  std::erase_if(now, [&](const ir::Finding& finding) {
    if (!is_added(finding.index) && !is_added(finding.other)) return false;
    std::multiset<unsigned>& shortfalls = gone[opcodes_of(fresh_, finding)];
    const auto as_bad = shortfalls.lower_bound(finding.shortfall);
    if (as_bad == shortfalls.end()) return false;
    shortfalls.erase(as_bad);
    return true;
  });
}

}  // namespace unkern::analysis
