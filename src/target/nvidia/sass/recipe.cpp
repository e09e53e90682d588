#include "target/nvidia/sass/recipe.h"

#include "support/strings.h"
#include "support/text.h"

namespace unkern::sass {
namespace {

using ir::Flow, ir::Operation;
using Part = Recipe::Part;

constexpr Word kUsualBits = ~Word{0} / 3;
constexpr unsigned kNarrowestNumber = 12;  // bits; narrower ones choose what an operation does

// Those of the special registers that never change while a thread runs.
constexpr std::string_view kSameInABlock[] = {"SR_CTAID",  "SR_NTID",   "SR_CgaCtaId", "SR_CgaSize",
                                              "SR_SMEMSZ", "SR_SWINHI", "SR_SWINLO"};
constexpr std::string_view kOwnToAThread[] = {"SR_TID",    "SR_LANEID", "SR_EQMASK", "SR_LTMASK",
                                              "SR_LEMASK", "SR_GTMASK", "SR_GEMASK"};
constexpr std::string_view kVolatile[] = {".STRONG", ".MMIO", ".VOLATILE", ".VOL",
                                          ".CV",     ".CG",   ".WT"};

/// Works a recipe out from the opcode's properties, and names it by its bits.
class Maker {
 public:
  Maker(const Sample& sample, ir::Names& names)
      : sample_(sample),
        names_(names),
        kind_(Lifter::kind_of(sample.instruction)),
        properties_(kind_.properties != nullptr ? *kind_.properties : none_),
        decoded_(sample.table, sample.word),
        operation_(recipe_.operation) {}

  Recipe run(Codec& codec) && {
    const ir::Instruction& instruction = sample_.instruction;
    recipe_.is_never_executed =
        kind_.effects.guard.is_negated && instruction.guard.predicate == ir::Guard::kNone;
    if (const auto decoded = isa::decode(sample_.table, sample_.word)) {
      const isa::Field* bank = bank_field(sample_.table, *decoded);
      if (bank != nullptr) recipe_.banks = (1U << bank->value(sample_.word, 0) % 32) & ~1U;
    }
    classify();
    if (recipe_.is_never_executed && instruction.flow == Flow::kNext) return never_executed();
    if (operation_.kind == Operation::Kind::kNothing && !operation_.decides)
      return std::move(recipe_);
    const bool may_be_plain = operation_.writes == 0 && operation_.reads == 0 &&
                              !operation_.is_effect() && !operation_.is_across_lanes &&
                              instruction.flow == Flow::kNext && !sample_.is_relocated &&
                              !writes_for_the_warp();
    if (may_be_plain && name_by_text(sample_, codec, names_, recipe_)) return std::move(recipe_);
    if (properties_.value_of("reads") == "SR" && decoded_.names("SRZ")) return zeros();
    take_operands();
    name_by_bits();
    return std::move(recipe_);
  }

 private:
  template <typename List>
  bool names_any(const List& names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return decoded_.names(name); });
  }

  // Compilers put loads under a false guard before some copies, for a reason that is not public.
  Recipe never_executed() {
    const bool is_kept =
        operation_.kind != Operation::Kind::kPure && operation_.kind != Operation::Kind::kNothing;
    operation_ = {.kind = is_kept ? Operation::Kind::kEffect : Operation::Kind::kNothing};
    name_by_bits();
    return std::move(recipe_);
  }

  Recipe zeros() {
    take_operands();
    recipe_.inputs = {{Part::Kind::kFixedNumber}};
    operation_.kind = Operation::Kind::kPure;
    operation_.writes = 0;
    for (Operation::Result& result : operation_.results)
      result.rule = Operation::Result::Rule::kCopy;
    return std::move(recipe_);
  }

  void classify() {
    const ir::Instruction& instruction = sample_.instruction;
    const auto computes = properties_.value_of("computes");
    operation_.is_across_lanes = properties_.has("lanes");
    if (!properties_.memory.empty()) classify_access();
    if (properties_.value_of("reads") == "SR") classify_special_register();
    if (computes == "nothing") operation_.kind = Operation::Kind::kNothing;
    if (instruction.flow != Flow::kNext) classify_flow();
    if (properties_.has("fence")) operation_.become_fence();
    operation_.converges |= properties_.has("fence") && properties_.has("lanes") &&
                            !properties_.has("matrix") && instruction.flow == Flow::kNext;
    operation_.holds_registers =
        properties_.value_of("lanes") == "warpgroup" && !properties_.has("matrix");
    operation_.is_fixed =
        properties_.has("grants-registers") || properties_.value_of("reads") == "PC";
    const bool leaves = instruction.flow == Flow::kBranch && instruction.target == ir::kNowhere;
    if (instruction.is_unknown || kind_.properties == nullptr || leaves) {
      operation_.become_fence();
      operation_.kind = Operation::Kind::kOpaque;
    }
    // All lanes must come to a product together, so one whose result is unused still counts.
    if (properties_.has("matrix") && operation_.kind == Operation::Kind::kPure)
      operation_.kind = Operation::Kind::kLoad;
  }

  void classify_access() {
    std::vector<std::string> modifiers;
    for (const std::string_view modifier : decoded_.modifiers())
      modifiers.emplace_back(modifier.substr(1));
    const std::vector<ir::Memory> memory = memory_of(kind_.mnemonic, modifiers);
    const bool is_volatile =
        std::ranges::any_of(kVolatile, [&](std::string_view name) { return decoded_.has(name); });
    operation_.access(memory, is_volatile);
    if (memory.size() == 1 && !operation_.is_across_lanes && properties_.value_of("pipe") == "lsu")
      operation_.address.size = memory[0].size;
    if (decoded_.has(".LU") && operation_.reads == ir::resources::kLocal) {
      operation_.discards = true;
      operation_.kind = Operation::Kind::kEffect;
      operation_.writes = ir::resources::kLocal;
    }
  }

  void classify_special_register() {
    if (names_any(kSameInABlock)) return;
    if (names_any(kOwnToAThread)) {
      operation_.is_per_thread = true;
      operation_.is_across_lanes = kind_.mnemonic.ends_with("UR");
      return;
    }
    operation_.kind = Operation::Kind::kEffect;
    operation_.writes = ir::resources::kOrder;
  }

  void classify_flow() {
    const ir::Instruction& instruction = sample_.instruction;
    const Flow flow = instruction.flow;
    const bool is_marker = flow == Flow::kMark || flow == Flow::kPush;
    if (flow == Flow::kMark && properties_.value_of("reads") == "PC") return;
    const bool tests_more = kind_.effects.is_conditional ||
                            std::ranges::any_of(sample_.accesses, [](const ir::Access& access) {
                              return access.slot != 'g' && access.first >= ids::kPredicates &&
                                     access.first < ids::kMeetingPoints;
                            });
    const bool is_plain_jump = flow == Flow::kBranch && decoded_.modifiers().empty();
    operation_.decides =
        !is_marker && instruction.is_conditional &&
        (tests_more || recipe_.is_never_executed || (flow == Flow::kBranch && !is_plain_jump));
    if (!is_marker && !tests_more && decoded_.names("!"))
      recipe_.obstacle = "has a condition that is always false";
    if (flow == Flow::kBranch && (is_plain_jump || operation_.decides)) {
      operation_.kind = Operation::Kind::kNothing;
    } else if (flow == Flow::kCall || flow == Flow::kPop || flow == Flow::kPeek) {
      operation_.become_fence();
      operation_.converges = true;
    } else {
      operation_.kind = Operation::Kind::kEffect;
      operation_.writes |= ir::resources::kControl;
    }
  }

  // No stall is needed behind a BSSY, so the lifter has it read its barrier.
  bool starts_barrier(const ir::Access& access) const {
    return kind_.event == Lifter::Kind::Event::kAnchor && access.first >= ids::kMeetingPoints;
  }

  // Under a thread's own predicate, whether the warp's register changes is up to all its threads.
  bool writes_for_the_warp() const {
    const ir::Register guard = sample_.instruction.guard.predicate;
    return guard < ids::kUniformPredicates &&
           std::ranges::any_of(sample_.accesses, [&](const ir::Access& access) {
             return (access.writes || starts_barrier(access)) && ids::is_per_warp(access.first);
           });
  }

  /// The fields within the last brackets, and that operand's text without its numbers.
  struct Bracketed {
    std::vector<const isa::Field*> fields;
    std::string text;

    bool has(const isa::Field* field) const {
      return std::ranges::count(fields, field->mask, &isa::Field::mask) != 0;
    }
  };

  Bracketed find_bracketed() const {
    Bracketed found;
    const auto decoded =
        isa::decode(sample_.table, with_usual_numbers(sample_.word, sample_.numbers));
    if (!decoded || operation_.address.size == 0) return found;
    int depth = 0;
    isa::for_each_atom(sample_.table, *decoded, [&](const isa::Atom& atom) {
      const std::string_view text = sample_.table.text(atom.text);
      depth += text == "[" ? 1 : 0;
      if (depth != 0)
        found.text += atom.is_field() ? sample_.table.field(atom).registers.prefix.view() : text;
      if (depth != 0 && atom.is_field()) {
        found.fields.push_back(&sample_.table.field(atom));
        if (found.fields.back()->is_top(sample_.word)) found.text += 'Z';
      }
      depth -= text == "]" ? 1 : 0;
    });
    return found;
  }

  void add_input(Part part) {
    recipe_.inputs.push_back(part);
    input_count_ +=
        part.kind == Part::Kind::kNumber && part.field->places >> 32 != 0 ? 2 : part.count;
  }

  void take_operands() {
    const Bracketed bracketed = find_bracketed();
    Operation::Address& address = operation_.address;
    const bool is_for_the_warp = writes_for_the_warp();
    operation_.is_across_lanes |= is_for_the_warp;
    std::vector<Part> kept;
    // A move that is no plain copy has a mask of the lanes of a quad.
    const bool is_masked = properties_.value_of("computes") == "copy" &&
                           properties_.memory.empty() && !sample_.is_relocated;
    operation_.is_per_thread |= is_masked;
    const auto take = [&](const isa::Field* field, ir::Register base, ir::Access access) {
      access.writes |= starts_barrier(access);
      access.is_partial |= is_masked;
      const Part part{Part::Kind::kRegisters, field, field != nullptr ? base : access.first,
                      access.count};
      if (access.slot == 'g' || access.slot == ir::kAssumed) return;
      if (!access.writes) return add_input(part);
      const bool is_shared = is_for_the_warp && ids::is_per_warp(access.first);
      if (access.is_partial || is_shared) kept.push_back(part);
      recipe_.results.push_back(part);
      operation_.results.insert(operation_.results.end(), access.count, {.is_guarded = !is_shared});
    };

    auto access = sample_.accesses.begin();
    for (const auto& [field, use, file, slot] : kind_.operands) {
      const bool is_data = address.size != 0 && file == 0 && use.read != 0 && !bracketed.has(field);
      if (is_data) address.data = input_count_;
      // A store of RZ is one of a register that holds zero.
      if (is_data && field->is_top(sample_.word)) {
        add_input({Part::Kind::kFixedNumber, nullptr, 0, use.read});
        plain_fields_.push_back(field);
      }
      if (field->is_top(sample_.word)) continue;
      if (bracketed.has(field)) {
        address.inputs |= ((1U << use.read) - 1) << input_count_;
        address.low_words |= 1U << input_count_;
      }
      if (use.read != 0) take(field, file, *access++);
      if (use.written != 0) take(field, file, *access++);
    }
    while (access != sample_.accesses.end()) take(nullptr, 0, *access++);
    for (const Part& part : kept) add_input(part);
    take_numbers(bracketed);
  }

  void take_numbers(const Bracketed& bracketed) {
    const ir::Instruction& instruction = sample_.instruction;
    const bool is_followed = instruction.target != ir::kNowhere && instruction.flow != Flow::kMark;
    int offsets = 0;
    for (const isa::Field* field : sample_.numbers) {
      if (!field->relative || !is_followed) add_input({Part::Kind::kNumber, field});
      if (bracketed.has(field)) recipe_.offset = field, ++offsets;
    }
    const auto is_narrow_number = [&](const isa::Field* field) {
      return field->notation != isa::Notation::kRegister && field->mask != recipe_.offset->mask;
    };
    if (offsets != 1 || sample_.is_relocated ||
        std::ranges::any_of(bracketed.fields, is_narrow_number)) {
      operation_.address = {};
      return;
    }
    operation_.address.mode = names_(concat(bracketed.text, decoded_.has(".E") ? "E" : ""));
    operation_.address.is_unscaled = bracketed.text.find(".X") == std::string::npos;
  }

  void name_by_bits() {
    const Generation& generation = generation_of(sample_.table.arch());
    Word bits = operation_.kind == Operation::Kind::kOpaque
                    ? with_usual_numbers(sample_.word, sample_.numbers)
                    : sample_.shape;
    for (const isa::Field* field : plain_fields_)
      bits = isa::blend(bits, field->mask, field->bits(0));
    if (decoded_.guard() != nullptr ||
        std::ranges::count(kind_.operands, 'g', &Lifter::Kind::Operand::slot) != 0)
      bits &= ~isa::bit_range(generation.guard_shift, 4);
    operation_.family = operation_.name =
        names_(concat(as_text(bytes_of(bits)), recipe_.is_never_executed ? "never" : "",
                      sample_.is_relocated ? "relocated" : ""));
  }

  const ir::Properties none_;
  const Sample& sample_;
  ir::Names& names_;
  const Lifter::Kind& kind_;
  const ir::Properties& properties_;
  const Instruction decoded_;
  Recipe recipe_;
  Operation& operation_;
  unsigned input_count_ = 0;
  std::vector<const isa::Field*> plain_fields_;  // whose zero register is left out of the name
};

}  // namespace

Word with_usual_numbers(Word word, std::span<const isa::Field* const> numbers) {
  for (const isa::Field* field : numbers) word = isa::blend(word, field->mask, kUsualBits);
  return word;
}

// A number that is zero may not show, so the word is looked at with others.
std::vector<const isa::Field*> find_numbers(const isa::Table& table, const Lifter::Kind& kind,
                                            Word word) {
  Word taken = kind.form->pattern.mask;
  for (const Lifter::Kind::Operand& operand : kind.operands) taken |= operand.field->mask;
  Word open = kind.form->field_bits & ~taken;
  for (const isa::Choice& choice : table.get(kind.form->choices)) open &= ~choice.bits;
  std::vector<const isa::Field*> numbers;
  // A mask of predicates says which registers the instruction has.
  if (kind.masked) return numbers;
  for (const Word shown : {word, isa::blend(word, open, kUsualBits)}) {
    const auto decoded = isa::decode(table, shown);
    if (!decoded || decoded->form != kind.form) continue;
    isa::for_each_atom(table, *decoded, [&](const isa::Atom& atom) {
      const isa::Field* field = atom.is_field() ? &table.field(atom) : nullptr;
      if (field == nullptr || field->notation == isa::Notation::kRegister ||
          isa::count_bits(field->mask) < kNarrowestNumber || (field->mask & taken) != 0)
        return;
      numbers.push_back(field);
      taken |= field->mask;
    });
  }
  std::ranges::sort(numbers, {}, &isa::Field::mask);
  return numbers;
}

Recipe make_recipe(const Sample& sample, Codec& codec, ir::Names& names) {
  return Maker(sample, names).run(codec);
}

}  // namespace unkern::sass
