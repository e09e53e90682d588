#include "target/amdgpu/gcn/hazards.h"

#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn {
namespace {

// Scalar registers and a literal reach the vector unit over a bus, with room for one or two.
void check_scalar_sources(const Lifter& lifter, const ir::Function& function,
                          ir::Verdict& verdict) {
  std::vector<ir::Register> sources;
  for (ir::Index i = 0; i < function.instructions.size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    const Lifter::Kind& kind = Lifter::kind_of(instruction);
    if (kind.unit != Lifter::Unit::kVector || (kind.traits & hazards::kLaneWrite) != 0) continue;
    sources.clear();
    for (const ir::Access& access : function.accesses_of(instruction)) {
      const bool is_source = !access.writes && access.first >= ids::kSgprs &&
                             (access.slot != 'x' || access.first == ids::kVcc);
      if (is_source && std::ranges::count(sources, access.first) == 0)
        sources.push_back(access.first);
    }
    const std::size_t count = sources.size() + (instruction.has_literal ? 1 : 0);
    const unsigned room =
        lifter.processor().major < 10 || (kind.traits & hazards::kLongShift) != 0 ? 1 : 2;
    if (count > room)
      verdict.findings.push_back(
          {i, i, "constant-bus",
           concat("this reads ", count, " scalar registers or literals, and may read ", room,
                  "; move one to a VGPR first")});
  }
}

bool is_assumed(const ir::Access& access) { return access.slot == ir::kAssumed; }

// That of the line which an instruction was assembled from; past the last if it lies in data.
ir::Index line_at(const ir::Function& listed, std::uint32_t offset) {
  const auto end_of = [](const ir::Instruction& one) { return one.offset + one.encoding.size; };
  return std::ranges::upper_bound(listed.instructions, offset, {}, end_of) -
         listed.instructions.begin();
}

}  // namespace

ir::Verdict find_hazards(const Lifter& lifter, const ir::Function& function,
                         const ir::Inquiry& inquiry) {
  ir::Verdict verdict(function, inquiry);
  hazards::Scan scan(lifter, function, inquiry, verdict);
  for (ir::Index i = 0; i < scan.size() && scan.has_any(hazards::kImage); ++i) {
    if (std::ranges::none_of(scan.accesses(i), is_assumed)) continue;
    verdict.leave_unchecked([&] {
      return ir::Finding{i, i, "unknown-effects", "how long its address is, is not known"};
    });
  }
  check_scalar_sources(lifter, function, verdict);
  check_wait_counts(scan);
  check_wait_states(scan);
  check_sgpr_waits(scan);
  check_hard_clauses(scan);
  check_freed_vgprs(scan);
  verdict.settle();
  return verdict;
}

std::vector<ir::Insertion> find_insertions(const Lifter& lifter, const ir::Function& listed,
                                           ir::Function lifted,
                                           std::unordered_set<std::string>& texts) {
  for (ir::Instruction& instruction : lifted.instructions) {
    const ir::Index line = line_at(listed, instruction.offset);
    instruction.is_open = line < listed.instructions.size() && listed.instructions[line].is_open;
  }
  hazards::Scan scan(lifter, lifted);
  for (const auto check :
       {hazards::check_hard_clauses, hazards::check_wait_counts, hazards::check_stale_vccz,
        hazards::check_wait_states, hazards::check_sgpr_waits}) {
    if (scan.remedies.empty()) check(scan);
  }
  make_room_for_remedies(scan);

  std::vector<ir::Insertion> insertions;
  const auto keep = [&](const std::string& text) -> std::string_view {
    return *texts.insert(text).first;
  };
  for (const auto& [index, remedy] : scan.remedies) {
    const ir::Index at = line_at(listed, lifted.instructions[index].offset);
    if (at == listed.instructions.size()) break;
    for (const hazards::Line& line : remedy.before) insertions.push_back({at, keep(line.text)});
    if (!remedy.replacement.empty())
      insertions.push_back({.before = at, .text = keep(remedy.replacement), .replaces = true});
    for (const hazards::Line& line : remedy.behind)
      insertions.push_back({.before = at, .text = keep(line.text), .follows = true});
  }
  return insertions;
}

}  // namespace unkern::gcn
