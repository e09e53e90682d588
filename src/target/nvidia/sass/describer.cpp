#include "target/nvidia/sass/describer.h"

#include "target/nvidia/sass/hazards.h"
#include "target/nvidia/sass/kepler_control.h"
#include "target/nvidia/sass/unfinished.h"

namespace unkern::sass {
namespace {

using ir::Index, ir::Input, ir::Operation;
using Part = Recipe::Part;

// Where bank 0 has the top of a thread's stack, from each architecture on.
constexpr std::pair<unsigned, std::uint32_t> kStackTops[] = {
    {100, 0x37c}, {70, 0x28}, {50, 0x20}, {30, 0x44}};

// Shapes have no control code, so these bits are free to tell more of them apart.
constexpr Word kIsRelocated = isa::bit(kControlShift);
constexpr Word kIsOpaque = isa::bit(kControlShift + 1);
constexpr Word kHasTarget = isa::bit(kControlShift + 2);

const Recipe kNothing{{.kind = Operation::Kind::kNothing}};

bool is_misaligned(const ir::Access& access) {
  return access.count > 1 &&
         access.first % (access.first < ids::kUniform && access.count > 2 ? 4 : 2) != 0;
}

std::uint8_t scoreboards_named(const isa::Table& table, const ir::Instruction& instruction) {
  ir::Waits waits;
  if (instruction.waits.counters() != 0 && instruction.opcode->mnemonic == "DEPBAR")
    add_named_waits(table, word_of(instruction), waits);
  return waits.counters();
}

// The scoreboards that a commit adds a group to. One that flushes a command is only a fence.
std::uint8_t groups_closed_by(const ir::Function& function, Index index) {
  const ir::Instruction& instruction = function.instructions[index];
  return closes_a_group(function, index) ? instruction.result_signals | instruction.source_signals
                                         : 0;
}

// Those on which a DEPBAR counts groups of copies.
std::uint8_t find_counted(const isa::Table& table, const ir::Function& function) {
  std::uint8_t committed = 0;
  std::uint8_t named = 0;
  for (Index i = 0; i < function.instructions.size(); ++i) {
    named |= scoreboards_named(table, function.instructions[i]);
  }
  for (Index i = 0; named != 0 && i < function.instructions.size(); ++i)
    committed |= groups_closed_by(function, i);
  return committed & named;
}

}  // namespace

Describer::Shapes& Describer::shapes_of(const Lifter::Kind& kind, Word word) {
  auto& [known, recent] =
      recent_kinds_[isa::WordHash()(reinterpret_cast<std::uintptr_t>(&kind)) % kCached];
  if (known == &kind) return *recent;
  const auto [found, is_new] = shapes_.try_emplace(&kind);
  known = &kind;
  Shapes& shapes = *(recent = &found->second);
  if (!is_new) return shapes;
  shapes.numbers = find_numbers(table_, kind, word);
  for (const isa::Field* field : shapes.numbers) shapes.number_bits |= field->mask;
  for (const auto& [field, use, file, slot] : kind.operands) {
    const Word top = field->bits(field->places);
    shapes.registers.push_back({field->mask, field->is_top(top) ? top : ~Word{0}, field->bits(0)});
  }
  return shapes;
}

const Recipe& Describer::recipe_of(const ir::Function& function, const ir::Instruction& instruction,
                                   bool is_relocated) {
  const Lifter::Kind& kind = Lifter::kind_of(instruction);
  Word word = word_of(instruction) & ~generation_.reuse_bits &
              (generation_.layout.is_wide() ? ~kControlBits : isa::bit_range(0, 64));
  word |= kStayBit;
  if (!kind.form->pattern.matches(word)) word |= kShowDescriptor;
  Shapes& shapes = shapes_of(kind, word);

  Word shape = word & ~shapes.number_bits;
  // What is opaque may count from the registers that it names.
  const bool is_opaque = instruction.is_unknown || kind.properties == nullptr;
  for (const auto& [mask, top, first] : shapes.registers) {
    if (!is_opaque && (word & mask) != top) shape = isa::blend(shape, mask, first);
  }
  const Word key = shape | (is_relocated ? kIsRelocated : 0) | (is_opaque ? kIsOpaque : 0) |
                   (instruction.target != ir::kNowhere ? kHasTarget : 0);
  auto& [known, recent] = recent_shapes_[isa::WordHash()(key) % kCached];
  if (known.first == key && known.second == &shapes) return *recent;
  auto found = shapes.recipes.find(key);
  if (found == shapes.recipes.end()) {
    const Sample sample{table_,         instruction, function.accesses_of(instruction), word, shape,
                        shapes.numbers, is_relocated};
    found = shapes.recipes.emplace(key, make_recipe(sample, codec_, names_)).first;
  }
  known = {key, &shapes};
  return *(recent = &found->second);
}

void Describer::add_number(const ir::Function& function, Index index, const isa::Field& field,
                           const Remarks& remarks, ir::Semantics& semantics) {
  const ir::Instruction& instruction = function.instructions[index];
  const bool is_relocated = !remarks.relocations.empty() && remarks.relocations.contains(index);
  std::uint64_t number = field.value(word_of(instruction), is_relocated ? 0 : instruction.offset);
  const auto remark = remarks.addresses.find(index);
  const Spelled spelled = remark != remarks.addresses.end() ? remark->second : Spelled::kAsUsual;
  const bool is_marked = field.relative && instruction.flow == ir::Flow::kMark && !is_relocated;
  if (spelled == Spelled::kDistanceToStart) number = 0;
  Input low = Input::number(number);
  if (spelled == Spelled::kLabelOfLepc) low = symbol("pc");
  if (spelled == Spelled::kLabel || is_marked) {
    const Layout layout = generation_.layout.for_code(function.code);
    const bool is_line =
        layout.is_aligned(number) && layout.index(number) < function.instructions.size();
    const bool is_address = !is_marked || instruction.opcode->properties->has("reads");
    low = {!is_line     ? Input::Kind::kUnknown
           : is_address ? Input::Kind::kCodeAddress
                        : Input::Kind::kMeetingPlace,
           static_cast<Index>(layout.index(number))};
  }
  semantics.inputs.push_back(low);
  if (field.places >> 32 != 0) semantics.inputs.push_back(Input::number(number >> 32));
}

void Describer::add_statement(const ir::Function& function, Index index, const Recipe& recipe,
                              const Remarks& remarks, ir::Semantics& semantics) {
  const ir::Instruction& instruction = function.instructions[index];
  const Word word = word_of(instruction);
  ir::Statement& statement = semantics.open(recipe.operation);
  if (instruction.guard.predicate != ir::Guard::kNone)
    statement.guard = {Input::of(instruction.guard.predicate),
                       instruction.guard.is_negated ? ir::kIfFalse : ir::kIfTrue};
  if (recipe.offset != nullptr)
    statement.offset = static_cast<std::int32_t>(recipe.offset->value(word, 0));
  const auto first_of = [&](const Part& part) {
    const std::uint64_t number = part.field != nullptr ? part.field->value(word, 0) : 0;
    const bool fits =
        part.field == nullptr ||
        number + part.count <= part.field->places + (part.base == ids::kMeetingPoints);
    const ir::Access access{static_cast<ir::Register>(part.base + (fits ? number : 0)), part.count};
    if (!fits || is_misaligned(access))
      semantics.give_up(index, "names registers that are out of line");
    return access.first;
  };
  for (const Part& part : recipe.inputs) {
    if (part.kind == Part::Kind::kRegisters) {
      semantics.add_inputs(first_of(part), part.count);
    } else if (part.kind == Part::Kind::kNumber) {
      add_number(function, index, *part.field, remarks, semantics);
    } else if (part.kind == Part::Kind::kFixedNumber) {
      semantics.inputs.insert(semantics.inputs.end(), part.count, Input::number(part.base));
    } else {
      const std::uint32_t offset = part.field->value(word, 0) & 0xfffff;
      if (offset % (4 * part.count) != 0)
        semantics.give_up(index, "reads a constant that is out of line");
      for (unsigned i = 0; i < part.count; ++i)
        semantics.inputs.push_back(Input::constant(part.base, offset + 4 * i));
    }
  }
  for (const Part& part : recipe.results) semantics.add_results(first_of(part), part.count);
  if (!recipe.obstacle.empty()) semantics.give_up(index, std::string(recipe.obstacle));
  semantics.banks |= recipe.banks;
}

void Describer::describe_launch(const ir::Function& function, ir::Semantics& semantics) const {
  semantics.threads_part = true;
  for (ir::Register id = 0; id <= ids::kConditionCode; ++id) {
    if (ids::is_per_warp(id)) semantics.per_warp.insert(id);
  }
  if (!function.is_entry) semantics.arguments.insert(0, ir::RegisterSet::kSize);
  const auto* top = std::ranges::find_if(
      kStackTops, [&](auto one) { return sm_number(table_.arch()) >= one.first; });
  semantics.has_own_frame = top != std::end(kStackTops);
  if (semantics.has_own_frame) semantics.stack_top = Input::constant(0, top->second);
  if (generation_.layout.for_code(function.code).scheduling != Scheduling::kByte) return;
  for (const ir::Instruction& instruction : function.instructions)
    semantics.unchecked_stalls.push_back(kepler::incautious_byte(word_of(instruction)));
}

ir::Semantics Describer::describe(const ir::Function& function, const Remarks& remarks) {
  ir::Semantics semantics;
  semantics.reserve(function.instructions.size());
  describe_launch(function, semantics);
  const std::uint8_t counted = find_counted(table_, function);
  for (Index i = 0; i < function.instructions.size(); ++i) {
    const ir::Instruction& instruction = function.instructions[i];
    const Lifter::Kind& kind = Lifter::kind_of(instruction);
    if (kind.form == nullptr) semantics.give_up(i, "is a raw word");
    const auto relocation = remarks.relocations.find(i);
    const Recipe* recipe =
        kind.form != nullptr
            ? &recipe_of(function, instruction, relocation != remarks.relocations.end())
            : &kNothing;
    const bool is_fence = recipe->operation.writes == ir::resources::kEverything;
    // `check` answers for a wait that is only for registers.
    if (is_fence && kind.properties != nullptr && kind.properties->value_of("computes") == "wait" &&
        (scoreboards_named(table_, instruction) & counted) == 0)
      recipe = &kNothing;
    add_statement(function, i, *recipe, remarks, semantics);

    if (relocation != remarks.relocations.end())
      std::ranges::copy(relocation->second, std::back_inserter(semantics.inputs));
    if (kind.mnemonic.ends_with("LEPC") && !kind.form->has_code_address)
      semantics.inputs.push_back(remarks.has_doubts ? Input::number(instruction.offset)
                                                    : symbol("pc"));
    if (kind.is_warpgroup_product()) {
      for (const ir::Access& access : function.accesses_of(instruction)) {
        if (access.first < ids::kUniform) semantics.held.insert(access.first, access.count);
      }
    }
    if (const std::uint8_t groups = counted != 0 ? groups_closed_by(function, i) & counted : 0)
      semantics.inputs.push_back(Input::number(groups));
    semantics.close();
  }
  find_unfinished(function, semantics);
  return semantics;
}

}  // namespace unkern::sass
