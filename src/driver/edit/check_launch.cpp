#include "driver/edit/check_launch.h"

#include <algorithm>
#include <set>

#include "analysis/occupancy.h"
#include "analysis/revision.h"
#include "input/impl.h"
#include "support/strings.h"

namespace unkern::edit {
namespace {

std::optional<std::string> find_crowding(const ir::Target& target, ir::Placed placed) {
  constexpr unsigned kLargestBlock = 1024;
  const Kernel& kernel = placed.kernel;
  const std::uint64_t most = analysis::most_threads(kernel, target.capacity(kernel));
  if (most >= kLargestBlock) return {};
  const std::uint64_t declared = target.declared_threads(placed);
  if (declared <= most) return {};
  return concat("with ", std::max(kernel.registers, kernel.accumulation_registers),
                " registers each, only ", most, " threads fit a block, and it declares ", declared);
}

// The first byte of an old parameter that no new one covers, at or after `from`.
std::optional<std::uint64_t> first_lost(const Kernel& old, const Kernel& fresh,
                                        std::uint64_t from = 0) {
  for (const Parameter& had : old.parameters) {
    std::uint64_t at = std::max<std::uint64_t>(from, had.offset);
    for (const Parameter& now : fresh.parameters) {
      if (now.offset <= at) at = std::max<std::uint64_t>(at, now.offset + now.size);
    }
    if (at < had.offset + had.size) return at;
  }
  return {};
}

// The offset in an access's address, as it is written: "0x10", "offset:16" or nothing.
std::string offset_in(const ir::Function& function, ir::Index index) {
  const std::string text = function.target->text_of(function, index);
  const std::size_t offset = std::min({text.find("0x"), text.find("offset"), text.size()});
  return text.substr(offset, text.find_first_of("], ", offset) - offset);
}

// The mnemonic with that offset, which stay the same when registers are renamed.
std::string access_in(const ir::Function& function, ir::Index index) {
  return concat(function.instructions[index].opcode->mnemonic, " ", offset_in(function, index));
}

bool is_spill(const ir::Instruction& instruction) {
  const ir::Properties* properties = instruction.opcode->properties;
  return properties != nullptr && !properties->memory.empty() &&
         properties->memory[0].space == "local";
}

bool is_in_callee(const ir::Function& function, ir::Index index) {
  return function.blocks[function.block_of(index)].subroutine != 0;
}

bool spills_past(const ir::Function& function, std::uint64_t frame_size) {
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    if (!is_spill(function.instructions[i]) || is_in_callee(function, i)) continue;
    const std::string offset = offset_in(function, i);
    if (parse_unsigned(offset.substr(offset.find(':') + 1)).value_or(0) >= frame_size) return true;
  }
  return false;
}

/// The offsets of the first, in a function's own code and in the functions that lie within it.
struct Spills {
  std::optional<std::uint32_t> own;
  std::optional<std::uint32_t> in_callee;
};

Spills find_spills(ir::Target& target, ir::Placed placed) {
  const ir::Function function = target.lift(placed);
  Spills spills;
  for (ir::Index i = function.instructions.size(); i-- > 0;) {
    if (is_spill(function.instructions[i]))
      (is_in_callee(function, i) ? spills.in_callee : spills.own) = function.instructions[i].offset;
  }
  return spills;
}

bool has_stack(const Kernel& kernel) { return kernel.frame_size != 0 || kernel.stack_size != 0; }

// A device function spills into the stack of the kernel that calls it.
void check_callers(ir::Placed old, ir::Placed fresh, ir::Target& target,
                   std::vector<Objection>& found) {
  if (!target.table || fresh.kernel.frame_size != 0) return;
  const auto spill = find_spills(target, fresh).own;
  if (!spill || find_spills(target, old).own) return;
  for (const Kernel& caller : fresh.module.kernels()) {
    if (!caller.is_entry || has_stack(caller) ||
        !target.may_call({fresh.module, caller}, fresh.kernel))
      continue;
    found.push_back(
        {.kernel = fresh.kernel.number - 1,
         .problem = concat(quote_name(fresh.kernel.name), ": this uses local memory, and ",
                           quote_name(caller.name), ", which may call it, has no frame"),
         .remedy = std::string(target.vendor.frame_advice),
         .offset = spill});
    return;
  }
}

class Comparison {
 public:
  Comparison(std::optional<ir::Placed> old, ir::Placed fresh, ir::Target& target,
             std::vector<Objection>& found)
      : old_(old), fresh_(fresh), target_(target), found_(found) {}

  void run(bool has_new_code) {
    check_block();
    check_metadata();
    check_shared_size();
    if (has_new_code && target_.table) {
      check_frame();
      check_parameter_reads();
    }
    if (!old_) return;
    if (!has_new_code && target_.table && fresh_.kernel.registers < old_->kernel.registers)
      check_budgets(*old_);
    check_shared_use(*old_);
    check_frame_use(*old_);
    if (old_->kernel.parameters != fresh_.kernel.parameters) check_parameters(*old_);
  }

 private:
  Objection& object(std::string_view problem, std::string remedy) {
    return found_.emplace_back(Objection{fresh_.kernel.number - 1,
                                         concat(quote_name(fresh_.kernel.name), ": ", problem),
                                         std::move(remedy)});
  }

  void check_block() {
    const auto crowding = find_crowding(target_, fresh_);
    if (!crowding || (old_ && find_crowding(target_, *old_))) return;
    object(*crowding,
           concat("use fewer registers; or, if it is launched with smaller blocks, lower its ",
                  target_.vendor.block_size_setting))
        .is_of_block_size = true;
  }

  void check_metadata() {
    for (const ir::Contradiction& found : target_.find_contradictions(fresh_, old_.has_value())) {
      if (!old_ || std::ranges::count(target_.find_contradictions(*old_, true), found) == 0)
        object(found.problem, found.remedy);
    }
  }

  void check_shared_size() {
    const std::uint64_t most = target_.capacity(fresh_.kernel).most_static_shared;
    if (fresh_.kernel.shared <= std::max(most, old_ ? old_->kernel.shared : 0)) return;
    object(concat("it has ", fresh_.kernel.shared, " bytes of static shared memory, and ",
                  fresh_.module.arch(), " allows ", most),
           "ask for the rest at launch, as dynamic shared memory");
  }

  // Only a change of the count at launch gets here. An edit of the code has been reviewed with it.
  void check_budgets(ir::Placed old) {
    const ir::Function before = target_.lift(old);
    const ir::Function now = target_.lift(fresh_);
    const analysis::Revision revision(before, now);
    const ir::Inquiry inquiry{[&](ir::Index index) {
      const ir::Instruction& instruction = now.instructions[index];
      return concat("the ", instruction.opcode->mnemonic, " at ", Hex{instruction.offset});
    }};
    std::vector<ir::Finding> found = target_.find_hazards(now, inquiry).findings;
    revision.keep_new(found, target_.find_hazards(before, inquiry).findings);
    if (found.empty()) found = target_.find_slips(now, before, old, revision.old_indices());
    if (found.empty()) return;
    object(found[0].message, concat("keep its ", old.kernel.registers, " registers")).offset =
        now.instructions[found[0].index].offset;
  }

  // A function that calls itself takes its frames from a stack whose size the program sets. So a
  // callee's spill is blamed only if the old code shows that there is no such stack.
  void check_frame() {
    if (has_stack(fresh_.kernel)) return;
    const Spills spills = find_spills(target_, fresh_);
    if (!spills.own && !spills.in_callee) return;
    const Spills had = old_ && !has_stack(old_->kernel) ? find_spills(target_, *old_) : Spills();
    const auto spill = spills.own && !had.own   ? spills.own
                       : old_ && !had.in_callee ? spills.in_callee
                                                : std::nullopt;
    if (!spill) return;
    object("this uses local memory, and the kernel has no frame",
           std::string(target_.vendor.frame_advice))
        .offset = spill;
  }

  // A new kernel that declares no parameter at all may be meant for other ways of passing them.
  void check_parameter_reads() {
    const std::vector<Parameter>& parameters = fresh_.kernel.parameters;
    if (!old_ && parameters.empty()) return;
    const std::uint64_t end =
        parameters.empty() ? 0 : parameters.back().offset + parameters.back().size;
    const auto reads = target_.parameter_reads(fresh_).value_or(ir::ParameterReads());
    const auto past = reads.lower_bound(end);
    if (past == reads.end()) return;
    const auto had =
        old_ ? target_.parameter_reads(*old_).value_or(ir::ParameterReads()) : ir::ParameterReads();
    const auto added = std::find_if(past, reads.end(),
                                    [&](const auto& read) { return !had.contains(read.first); });
    if (added == reads.end()) return;
    object(concat("this reads byte ", added->first, " of its parameters, which end at ", end),
           "declare the parameter, and pass it")
        .offset = added->second;
  }

  std::multiset<std::string> accesses_to(ir::Placed placed, std::string_view space) {
    const ir::Function function = target_.lift(placed);
    std::multiset<std::string> lines;
    for (ir::Index index = 0; index < function.instructions.size(); ++index) {
      if (target_.may_access(*function.instructions[index].opcode, space))
        lines.insert(access_in(function, index));
    }
    return lines;
  }

  // Whether each of the old code's accesses to a space is still there, and it had any.
  bool keeps(ir::Placed old, std::string_view space) {
    const std::multiset<std::string> had = accesses_to(old, space);
    return !had.empty() && std::ranges::includes(accesses_to(fresh_, space), had);
  }

  // Addresses are computed, so any access may reach what is gone.
  void check_shared_use(ir::Placed old) {
    if (fresh_.kernel.shared < old.kernel.shared && !accesses_to(fresh_, "shared").empty())
      object_to_shrinking("shared memory", old.kernel.shared, fresh_.kernel.shared);
  }

  // A spill shows its place in the frame, so an edit that needs fewer may give the rest back.
  void check_frame_use(ir::Placed old) {
    const std::uint64_t now = fresh_.kernel.frame_size;
    if (now >= old.kernel.frame_size) return;
    if (keeps(old, "local") || (now == 0 && !accesses_to(fresh_, "local").empty()) ||
        spills_past(target_.lift(fresh_), now))
      object_to_shrinking("frame", old.kernel.frame_size, now);
  }

  void object_to_shrinking(std::string_view what, std::uint64_t had, std::uint64_t now) {
    object(concat("its ", what, " shrinks from ", had, " to ", now,
                  " bytes, and the code still uses it"),
           "keep the size");
  }

  void check_parameters(ir::Placed old) {
    const auto lost = first_lost(old.kernel, fresh_.kernel);
    if (!lost) return;
    const auto read = find_lost_read(old, *lost);
    if (read) {
      object(
          concat("its parameter at offset ", *read, " is gone, and the code still loads as before"),
          "keep the parameter");
    }
  }

  std::optional<std::uint64_t> find_lost_read(ir::Placed old, std::uint64_t first) {
    const auto reads = target_.parameter_reads(fresh_);
    if (!reads) return keeps(old, "constant") ? std::optional(first) : std::nullopt;
    for (const auto& [offset, reader] : *reads) {
      if (first_lost(old.kernel, fresh_.kernel, offset) == offset) return offset;
    }
    return {};
  }

  std::optional<ir::Placed> old_;
  ir::Placed fresh_;
  ir::Target& target_;
  std::vector<Objection>& found_;
};

}  // namespace

Fault Objection::fault_in(ir::Function& listed) const {
  const char* at = listed.at;
  if (offset) {
    listed.target->lift(listed);
    if (const ir::Index index = listed.index_at(*offset); index != ir::kNowhere)
      at = listed.instructions[index].line();
  }
  return {at, problem, {remedy + "; --allow-hazards takes the kernel as it is"}};
}

std::vector<const Kernel*> pair_kernels(const Module& old, const Module& fresh) {
  std::multimap<std::string_view, const Kernel*> unpaired;
  for (const Kernel& kernel : old.kernels()) unpaired.emplace(kernel.name, &kernel);
  std::vector<const Kernel*> partners;
  for (const Kernel& kernel : fresh.kernels()) {
    const auto partner = unpaired.lower_bound(kernel.name);
    const bool is_paired = partner != unpaired.end() && partner->first == kernel.name;
    partners.push_back(is_paired ? unpaired.extract(partner).mapped() : nullptr);
  }
  return partners;
}

std::vector<Objection> check_launches(const Module* old, const Module& fresh,
                                      target::Targets& targets,
                                      std::span<const ir::Function> listed) {
  const std::vector<const Kernel*> partners =
      old != nullptr ? pair_kernels(*old, fresh)
                     : std::vector<const Kernel*>(fresh.kernels().size());
  std::vector<Objection> found;
  for (const Kernel& kernel : fresh.kernels()) {
    const Kernel* partner = partners[kernel.number - 1];
    if (!kernel.is_entry) {
      if (partner != nullptr && !std::ranges::equal(partner->code, kernel.code))
        check_callers({*old, *partner}, {fresh, kernel}, targets.of(fresh), found);
      continue;
    }
    const bool is_old = partner != nullptr ? std::ranges::equal(partner->code, kernel.code)
                                           : kernel.number <= listed.size() &&
                                                 listed[kernel.number - 1].is_as_printed();
    Comparison(partner != nullptr ? std::optional<ir::Placed>({*old, *partner}) : std::nullopt,
               {fresh, kernel}, targets.of(fresh), found)
        .run(!is_old);
  }
  return found;
}

}  // namespace unkern::edit
