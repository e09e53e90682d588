#include "target/nvidia/sass/effects.h"

#include <algorithm>

#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/properties.h"
#include "target/tables/nvidia_data.h"

namespace unkern::sass {
namespace {

using analysis::Access;
using analysis::Flow;
using analysis::Register;
using analysis::RegisterFile;
using analysis::Step;

constexpr RegisterFile kFiles[] = {
    {"R", 0, 256, true},          {"UR", 256, 256}, {"P", 512, 8}, {"UP", 520, 8},
    {"B", 528, 64, false, false}, {"CC", 592, 1}};
constexpr Register kUniform = kFiles[1].first;
constexpr Register kPredicates = kFiles[2].first;
constexpr Register kUniformPredicates = kFiles[3].first;
constexpr Register kMeetingPoints = kFiles[4].first;
constexpr Register kConditionCode = kFiles[5].first;
constexpr Register kStackPointer = 1;
constexpr unsigned kPredicateCount = 7;

constexpr analysis::Machine kMachine{kFiles, {"B0", "B1", "B2", "B3", "B4", "B5"}, true};

// The values of `queue=`. Those of the first three all read their sources in order, and a BAR that
// blocks at once comes after that.
constexpr std::string_view kQueueNames[] = {"shared", "global", "texture", "fp64", "xu"};
constexpr std::uint8_t kMemoryQueues = 3;

constexpr std::string_view kTimingModifiers = ".WIDE .HI .F32 .MMA .32 .64 .X .EX";

bool is_among(std::string_view word, std::string_view list) {
  while (!list.empty()) {
    if (take_until(list, ' ') == word) return true;
  }
  return false;
}

const RegisterFile* file_of(const isa::Field& field) {
  const auto* file = std::ranges::find(kFiles, field.registers.prefix.view(), &RegisterFile::name);
  return file != std::end(kFiles) ? file : nullptr;
}

/// A word's text, in pieces.
struct Reading {
  std::string_view mnemonic;
  std::vector<std::string_view> modifiers;  // of the mnemonic
  std::vector<std::string_view> others;     // names and modifiers among the operands
  std::vector<const isa::Field*> registers;
  const isa::Field* guard = nullptr;
  const isa::Field* number = nullptr;
  const isa::Field* reused = nullptr;
  bool is_negated = false;
  bool has_fixed_register = false;  // one that a listing showed too seldom to place

  Reading(const isa::Table& table, const isa::Decoded& decoded) {
    bool in_operands = false;
    isa::for_each_atom(table, decoded, [&](const isa::Atom& atom) {
      const std::string_view text = table.text(atom.text);
      has_fixed_register |=
          !atom.is_field() && atom.kind == isa::TokenKind::kRegister && is_digit(text.back());
      if (atom.is_field() && table.field(atom).notation != isa::Notation::kRegister) {
        number = &table.field(atom);
      } else if (atom.is_field()) {
        (mnemonic.empty() ? guard : registers.emplace_back()) = &table.field(atom);
      } else if (mnemonic.empty()) {
        is_negated |= text == "!";
        if (atom.kind == isa::TokenKind::kName) mnemonic = text;
      } else if (atom.kind == isa::TokenKind::kName || atom.kind == isa::TokenKind::kModifier) {
        (in_operands ? others : modifiers).push_back(text);
        if (text == ".reuse" && !registers.empty()) reused = registers.back();
      }
      in_operands |= !mnemonic.empty() && atom.kind == isa::TokenKind::kSpace;
    });
  }

  bool has(std::string_view modifier) const { return std::ranges::count(modifiers, modifier) != 0; }
  bool names(std::string_view other) const { return std::ranges::count(others, other) != 0; }
};

// nvdisasm does not tell these, and they are all of one pattern.
isa::Use assumed_use(const Reading& reading, const ir::Properties& properties,
                     const isa::Field& field, Register file, bool is_wide) {
  const bool is_first = field.mask == reading.registers.front()->mask;
  if (file == kMeetingPoints)
    return is_first && properties.value_of("writes") == "B" ? isa::Use{0, 1} : isa::Use{1, 0};
  if (properties.value_of("reads") == "PC") return {0, 2};
  if (properties.flow == Flow::kNext && !properties.has("converges")) return {};
  const bool is_address = is_wide && file < kPredicates && properties.flow != Flow::kNext &&
                          properties.flow != Flow::kBranch;
  return {static_cast<std::uint8_t>(is_address ? 2 : 1), 0};
}

void find_flow(const Reading& reading, const ir::Properties& properties, const isa::Form& form,
               bool has_joins, Step& step) {
  step.flow = properties.flow;
  if (const auto stack = properties.value_of("stack")) step.tag = stack->front();
  if (step.flow == Flow::kNext && form.has_code_address) step.flow = Flow::kMark;
  if (has_joins && reading.has(".S")) step.flow = Flow::kPop, step.tag = 's';
  const bool is_decided_elsewhere =
      reading.has(".DIV") || reading.has(".CONV") || (reading.names("CC") && !reading.names(".T"));
  step.is_conditional = step.flow != Flow::kNext && is_decided_elsewhere;
}

void find_condition_code(const Reading& reading, const ir::Properties& properties,
                         std::vector<Access>& implicit) {
  const bool is_moved = reading.names("CC") && properties.value_of("writes") == "P";
  if ((reading.names("CC") && !is_moved) || reading.has(".X") ||
      properties.value_of("reads") == "CC")
    implicit.push_back({kConditionCode});
  if (is_moved || reading.names(".CC"))
    implicit.push_back({.first = kConditionCode, .writes = true, .is_partial = is_moved});
}

std::optional<Access> find_masked_predicates(const ir::Properties& properties) {
  for (const bool writes : {false, true}) {
    const auto file = properties.value_of(writes ? "writes" : "reads");
    if (file != "P" && file != "UP") continue;
    return Access{.first = file == "P" ? kPredicates : kUniformPredicates,
                  .writes = writes,
                  .is_partial = true};
  }
  return {};
}

}  // namespace

Effects::Effects(const isa::Table& table)
    : Effects(table, built_in_latencies(sm_number(table.arch()))) {}

Effects::Effects(const isa::Table& table, std::string_view latencies)
    : table_(table),
      generation_(generation_of(table.arch())),
      rules_(table),
      codec_(table),
      latencies_(kMachine, latencies) {
  unknown_.step.operation = latencies_.number_of("?");
  unknown_.step.is_unknown = unknown_.step.is_fence = true;
}

const Effects::Kind& Effects::kind_of(Word word) {
  const isa::Form* form = table_.find_form(word);
  if (form == nullptr) return unknown_;
  if ((form->pattern.mask & ~word & kShowDescriptor) != 0 && codec_.hides_descriptor(word))
    form = table_.find_form(word |= kShowDescriptor);
  const std::size_t index = form - &table_.form(0);
  if (index >= telling_.size()) telling_.resize(index + 1);
  Word& telling = telling_[index];
  if (telling == 0) {
    telling = form->pattern.mask;
    for (const isa::Choice& choice : table_.get(form->choices)) telling |= choice.bits;
    for (const isa::RegisterUse& use : table_.get(form->uses)) telling |= use.bits;
    telling &= ~(generation_.reuse_bits | kControlBits);
  }
  const auto [known, is_new] = kinds_.try_emplace(word & telling);
  if (is_new) known->second = examine(*form, word);
  return known->second;
}

Effects::Kind Effects::examine(const isa::Form& form, Word word) {
  // Operands that hide when they are RZ, PT or 0 show with another value.
  Word shown = (word & ~generation_.reuse_bits) | kStayBit;
  for (const isa::RegisterUse& use : table_.get(form.uses)) {
    const isa::Field& field = table_.field(use);
    const Word other = isa::blend(shown, field.mask, field.bits(0));
    if (isa::decode(table_, other) && table_.find_form(other) == &form) shown = other;
  }
  const auto decoded = isa::decode(table_, shown);
  if (!decoded) return unknown_;
  const Reading reading(table_, *decoded);
  const bool is_wide = generation_.layout.is_wide();

  Kind kind{.form = &form,
            .mnemonic = reading.mnemonic,
            .properties = properties_of(reading.mnemonic),
            .guard = reading.guard,
            .number = reading.number};
  const ir::Properties none;
  const ir::Properties& properties = kind.properties != nullptr ? *kind.properties : none;
  Step& step = kind.step;
  step.guard.is_negated = reading.is_negated;
  step.is_unknown = reading.has_fixed_register;
  find_flow(reading, properties, form, generation_.first_sm < 50, step);
  if (!is_wide) find_condition_code(reading, properties, kind.implicit);
  kind.masked = find_masked_predicates(properties);

  std::map<Word, char> slots;
  if (reading.guard != nullptr) slots[reading.guard->mask] = 'g';
  char slot = 'a';
  for (const Word bit : isa::single_bits(generation_.reuse_bits)) {
    const auto with_reuse = isa::decode(table_, shown | bit);
    if (const isa::Field* field = with_reuse ? Reading(table_, *with_reuse).reused : nullptr)
      slots[field->mask] = slot;
    ++slot;
  }
  std::map<Register, char> next_slots;
  for (const isa::RegisterUse& entry : table_.get(form.uses)) {
    const isa::Field& field = table_.field(entry);
    const RegisterFile* file = file_of(field);
    if (file == nullptr) continue;
    const auto is_it = [&](const isa::Field* other) { return other->mask == field.mask; };
    isa::Use use = table_.use_in(entry, word);
    if (reading.guard != nullptr && is_it(reading.guard)) {
      use = {1, 0};
    } else if (!use.known() && std::ranges::none_of(reading.registers, is_it)) {
      continue;
    } else if (!use.known()) {
      use = assumed_use(reading, properties, field, file->first, is_wide);
    }
    // nvdisasm has the predicate that a load only tests as written.
    const auto predicate = properties.value_of("predicate");
    const bool is_only_tested =
        predicate == "tested" || (use.read != 0 && predicate == "tested-if-read");
    if (file->first == kPredicates && is_only_tested) use = {1, 0};
    step.is_unknown |= !use.known();
    if (!use.known() || use.width() == 0) continue;
    const auto [own, is_new] = slots.try_emplace(field.mask, 'm');
    if (is_new && use.read != 0) own->second += next_slots[file->first]++;
    kind.operands.push_back({&field, use, file->first, own->second});
  }

  std::string operation(reading.mnemonic);
  kind.may_be_timed = properties.has("timed");
  const bool is_variable =
      !kind.may_be_timed && (rules_.signals_write(form.traits) || rules_.signals_read(form.traits));
  for (const std::string_view modifier : reading.modifiers) {
    if (properties.has("matrix") || (!is_variable && is_among(modifier, kTimingModifiers)))
      operation += modifier;
  }
  step.operation = latencies_.number_of(operation);

  const auto writes = [](const Kind::Operand& operand) { return operand.use.written != 0; };
  const bool has_result =
      std::ranges::any_of(kind.operands, writes) || reading.names("PR") || reading.names("UPR");
  const auto schedule = properties.value_of("schedule");
  // Before Volta, the compiler leaves time between a BAR and the stores before it.
  step.is_fence = step.is_unknown || kind.properties == nullptr || schedule == "alone" ||
                  (!is_wide && properties.has("barrier")) ||
                  (!has_result && step.flow == Flow::kNext && schedule != "freely");
  if (generation_.layout.scheduling == Scheduling::kByte && properties.has("texdepbar"))
    kind.has_late_results = true, step.result_signals = step.queue = 1;
  if (generation_.layout.scheduling != Scheduling::kBarriers) return kind;
  const Latencies::Barriers barriers = latencies_.operation(step.operation).barriers;
  const bool is_unseen = latencies_.operation(step.operation).stall == 0;
  const bool is_timed = is_wide && properties.value_of("timed") == "usually";
  kind.needs_no_barrier =
      barriers != Latencies::Barriers::kUsually || ((is_unseen || is_timed) && kind.may_be_timed);
  kind.has_late_results =
      rules_.signals_write(form.traits) && barriers != Latencies::Barriers::kNever;
  kind.has_late_sources =
      rules_.signals_read(form.traits) && barriers != Latencies::Barriers::kNever;
  const auto* queue = std::ranges::find(kQueueNames, properties.value_of("queue").value_or(""));
  const auto mnemonics = table_.mnemonics();
  const std::size_t own_queue =
      table_.find_mnemonic(isa::text_key(reading.mnemonic)) - mnemonics.data();
  step.queue = 1 + (queue - kQueueNames) + (queue == std::end(kQueueNames) ? own_queue : 0);
  step.source_queue = step.queue <= kMemoryQueues ? 1 : step.queue;
  step.drains_sources =
      properties.has("barrier") && !reading.has(".DEFER_BLOCKING") && !reading.has(".ARV");
  return kind;
}

void Effects::take_control(Word word, Step& step) { take_control(kind_of(word), word, step); }

void Effects::take_control(const Kind& kind, Word word, Step& step) const {
  if (generation_.layout.scheduling == Scheduling::kByte)
    step.cycles = kepler::issues_with_next(word) ? 0 : 1;
  if (kind.mnemonic == "TEXDEPBAR")
    step.waits.add(0, kind.number != nullptr ? kind.number->value(word, 0) : 0);
  if (generation_.layout.scheduling != Scheduling::kBarriers) return;
  const Control control = Control::of(word);
  // From Volta on, the compiler counts a stall of 0 as a long one.
  step.cycles = control.stall != 0 || !generation_.layout.is_wide() ? control.stall : kLongestStall;
  step.waits = {};
  for (unsigned mask = control.wait_mask; mask != 0; mask &= mask - 1)
    step.waits.add(std::countr_zero(mask));
  const auto signal = [](unsigned barrier) {
    return barrier < Control::kBarriers ? 1U << barrier : 0;
  };
  step.result_signals = signal(control.write_barrier);
  step.source_signals = signal(control.read_barrier);
  // With no other result, it tells whether its address was global as soon as it has read that.
  if (kind.mnemonic == "ATOM" && step.result_signals == 0)
    step.result_signals = step.source_signals;
  if (kind.mnemonic != "DEPBAR") return;

  // "DEPBAR.LE SB5, 0x2, {3,0}"
  const std::string text = isa::vendor_text(table_, word, 0).value_or("");
  if (const std::size_t at = text.find(" SB"); at != std::string::npos && text.find(".LE") < at)
    step.waits.add((text[at + 3] - '0') % analysis::Waits::kCounters,
                   std::stoul(text.substr(at + 5), nullptr, 16));
  for (std::size_t at = text.find('{'); at < text.size(); ++at) {
    if (is_digit(text[at])) step.waits.add((text[at] - '0') % analysis::Waits::kCounters);
  }
}

void Effects::add_accesses(const Kind& kind, Word word, analysis::Program& program) const {
  Step& step = program.steps.back();
  const bool is_left_to_time = kind.needs_no_barrier && !step.is_open;
  const bool has_late_results = step.result_signals != 0
                                    ? kind.has_late_results || kind.may_be_timed
                                    : kind.has_late_results && !is_left_to_time;
  const bool has_late_sources =
      kind.has_late_sources && (step.source_signals != 0 || !is_left_to_time);
  for (const auto& [field, use, file, slot] : kind.operands) {
    if (field->is_top(word)) {
      step.is_conditional |= slot == 'g' && step.guard.is_negated;
      continue;
    }
    const auto first = static_cast<Register>(file + field->value(word, 0));
    const auto fit = [&, own = file, end = file + field->places](unsigned count) {
      return static_cast<std::uint8_t>(
          own == kMeetingPoints ? 1 : std::min<std::uint64_t>(count, end - first));
    };
    if (slot == 'g') step.guard.predicate = first;
    const bool is_predicate = file == kPredicates || file == kUniformPredicates;
    step.is_conditional |= slot == 'g' || (is_predicate && step.flow != Flow::kNext);
    const bool is_read_late = has_late_sources && file < kUniform;
    if (use.read != 0)
      program.add({first, fit(use.read), slot, false, false, is_read_late,
                   !is_read_late || kind.may_be_timed});
    if (use.written != 0)
      program.add({first, fit(use.written), slot, true, false, has_late_results,
                   !has_late_results || kind.may_be_timed});
  }
  if (step.guard.predicate == analysis::Guard::kNone) step.guard = {};
  for (const Access& access : kind.implicit) program.add(access);

  // These name the predicates only as PR, and choose among them by a mask.
  if (!kind.masked) return;
  const std::string text = isa::vendor_text(table_, word, 0).value_or("");
  const std::string_view last = std::string_view(text).substr(text.rfind(' ') + 1);
  const auto mask = isa::parse_hex(last);
  for (unsigned i = 0; i < kPredicateCount && text.find("PR") != std::string::npos; ++i) {
    Access predicate = *kind.masked;
    predicate.first += i;
    if ((mask.value_or(~Word{0}) >> i & 1) != 0) program.add(predicate);
  }
}

analysis::Program Effects::read(const Code& code, const Surroundings& surroundings,
                                std::span<const std::size_t> open) {
  analysis::Program program{.machine = &kMachine, .size = static_cast<std::uint32_t>(code.end())};
  const auto step_at = [&](std::uint64_t offset) {
    return static_cast<analysis::StepIndex>(code.is_line(offset) && offset != code.end()
                                                ? code.layout.index(offset)
                                                : analysis::kNowhere);
  };
  analysis::StepIndex return_place = analysis::kNowhere;
  program.steps.reserve(code.size());
  program.accesses.reserve(4 * code.size());
  for (std::size_t i = 0; i < code.size(); ++i) {
    const Word word = code.word(i);
    const Kind& kind = kind_of(word);
    Step& step = program.steps.emplace_back(kind.step);
    step.offset = code.offset(i);
    step.first_access = program.accesses.size();
    step.is_open = std::ranges::binary_search(open, i);
    if (kind.form == nullptr) continue;
    take_control(kind, word, step);
    add_accesses(kind, word, program);
    if (step.flow == Flow::kNext) continue;

    const bool has_target = kind.form->has_code_address && step.flow != Flow::kReturn &&
                            step.flow != Flow::kTableJump &&
                            !std::ranges::binary_search(surroundings.relocated, step.offset);
    const bool is_by_register =
        step.flow == Flow::kCall &&
        std::ranges::any_of(program.accesses_of(step),
                            [](const Access& access) { return access.first < kPredicates; });
    if (has_target && !is_by_register)
      step.target = step_at(isa::target_of(table_, *kind.form, word, code.address(i)) - code.base);
    step.is_unknown |= step.is_call_into_the_unknown();
    // nvdisasm takes every call to read it, so it is never called free there.
    if (step.flow == Flow::kCall) program.add({.first = 0, .slot = analysis::kAssumed});

    // Before Volta, a call through a pointer is the first jump after a PRET that leads past it.
    if (step.tag == 'r') return_place = step.target;
    if (step.flow != Flow::kTableJump || return_place == analysis::kNowhere || return_place <= i)
      continue;
    step.is_unknown = true;
    step.flow = return_place == i + 1 ? Flow::kCall : Flow::kBranch;
    if (step.flow == Flow::kBranch) step.target = return_place;
    return_place = analysis::kNowhere;
  }

  program.entries.push_back({0, surroundings.name});
  for (const auto& [offset, name] : surroundings.functions) {
    const analysis::StepIndex step = step_at(offset);
    if (step != analysis::kNowhere && step > program.entries.back().step)
      program.entries.push_back({step, name});
  }
  for (const auto& [jump, targets] : surroundings.jump_targets) {
    const analysis::StepIndex step = step_at(jump);
    if (step == analysis::kNowhere || program.steps[step].flow != Flow::kTableJump ||
        targets.empty())
      continue;
    std::vector<analysis::StepIndex>& own = program.jump_targets[step];
    for (const std::uint32_t target : targets)
      own.push_back(std::min<std::size_t>(step_at(target), code.size()));
  }

  const unsigned registers = std::min(surroundings.registers, generation_.most_registers);
  program.everything.insert(0, registers - std::min(registers, generation_.reserved_registers));
  program.everything.insert(kPredicates, kPredicateCount);
  if (sm_number(table_.arch()) >= 75) {
    program.everything.insert(kUniform, 63);
    program.everything.insert(kUniformPredicates, kPredicateCount);
  }
  for (const Access& access : program.accesses)
    program.everything.insert(access.first, access.count);
  program.reserved.insert(kStackPointer);
  // As the ABI has it, and nvdisasm with it.
  for (Register id = 0; id < kUniform; ++id) {
    if (id == 2 || (id >= 16 && (id < 32 || id % 8 >= 4))) program.preserved.insert(id);
  }
  program.preserved &= program.everything;
  return program;
}

}  // namespace unkern::sass
