#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

// The pair of bits of s_set_vgpr_msb that an operand goes by: a source's number, or 3 for a result.
unsigned bank_field_of(const Lifter::Kind& kind, unsigned operand) {
  constexpr unsigned kResult = 3, kNone = 4;
  unsigned results = kind.results;
  if (kind.second_half != 0 && operand >= kind.second_half) {
    operand -= kind.second_half;
    results >>= kind.second_half;
  }
  // A buffer's data and a copy's place in LDS stand first, and count as results.
  if ((kind.traits & kBuffer) != 0) results = 1;
  if ((kind.traits & kLdsCopy) != 0)
    results = (kind.traits & kBuffer) != 0 || kind.properties->memory[0].space != "shared";
  const unsigned sources_start = std::countr_one(results);
  if (operand < sources_start) return kResult;
  return operand - sources_start < kResult ? operand - sources_start : kNone;
}

std::string quote_lines(std::span<const Line> lines) {
  std::string text;
  for (std::size_t i = 0; i < lines.size();) {
    std::size_t count = 1;
    while (i + count < lines.size() && lines[i + count].text == lines[i].text) ++count;
    text += concat(i != 0 ? " and `" : "`", lines[i].text, "`",
                   count > 1 ? concat(" ", count, " times") : "");
    i += count;
  }
  return text;
}

}  // namespace

Scan::Scan(const Lifter& of, const ir::Function& code, const ir::Inquiry& inquiry,
           ir::Verdict& verdict)
    : Scan(of, code) {
  inquiry_ = &inquiry;
  verdict_ = &verdict;
}

Scan::Scan(const Lifter& of, const ir::Function& code)
    : lifter(of),
      function(code),
      family_(family_of(of.processor())),
      may_replay_(of.processor().has_xnack && code.arch.find("xnack-") == std::string::npos),
      accesses_(code.accesses) {
  traits_.reserve(code.instructions.size());
  bool has_unknown = false;
  for (const ir::Instruction& instruction : code.instructions) {
    all_traits_ |= traits_.emplace_back(Lifter::kind_of(instruction).traits);
    if (!code.is_entry && instruction.flow == ir::Flow::kReturn) {
      is_callee_ = true;
      has_usual_return_ |= is_usual_return(size() - 1);
    }
    has_unknown |= instruction.is_unknown;
  }
  if (has_unknown && is(kGfx1250)) number_banks();
}

bool Scan::is_usual_return(Index index) const {
  constexpr ir::Register kReturnAddress = ids::kSgprs + 30;
  return !function.is_entry && function.instructions[index].flow == ir::Flow::kReturn &&
         std::ranges::count(accesses(index), kReturnAddress, &Access::first) != 0;
}

// A block that is jumped to starts with the banks at zero, so the order of the code says all.
void Scan::number_banks() {
  banked_accesses_ = function.accesses;
  accesses_ = banked_accesses_;
  unsigned banks = 0;
  for (Index i = 0; i < size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    banks_.push_back(banks);
    for (Access& access :
         std::span(banked_accesses_).subspan(instruction.first_access, instruction.access_count)) {
      if (banks == 0 || access.first >= ids::kAgprs) continue;
      const unsigned bank = banks >> 2 * bank_field_of(kind(i), access.slot - '0') & 3;
      if (bank != 0) access.first += kBanks + 256 * bank;
    }
    if (kind(i).indexing == Lifter::Indexing::kNumber) banks = immediate(i) & 0xff;
  }
}

// A taken branch lasts longer than the jump behind it would have. LLVM counts on that.
bool Scan::skips_a_jump(BlockIndex from, BlockIndex to) const {
  if (from + 1 == to || from + 1 == function.blocks.size()) return false;
  const ir::Block& next = function.blocks[from + 1];
  const ir::Instruction& jump = function.instructions[next.first];
  return function.last_of(function.blocks[from]).is_conditional && next.predecessors.size() == 1 &&
         jump.flow == ir::Flow::kBranch && !jump.is_conditional;
}

std::string Scan::name_of_register(ir::Register id) const {
  return id >= kBanks ? concat("v", id - kBanks) : function.machine->name_of(id);
}

Line Scan::alu_wait(Traits fields) const {
  constexpr std::pair<Traits, std::string_view> kFields[] = {{kSaSdst, "sa_sdst"},
                                                             {kVaVdst, "va_vdst"},
                                                             {kVaSdst, "va_sdst"},
                                                             {kVaVcc, "va_vcc"},
                                                             {kVmVsrc, "vm_vsrc"}};
  Line line{is(kGfx12) ? "s_wait_alu" : "s_waitcnt_depctr", kSalu | fields};
  if (fields == kAluWaits) return {line.text + " 0", line.traits};
  for (const auto& [field, name] : kFields) {
    if ((fields & field) != 0) line.text += concat(" depctr_", name, "(0)");
  }
  return line;
}

void Scan::apply(Index index, Remedy remedy) {
  if (remedy.before.empty() && remedy.behind.empty() && remedy.replacement.empty()) return;
  Remedy& all = remedies[index];
  std::ranges::move(remedy.before, std::back_inserter(all.before));
  std::ranges::move(remedy.behind, std::back_inserter(all.behind));
  if (!remedy.replacement.empty()) all.replacement = std::move(remedy.replacement);
}

ir::Finding Scan::finding_of(const Hazard& hazard, const Remedy& remedy) const {
  const std::string advice = !remedy.advice.empty() ? remedy.advice
                             : remedy.before.empty()
                                 ? concat("put ", quote_lines(remedy.behind), " behind this")
                                 : concat("put ", quote_lines(remedy.before), " before this");
  return {hazard.index, hazard.other, hazard.is_proven ? hazard.kind : ir::kUnprovenDistance,
          concat(remedy.cause, "; ", advice), hazard.shortfall};
}

}  // namespace unkern::gcn::hazards
