#include "target/amdgpu/gcn/lifter.h"

#include <algorithm>
#include <cstring>

#include "analysis/blocks.h"
#include "support/fail.h"
#include "support/huge_pages.h"
#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/properties.h"
#include "target/amdgpu/gcn/text.h"

namespace unkern::gcn {
namespace {

using ir::Access;
using ir::Flow;
using ir::Register;
using Kind = Lifter::Kind;
using Unit = Lifter::Unit;
using Returns = Lifter::Returns;
using Indexing = Lifter::Indexing;

constexpr ir::RegisterFile kFiles[] = {{"v", ids::kVgprs, 256, true},
                                       {"a", ids::kAgprs, 256, true},
                                       {"s", ids::kSgprs, 106},
                                       {"vcc_lo", ids::kVcc, 1},
                                       {"vcc_hi", ids::kVcc + 1, 1},
                                       {"ttmp", ids::kTtmps, 16},
                                       {"m0", ids::kM0, 1},
                                       {"exec_lo", ids::kExec, 1},
                                       {"exec_hi", ids::kExec + 1, 1},
                                       {"scc", ids::kScc, 1},
                                       {"hwreg", ids::kHardware, 63, false, false}};
constexpr ir::Machine kMachine{kFiles, {"vmcnt", "lgkmcnt", "expcnt", "vscnt"}};
constexpr ir::Machine kMachine12{
    kFiles, {"loadcnt", "dscnt", "expcnt", "storecnt", "kmcnt", "samplecnt", "bvhcnt"}};
constexpr ir::Machine kMachine1250{
    kFiles, {"loadcnt", "dscnt", "", "storecnt", "kmcnt", "asynccnt", "tensorcnt", "xcnt"}};

constexpr unsigned kLongDual = 12;  // bytes of VOPD3

constexpr std::pair<std::string_view, Access> kNamedRegisters[] = {
    {"vcc", {ids::kVcc, 2}},
    {"vcc_lo", {ids::kVcc}},
    {"vcc_hi", {ids::kVcc + 1}},
    {"exec", {ids::kExec, 2}},
    {"exec_lo", {ids::kExec}},
    {"exec_hi", {ids::kExec + 1}},
    {"m0", {ids::kM0}},
    {"src_scc", {ids::kScc}},
    {"src_vccz", {ids::kVcc, 2, 'z'}},
    {"src_execz", {ids::kExec, 2, 'z'}}};

// The words of tables/properties/amdgpu.txt, each list in the order of its enumeration.
constexpr std::string_view kReturns[] = {"", "def", "both", "half"};
constexpr std::string_view kIndexings[] = {"", "on", "off", "number"};
constexpr std::string_view kCounters[] = {"load",   "lds",    "export", "store",
                                          "scalar", "sample", "ray",    "address"};
constexpr std::string_view kUses[] = {"use", "def", "both"};
enum class Use : std::uint8_t { kRead, kWritten, kBoth };

template <typename Enum>
Enum enumerator_of(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("amdgpu.txt: `", name, "` means nothing where it stands");
  return static_cast<Enum>(found - names.begin());
}

std::optional<Access> register_named(std::string_view name) {
  const auto* found =
      std::ranges::find(kNamedRegisters, name, &std::pair<std::string_view, Access>::first);
  return found != std::end(kNamedRegisters) ? std::optional(found->second) : std::nullopt;
}

WaitCounter counter_named(std::string_view name) {
  if (name == "async") return kAsync;
  return name == "tensor" ? kTensors : enumerator_of<WaitCounter>(kCounters, name);
}

constexpr std::uint8_t bit(WaitCounter counter) { return 1U << counter; }

/// Puts what a mnemonic's properties say for one processor into a Kind.
class KindReader {
 public:
  KindReader(const ir::Properties& properties, const Processor& processor, Wave wave, Kind& kind)
      : properties_(properties),
        version_(processor.version()),
        major_(processor.major),
        lanes_(wave == Wave::k64 ? 2 : 1),
        kind_(kind),
        own_(kind.effects) {}

  void read_traits() {
    kind_.unit = enumerator_of<Unit>(hazards::kTraitNames, value("unit"));
    kind_.returns = enumerator_of<Returns>(kReturns, value("returns"));
    kind_.indexing = enumerator_of<Indexing>(kIndexings, value("indexing"));
    kind_.idles = has("idles");
    kind_.waits = value("waits");
    kind_.selects = value("selects");
    kind_.passes = parse_unsigned(value("passes")).value_or(0);
    own_.flow = properties_.flow;
    own_.is_conditional = has("conditional");
    own_.is_unknown = has("opaque");
    if (kind_.unit != Unit::kScalar && kind_.unit != Unit::kScalarMemory)
      add_implicit("exec", false);
    read_counters();
    read_hazards();
  }

  /// Its operands start at `first`, which is not zero for the second half of a dual instruction.
  void read_registers(std::size_t first) {
    kind_.is_partial |= has("partial");
    for (std::string_view roles = value("operands"); !roles.empty(); ++first) {
      const Use use = enumerator_of<Use>(kUses, take_until(roles, ','));
      if (use != Use::kRead) kind_.results |= 1U << first;
      if (use == Use::kBoth) kind_.updates |= 1U << first;
    }
    add_implicit(value("reads"), false);
    add_implicit(value("writes"), true);
  }

 private:
  bool has(std::string_view key) const { return value_on(properties_, key, major_).has_value(); }
  std::string_view value(std::string_view key) const {
    return value_on(properties_, key, major_).value_or("");
  }

  void add_implicit(std::string_view names, bool writes) {
    while (!names.empty()) {
      const std::string_view name = take_until(names, ',');
      Access access = name == "scc"     ? Access{ids::kScc}
                      : name == "hwreg" ? Access{ids::kHardware}
                                        : register_named(name).value();
      access.count = std::min(access.count, lanes_);
      access.writes = writes;
      access.is_partial = writes && (kind_.is_partial || access.first == ids::kHardware) &&
                          kind_.unit == Unit::kScalar;
      kind_.implicit.push_back(access);
    }
  }

  void read_hazards() {
    hazards::Traits& traits = kind_.traits;
    traits |= hazards::Traits{1} << static_cast<unsigned>(kind_.unit);
    for (std::string_view names = value("hazard"); !names.empty();)
      traits |= hazards::Traits{1}
                << enumerator_of<unsigned>(hazards::kTraitNames, take_until(names, ','));
    if (value("pipe") == "matrix") traits |= hazards::kMatrix;
    if (value("pipe") == "transcendental") traits |= hazards::kTranscendental;
    if (own_.flow == Flow::kBranch) traits |= hazards::kBranch;
    if (own_.flow == Flow::kCall) traits |= hazards::kCall;
    if (own_.flow == Flow::kExit) traits |= hazards::kExit;
    for (const ir::Memory& access : properties_.memory) {
      if (access.writes) traits |= hazards::kWritesMemory;
      if (access.space == "generic") traits |= hazards::kFlat;
      if (access.space == "shared" && kind_.unit == Unit::kVectorMemory)
        traits |= hazards::kLdsCopy | hazards::kValu;
    }
    if (value("counter") == "tensor") traits &= ~hazards::kVmem;
    if (value("counter") == "export" && kind_.unit == Unit::kShared)
      traits ^= hazards::kLds | hazards::kLdsDirect;
  }

  void read_counters() {
    std::string_view others = value("counter");
    if (others.empty()) return;
    const WaitCounter counter = counter_named(take_until(others, ','));
    if (kind_.unit == Unit::kExport || (counter == kStores && major_ == 6))
      own_.source_signals = bit(kExports);
    if (kind_.unit == Unit::kExport) return;
    own_.result_signals = bit(standing_for(counter));
    // A flat address may be one of LDS. Before gfx9, global memory has no other instructions.
    if (!others.empty() && major_ >= 9) own_.result_signals |= bit(counter_named(others));
    const bool may_skip_sampler = has("point") && Versions{1150, 1153}.contain(version_);
    if (kind_.unit == Unit::kVectorMemory && others.empty() && major_ < 12 && !may_skip_sampler)
      own_.queue = counter == kRays ? kRayQueue : counter == kSamples ? kSampleQueue : kMemoryQueue;
  }

  // Earlier generations have fewer counters.
  WaitCounter standing_for(WaitCounter counter) const {
    if (counter == kStores) return major_ < 10 ? kLoads : kStores;
    if (major_ >= 12 || counter == kShared || counter == kExports) return counter;
    return counter == kScalar ? kShared : kLoads;
  }

  const ir::Properties& properties_;
  unsigned version_;
  unsigned major_;
  std::uint8_t lanes_;  // registers in a mask of them
  Kind& kind_;
  ir::Effects& own_;
};

std::optional<Access> access_of(const Operand& operand) {
  // On gfx1250 a range may run on into the next bank, which only opaque instructions can name.
  const auto numbered = [&](Register first, std::int64_t size) {
    const auto count =
        static_cast<std::uint8_t>(std::min<std::int64_t>(operand.count, size - operand.value));
    return operand.value < size
               ? std::optional(Access{static_cast<Register>(first + operand.value), count})
               : std::nullopt;
  };
  if (operand.kind == Operand::Kind::kVgpr) return numbered(ids::kVgprs, 256);
  if (operand.kind == Operand::Kind::kAgpr) return numbered(ids::kAgprs, 256);
  if (operand.kind == Operand::Kind::kSgpr) return numbered(ids::kSgprs, 106);
  if (operand.kind == Operand::Kind::kTtmp) return numbered(ids::kTtmps, 16);
  return operand.kind == Operand::Kind::kName ? register_named(operand.text) : std::nullopt;
}

// The modifier with which m0 says where the data goes.
std::string_view redirection_of(Unit unit) {
  if (unit == Unit::kVectorMemory) return "lds";
  if (unit == Unit::kShared) return "gds";
  return unit == Unit::kExport ? "row_en" : "";
}

std::uint16_t immediate_of(const Instruction& decoded) {
  return static_cast<std::uint16_t>(decoded.word.parts[0]);
}

// A long branch, a call of a local subroutine and the return from one are all just jumps.
void set_targets(ir::Function& function, ir::Index jump, std::span<const std::uint64_t> offsets) {
  std::vector<ir::Index> targets;
  for (const std::uint64_t offset : offsets) targets.push_back(function.index_at(offset));
  if (std::ranges::count(targets, ir::kNowhere) != 0) return;  // within data, or past the end
  ir::Instruction& instruction = function.instructions.at(jump);
  instruction.is_unknown = false;
  instruction.flow = targets.size() == 1 ? Flow::kBranch : Flow::kTableJump;
  if (targets.size() == 1) return void(instruction.target = targets[0]);
  function.jump_targets[jump] = std::move(targets);
}

// A second entry starts a block and is reached, as a subroutine's is, but it is the kernel's own.
void find_graph(ir::Function& function, ir::Index second_entry) {
  if (second_entry == ir::kNowhere) return analysis::find_blocks(function);
  function.subroutines.push_back({second_entry, ""});
  analysis::find_blocks(function);
  function.second_entry = function.subroutines[1].entry;
  std::ranges::copy(function.subroutines[1].returns,
                    std::back_inserter(function.subroutines[0].returns));
  function.subroutines.pop_back();
  for (ir::Block& block : function.blocks) block.subroutine = 0;
}

}  // namespace

std::optional<std::string_view> Lifter::find_modifier(const Instruction& decoded,
                                                      std::string_view start) {
  text_.clear();
  char* first = text_.reserve(kTextRoom);
  char* end = write_text(first, printer_.decoder().table(), decoded, {true}).end;
  std::string_view text(first, end != nullptr ? end : first);
  for (take_until(text, ' '); !text.empty();) {
    const std::string_view word = take_until(text, ' ');
    if (word.starts_with(start)) return word.substr(start.size());
  }
  return {};
}

// From gfx12 on it is the lowest bit of `th`, which not all of that field's names show.
bool Lifter::returns_old_value(const Instruction& decoded) {
  constexpr unsigned kTemporalHint = 52;
  if (processor_.major >= 12) return (decoded.word.parts[0] >> kTemporalHint & 1) != 0;
  return has_modifier(decoded, "glc") || has_modifier(decoded, "sc0");
}

const Kind& Lifter::kind_of(const Instruction& decoded) {
  const auto [known, is_new] = kinds_.try_emplace(decoded.form);
  Kind& kind = known->second;
  if (!is_new) return kind;
  kind.effects.opcode = &kind;
  if (decoded.form == nullptr) {
    kind.mnemonic = ".long";
    kind.traits = hazards::kRaw;
    kind.effects.is_unknown = true;
    return kind;
  }
  const Decoder& decoder = printer_.decoder();
  const Form& form = *decoded.form;
  kind.mnemonic = decoder.mnemonic(decoded);
  const ir::Properties* own = kind.properties = properties_of(kind.mnemonic);
  const ir::Properties* second =
      form.second_size != 0 ? properties_of(decoder.table().second_mnemonic(form)) : own;
  if (own == nullptr || second == nullptr) {
    kind.traits = hazards::kRaw;
    kind.effects.is_unknown = true;
    return kind;
  }

  const bool is_dpp = form.suffix == Suffix::kDpp || form.suffix == Suffix::kE64Dpp;
  if (is_dpp) kind.traits = hazards::kDpp | hazards::kTied;
  kind.is_sdwa = form.suffix == Suffix::kSdwa;
  kind.is_partial = is_dpp || kind.is_sdwa;
  KindReader reader(*own, processor_, decoder.wave(), kind);
  reader.read_traits();
  reader.read_registers(0);
  if (form.second_size != 0) {
    const auto slots = decoder.table().slots(form);
    kind.second_half = std::ranges::find(slots, Notation::kSecond, &Slot::notation) - slots.begin();
    KindReader(*second, processor_, decoder.wave(), kind).read_registers(kind.second_half);
    // The longer dual format names every mask.
    if (form.size == kLongDual)
      std::erase_if(kind.implicit, [](const Access& access) { return access.first == ids::kVcc; });
  }
  return kind;
}

void Lifter::take_waits(const Kind& kind, const Instruction& decoded,
                        ir::Instruction& instruction) const {
  const unsigned bits = immediate_of(decoded);
  const unsigned major = processor_.major;
  if (kind.waits == "all") {
    for (unsigned counter = 0; counter < ir::kCounters; ++counter) instruction.waits.add(counter);
  } else if (kind.waits == "fields" && major >= 11) {
    instruction.waits.add(kExports, bits & 7);
    instruction.waits.add(kShared, bits >> 4 & 63);
    instruction.waits.add(kLoads, bits >> 10);
  } else if (kind.waits == "fields") {
    instruction.waits.add(kLoads, (bits & 15) | (major >= 9 ? bits >> 14 << 4 : 0));
    instruction.waits.add(kExports, bits >> 4 & 7);
    instruction.waits.add(kShared, bits >> 8 & (major >= 10 ? 63 : 15));
  } else if (kind.waits == "parameters") {
    instruction.waits.add(kExports, bits >> 8 & 7);
  } else if (kind.waits != "alu") {
    // Of two counters, the first has the upper byte.
    for (std::string_view names = kind.waits; !names.empty();) {
      const std::string_view name = take_until(names, ',');
      if (processor_.version() < 1250 || (name != "sample" && name != "ray"))
        instruction.waits.add(counter_named(name), (names.empty() ? bits : bits >> 8) & 63);
    }
  }
}

void Lifter::add(const Kind& kind, const Instruction& decoded, ir::Instruction& instruction,
                 ir::Function& function) {
  std::uint32_t results = kind.results;
  std::uint32_t updates = kind.updates;
  if (kind.returns != Returns::kNothing && returns_old_value(decoded)) {
    results = 1;
    updates = kind.returns != Returns::kDef ? 1 : 0;
    if ((instruction.result_signals & bit(kStores)) != 0)
      instruction.result_signals ^= bit(kStores) | bit(kLoads);
  }
  const std::string_view redirection = redirection_of(kind.unit);
  const bool is_redirected = !redirection.empty() && has_modifier(decoded, redirection);
  if (is_redirected && kind.unit == Unit::kVectorMemory) {
    results = 0;
    if (processor_.major == 6) instruction.source_signals = bit(kExports);
  }
  const std::vector<Operand> operands = printer_.decoder().operands(decoded);
  instruction.is_unknown |= operands.empty() && decoded.form->operand_count > 1;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    std::optional<Access> access = access_of(operands[i]);
    if (!access) continue;
    if (access->slot == 'x') access->slot = static_cast<char>('0' + i);
    const bool is_data = kind.unit == Unit::kExport || i == 0;
    access->is_late = instruction.source_signals != 0 && is_data;
    if ((results >> i & 1) == 0 || (updates >> i & 1) != 0) function.add(instruction, *access);
    if ((results >> i & 1) == 0) continue;
    if (kind.returns == Returns::kHalf) access->count = (access->count + 1) / 2;
    function.add(instruction,
                 {access->first, access->count, access->slot, true,
                  kind.is_partial && (access->first < ids::kSgprs || kind.unit == Unit::kScalar),
                  instruction.result_signals != 0});
  }
  if (const Operand address = printer_.decoder().longest_address(decoded); address.count != 0)
    function.add(instruction, {static_cast<Register>(address.value), address.count, ir::kAssumed});
  for (Access access : kind.implicit) {
    if (access.first == ids::kHardware) access.first += std::min(immediate_of(decoded) & 63, 62);
    function.add(instruction, access);
  }
  if (is_redirected && std::ranges::count(kind.implicit, ids::kM0, &Access::first) == 0)
    function.add(instruction, {ids::kM0});
  instruction.has_literal = decoded.literal_size != 0;
  for (const Access& access : function.accesses_of(instruction))
    instruction.changes_lanes |= access.writes && access.meets({ids::kExec, 2});
  if (!kind.waits.empty()) take_waits(kind, decoded, instruction);
  if (kind.idles) instruction.cycles += immediate_of(decoded) & (processor_.major >= 8 ? 15 : 7);

  Details details = details_of(kind, decoded, operands, function.accesses_of(instruction));
  details.results = results;
  if (is_redirected && kind.unit == Unit::kShared) details.traits |= hazards::kGds;
  if (is_redirected && kind.unit == Unit::kVectorMemory)
    details.traits |= hazards::kLdsCopy | hazards::kValu | hazards::kWritesMemory;
  if (instruction.waits.limit(kShared) == 0) details.traits |= hazards::kWaitsForLgkm;
  if (instruction.waits.limit(kStores) == 0) details.traits |= hazards::kWaitsForStores;
  if (details == kind) return;
  const auto [variant, is_new] = variants_.try_emplace({&kind, details}, kind);
  if (is_new) static_cast<Details&>(variant->second) = details;
  instruction.opcode = &variant->second;
}

void Lifter::take_effects(const Instruction& decoded, ir::Instruction& instruction,
                          ir::Function& function) {
  constexpr unsigned kMemoBits = 11;
  if (++lifted_ == 2U << kMemoBits) memos_.resize(1U << kMemoBits);
  const std::uint64_t bits =
      decoded.word.parts[0] & ~std::uint64_t{0} >> (decoded.size == 4 ? 32 : 0);
  const bool is_short = decoded.form != nullptr && decoded.size <= sizeof bits;
  Memo* memo = is_short && !memos_.empty() ? &memos_[bits * 0x9e3779b97f4a7c15 >> (64 - kMemoBits)]
                                           : nullptr;
  const bool is_known = memo != nullptr && memo->bits == bits && memo->effects.opcode != nullptr;

  instruction.set_effects(is_known ? memo->effects : kind_of(decoded).effects);
  instruction.first_access = function.accesses.size();
  if (is_known) {
    function.accesses.insert(function.accesses.end(), memo->accesses.begin(),
                             memo->accesses.begin() + instruction.access_count);
  } else if (decoded.form != nullptr) {
    add(kind_of(instruction), decoded, instruction, function);
    if (memo == nullptr || instruction.access_count > memo->accesses.size()) return;
    memo->bits = bits;
    memo->effects = static_cast<const ir::Effects&>(instruction);
    std::ranges::copy(function.accesses_of(instruction), memo->accesses.begin());
  }
}

void Lifter::lift(std::span<const Placed> placed, const Edges& edges, ir::Function& function) {
  function.begin_lifting(processor_.version() >= 1250 ? kMachine1250
                         : processor_.major >= 12     ? kMachine12
                                                      : kMachine);
  function.instructions.clear();
  reserve_in_huge_pages(function.instructions, placed.size());
  function.accesses.reserve(4 * placed.size());
  // While a mode adds to the numbers of VGPRs, the text does not say which are meant.
  bool is_indexed = false;
  for (const auto& [offset, decoded] : placed) {
    ir::Instruction& instruction = function.instructions.emplace_back();
    instruction.offset = offset;
    std::memcpy(instruction.encoding.data.data(), decoded.word.bytes(), Word::kMostBytes);
    instruction.encoding.size = decoded.size;
    take_effects(decoded, instruction, function);
    if (decoded.form == nullptr) continue;
    const Kind& kind = kind_of(instruction);
    instruction.is_unknown |=
        is_indexed && kind.unit != Unit::kScalar && kind.unit != Unit::kScalarMemory;
    if (kind.indexing == Indexing::kNumber)
      is_indexed = (immediate_of(decoded) & 0xff) != 0;
    else if (kind.indexing != Indexing::kUnchanged)
      is_indexed = kind.indexing == Indexing::kOn;
  }

  for (ir::Index i = 0; i < placed.size(); ++i) {
    ir::Instruction& instruction = function.instructions[i];
    const Instruction& decoded = placed[i].decoded;
    if (instruction.flow == Flow::kBranch && decoded.role == Role::kBranch)
      instruction.target = function.index_at(instruction.offset + decoded.branch_offset());
  }
  for (const auto& [offset, targets] : edges.jump_targets)
    set_targets(function, function.index_at(offset), targets);
  function.subroutines.push_back({0, ""});
  for (const Access& access : function.accesses) {
    const ir::RegisterFile& file =
        access.first < ids::kSgprs ? kFiles[access.first / 256] : kFiles[2];
    const unsigned first =
        file.has(access.first) && !function.everything.contains(access.first + access.count - 1)
            ? file.first
            : access.first;
    function.everything.insert(first, access.first + access.count - first);
  }
  function.per_lane.insert(0, ids::kSgprs);
  function.reserved.insert(ids::kExec, printer_.decoder().wave() == Wave::k64 ? 2 : 1);
  // The hardware fills the first SGPRs, and up to three VGPRs with the work-item's id.
  const unsigned filled = edges.sgprs_at_launch.value_or(kFiles[2].count);
  function.set_at_launch.insert(ids::kSgprs, filled);
  function.unset_at_launch.insert(ids::kSgprs + filled, kFiles[2].count - filled);
  function.set_at_launch.insert(ids::kVgprs, 3);
  find_graph(function, edges.second_entry ? function.index_at(*edges.second_entry) : ir::kNowhere);
}

}  // namespace unkern::gcn
