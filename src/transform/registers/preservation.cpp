#include "transform/registers/preservation.h"

#include <ranges>

#include "analysis/revision.h"
#include "ir/target.h"

namespace unkern::transform {
namespace {

using ir::RegisterSet;

RegisterSet flags_of(const ir::RegisterRules& rules) {
  RegisterSet flags;
  for (const ir::RegisterClass& kind : rules.classes()) {
    if (kind.is_flag) flags.insert(kind.first, kind.count);
  }
  return flags;
}

RegisterSet written_in(const ir::Function& function, Interval interval) {
  RegisterSet written;
  for (Index at = interval.first; at < interval.end; ++at) {
    for (const ir::Access& access : function.accesses_of(function.instructions[at])) {
      if (access.writes) written.insert(access.first, access.count);
    }
  }
  return written;
}

// The flags that lines set for the code behind them: the last write is asked for, and none of the
// lines reads it. A write is asked for if an operand names the flag, or if it is all that the
// instruction does, or if it is of the execution mask.
RegisterSet handed_on(const VirtualCode& code, Interval interval, const RegisterSet& flags) {
  const ir::Function& function = code.function();
  RegisterSet meant;
  for (Index at = interval.first; at < interval.end; ++at) {
    const auto accesses = function.accesses_of(function.instructions[at]);
    const bool has_results =
        std::ranges::count(accesses, true, &ir::Access::writes) > 1 ||
        std::ranges::any_of(code.uses_at(at), [](const Use& use) { return use.access.writes; });
    // The halves of a mask go together.
    for (const ir::Access& access : accesses) meant.erase(access.first & ~1U, 2);
    for (const ir::Access& access : accesses) {
      const bool is_carry =
          function.instructions[at].changes_lanes || (access.slot != '0' && has_results);
      if (access.writes && (!is_carry || function.reserved.contains(access.first)))
        meant.insert(access.first, access.count);
    }
  }
  return meant & flags;
}

/// New lines, with the flags that they may overwrite for good.
using Runs = std::vector<std::pair<Preserved, RegisterSet>>;

// A wait that is new may have been taken for an old one, so it does not end a run. `exempt` may
// shorten one.
template <typename IsNew, typename Exempt>
Runs find_runs(const VirtualCode& code, const IsNew& is_new, const Exempt& exempt) {
  const std::vector<ir::Instruction>& instructions = code.function().instructions;
  std::vector<bool> is_loose(instructions.size());
  for (Index at = 0; at < is_loose.size(); ++at)
    is_loose[at] = is_new(at) || !code.uses_at(at).empty();
  for (const Preserved& block : code.preserved()) {
    for (Index at = block.instructions.first; at < block.instructions.end; ++at)
      is_loose[at] = false;
  }
  const auto only_waits = [&](Index at) {
    return instructions[at].access_count == 0 && instructions[at].flow == ir::Flow::kNext &&
           code.uses_at(at).empty();
  };

  Runs runs;
  for (Index at = 0; at < is_loose.size(); ++at) {
    Interval run{at, at};
    bool has_virtuals = false;
    for (; at < is_loose.size() && (is_loose[at] || (at != run.first && only_waits(at))); ++at) {
      if (is_loose[at]) run.end = at + 1;
      has_virtuals |= !code.uses_at(at).empty();
    }
    if (!has_virtuals) continue;
    const RegisterSet meant = exempt(run);
    runs.emplace_back(Preserved{code.place_of(run.first), run, true}, meant);
  }
  return runs;
}

// Lines that take the place of a flag's writer are meant to write it. One at either end that has
// the mnemonic of the old line there, and no virtual register, is that line with other operands.
Runs find_added_runs(const VirtualCode& code, const ir::Function& old) {
  const analysis::Revision revision(old, code.function());
  const std::span<const Index> kept = revision.old_indices();
  const auto is_kept = [](Index index) { return index != kNowhere; };
  const auto stands_for = [&](Index at, Index old_at) {
    return code.uses_at(at).empty() && code.function().instructions[at].opcode->mnemonic ==
                                           old.instructions[old_at].opcode->mnemonic;
  };
  return find_runs(
      code, [&](Index at) { return revision.is_added(at); },
      [&](Interval& run) {
        const auto before = std::find_if(kept.rend() - run.first, kept.rend(), is_kept);
        const auto behind = std::find_if(kept.begin() + run.end, kept.end(), is_kept);
        Interval gone{before != kept.rend() ? *before + 1 : 0,
                      behind != kept.end() ? *behind : static_cast<Index>(old.instructions.size())};
        while (gone.first < gone.end && stands_for(run.first, gone.first))
          ++run.first, ++gone.first;
        while (gone.first < gone.end && stands_for(run.end - 1, gone.end - 1))
          --run.end, --gone.end;
        return written_in(old, gone);
      });
}

// Whether it reads one of the flags and writes one, as the upper half of a sum does.
bool takes_carry(const ir::Function& function, Index at, const RegisterSet& flags) {
  const RegisterSet carries = flags - function.reserved;
  const auto reads = [&](const ir::Access& one) {
    return !one.writes && carries.meets(one.first, one.count);
  };
  return at < function.instructions.size() &&
         std::ranges::any_of(function.accesses_of(function.instructions[at]), reads) &&
         (written_in(function, {at, at + 1}) & carries) != RegisterSet();
}

// Without the old code, a flag is known to be wanted only if a line has asked for it in vain.
// Between the halves of a physical sum, either carry may be the one that is meant.
Runs find_virtual_runs(const VirtualCode& code, const RegisterSet& flags) {
  constexpr Index kReach = 256;
  const ir::Function& function = code.function();
  return find_runs(
      code, [](Index /*at*/) { return false; },
      [&](Interval run) {
        const Index first = std::max(function.blocks[function.block_of(run.first)].first,
                                     run.first - std::min(run.first, kReach));
        const Interval before{first, run.first};
        const RegisterSet twice = written_in(function, before) & written_in(function, run) & flags;
        if (takes_carry(function, run.end, twice))
          throw Fault{
              code.place_of(run.end),
              "this carry may be that of the lines with virtual registers, or an earlier one",
              {"for the earlier one, put `.preserve flags` and `.end_preserve` around "
               "them; for theirs, take this line in too"}};
        return flags - (handed_on(code, before, flags) - function.reserved);
      });
}

// What a block undoes is no concern of the code around it. Otherwise, a register that the next
// block destroys would seem dead behind this one.
void hide_accesses(ir::Function& function, Interval interval, const RegisterSet& undone) {
  const ir::BlockIndex first = function.block_of(interval.first);
  RegisterSet dominating;
  RegisterSet own;  // written on every path from the block's start
  for (Index at = interval.first; at < interval.end; ++at) {
    const ir::Instruction& instruction = function.instructions[at];
    if (at == function.blocks[first].end) dominating = own;
    if (at == function.blocks[function.block_of(at)].first) own = dominating;
    const RegisterSet before = own;
    for (ir::Access& access :
         std::span(function.accesses).subspan(instruction.first_access, instruction.access_count)) {
      if (access.writes && !access.is_partial && !instruction.is_conditional)
        own.insert(access.first, access.count);
      const RegisterSet hidden = access.writes ? undone : before & undone;
      while (access.count != 0 && hidden.contains(access.first + access.count - 1)) --access.count;
      while (access.count != 0 && hidden.contains(access.first)) ++access.first, --access.count;
    }
  }
}

class Preserver {
 public:
  Preserver(VirtualCode& code, Spiller& spiller)
      : code_(code), function_(code.function()), spiller_(spiller) {}

  /// Inner blocks must come first.
  void add(const Preserved& block, const RegisterSet& exempt) {
    const Interval interval = block.instructions;
    if (interval.end == function_.instructions.size()) return;
    RegisterSet undone = written_in(function_, interval);
    for (Block& inner : std::views::reverse(blocks_)) {
      if (inner.lines.instructions.first < interval.first ||
          inner.lines.instructions.end > interval.end)
        break;
      inner.of_outer |= undone;
    }
    undone -= exempt;
    if (block.only_flags) (undone &= flags_) -= handed_on(code_, interval, flags_);
    if (undone == RegisterSet()) return;
    if (blocks_.empty()) accesses_ = function_.accesses;
    hide_accesses(function_, interval, undone);
    blocks_.push_back({block, undone});
  }

  void preserve(const ir::Budget& budget) && {
    if (blocks_.empty()) return;
    PhysicalRegisters physical(function_, budget);
    for (auto& [block, undone, of_outer] : blocks_) {
      const Interval interval = block.instructions;
      RegisterSet needed = physical.at(interval.end).live;
      for (Index at = interval.first; at < interval.end; ++at) {
        const ir::Instruction& jump = function_.instructions[at];
        if (jump.flow == ir::Flow::kBranch && jump.target != kNowhere &&
            (jump.target < interval.first || jump.target > interval.end))
          needed |= physical.at(jump.target).live;
      }
      needed -= physical.at(interval.first).empty;
      undone &= needed | of_outer | (function_.reserved & flags_);
    }
    function_.accesses = std::move(accesses_);
    for (const Block& block : blocks_) preserve(block.lines, block.undone);
  }

 private:
  struct Block {
    Preserved lines;
    RegisterSet undone;
    RegisterSet of_outer;  // the blocks around it write these, and hide that they read them
  };

  void preserve(const Preserved& block, const RegisterSet& lost) {
    const Interval interval = block.instructions;
    if (lost == RegisterSet()) return;
    if (block.only_flags && !code_.uses_at(interval.end).empty() &&
        takes_carry(function_, interval.end, lost))
      blame(code_.place_of(interval.end), "this takes a carry that the lines before it give back ",
            "as it was; put both in one text, or in one `.preserve` block");
    const auto enclosed = code_.enclose(interval, interval.end - interval.first);
    if (!enclosed) {
      throw Fault{block.at,
                  concat(join(function_.machine->names_of(lost), ", "),
                         " must be saved around the lines from here, and control does not simply ",
                         "pass through them"),
                  {"keep their branches among them, and put a `.call` line before a call"}};
    }
    lost.for_each([&](ir::Register id) {
      if (code_.virtuals().class_of(id) == nullptr)
        blame(block.at, "these lines destroy ", function_.machine->name_of(id),
              ", which cannot be saved");
    });
    const auto instructions =
        std::span(function_.instructions).subspan(interval.first, interval.end - interval.first);
    if ((lost & function_.per_lane) != RegisterSet() &&
        std::ranges::any_of(instructions, &ir::Instruction::changes_lanes))
      blame(block.at, "these lines change the execution mask, so they must write virtual ",
            "registers in place of ", function_.machine->names_of(lost & function_.per_lane)[0]);
    spiller_.preserve(interval, lost);
  }

  VirtualCode& code_;
  ir::Function& function_;
  Spiller& spiller_;
  std::vector<Block> blocks_;
  std::vector<ir::Access> accesses_;  // before any were hidden
  const RegisterSet flags_ = flags_of(code_.rules());
};

}  // namespace

void preserve_registers(VirtualCode& code, const ir::Budget& budget, std::optional<ir::Placed> old,
                        Spiller& spiller) {
  Runs runs;
  if (const RegisterSet flags = flags_of(code.rules());
      flags != RegisterSet() && code.has_loose_mentions())
    runs = old ? find_added_runs(code, code.function().target->lift(*old))
               : find_virtual_runs(code, flags);
  Preserver preserver(code, spiller);
  for (const Preserved& block : code.preserved()) preserver.add(block, {});
  for (const auto& [run, exempt] : runs) preserver.add(run, exempt);
  std::move(preserver).preserve(budget);
}

}  // namespace unkern::transform
