#include "listing/analyser.h"

#include "input/impl.h"
#include "input/walk.h"
#include "listing/bank_addresses.h"
#include "support/strings.h"
#include "target/amdgpu/gcn/hazards.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/sass/hazards.h"

namespace unkern::listing {
namespace {

class NvidiaAnalysis : public Analysis {
 public:
  NvidiaAnalysis(sass::Effects& effects, std::unique_ptr<sass::Code> code,
                 const sass::Surroundings& surroundings)
      : Analysis(effects.read(*code, surroundings)), effects_(effects), code_(std::move(code)) {}

  std::string text_of(analysis::StepIndex step) const override {
    const std::string text =
        isa::vendor_text(effects_.table(), code_->word(step), code_->address(step))
            .value_or(".inst");
    return std::string(trim(text));
  }
  std::uint32_t entry_of(analysis::StepIndex step) const override {
    return code_->layout.entry(step);
  }
  analysis::Verdict find_hazards(const analysis::Namer& name) const override {
    return sass::find_hazards(effects_, *code_, program, graph, name);
  }

 private:
  sass::Effects& effects_;
  std::unique_ptr<sass::Code> code_;
};

class AmdAnalysis : public Analysis {
 public:
  AmdAnalysis(gcn::Effects& effects, Bytes code, analysis::Program of)
      : Analysis(std::move(of)), effects_(effects), code_(code) {}

  std::string text_of(analysis::StepIndex step) const override {
    TextBuffer text;
    const gcn::Printer& printer = effects_.printer();
    printer.print_llvm(printer.decoder().decode(code_.subspan(program.steps[step].offset)), text);
    return std::string(trim(text.view()));
  }
  analysis::Verdict find_hazards(const analysis::Namer& name) const override {
    return gcn::find_hazards(effects_, program, graph, name);
  }

 private:
  const gcn::Effects& effects_;
  Bytes code_;
};

// A jump whose targets no attribute lists may lead to any code address that its bank holds.
void add_other_jumps(
    const isa::Table& table, const sass::Code& code, sass::Surroundings& surroundings,
    const std::function<std::vector<std::uint32_t>(sass::Roles&)>& find_addresses) {
  sass::Roles roles(table);
  std::optional<std::vector<std::uint32_t>> addresses;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (roles.of(code.word(i)) != sass::Role::kJumpTable ||
        surroundings.jump_targets.contains(code.offset(i)))
      continue;
    if (!addresses) addresses = find_addresses(roles);
    surroundings.jump_targets[code.offset(i)] = *addresses;
  }
}

sass::Surroundings surroundings_of(const Module& module, const Kernel& kernel,
                                   const isa::Table& table, const sass::Code& code) {
  const nvidia::EditableCubin& cubin = module.impl().parts().cubin;
  const std::size_t index = kernel.number - 1;
  sass::Surroundings found{.jump_targets = cubin.branch_targets(index),
                           .name = kernel.name,
                           .registers = kernel.registers};
  for (const InnerFunction& function : kernel.functions)
    found.functions.emplace_back(function.offset, function.name);
  for (const std::size_t section : {cubin.kernels[index].rel, cubin.kernels[index].rela}) {
    if (section == 0) continue;
    for (const elf::Relocation& relocation : cubin.elf.sections[section].relocations())
      found.relocated.push_back(relocation.offset);
  }
  std::ranges::sort(found.relocated);
  add_other_jumps(table, code, found, [&](sass::Roles& roles) {
    std::vector<std::uint32_t> targets;
    const sass::CodeAddresses addresses = sass::find_addresses(table, roles, code, found.relocated);
    const BankAddresses bank = find_bank_addresses(cubin, index, table, code, addresses);
    for (const auto& [offset, target] : bank.targets) targets.push_back(target);
    if (!bank.doubts.empty()) targets.push_back(code.end());
    return targets;
  });
  return found;
}

sass::Surroundings surroundings_of(const KernelDraft& draft, const sass::Code& code) {
  sass::Surroundings found;
  if (draft.registers) found.registers = draft.registers->value;
  for (const auto& [label, offset] : draft.functions) {
    if (label.starts_with('$')) found.functions.emplace_back(offset, label);
  }
  std::ranges::sort(found.functions);
  for (const RelocationDraft& relocation : draft.relocations)
    found.relocated.push_back(relocation.offset);
  std::ranges::sort(found.relocated);
  for (const AttributeDraft& attribute : draft.attributes)
    nvidia::add_branch_targets({attribute.format, attribute.id, attribute.value},
                               {code.end(), code.layout.word_size}, found.jump_targets);
  add_other_jumps(draft.table.value().impl(), code, found, [&](sass::Roles& /*roles*/) {
    std::vector<std::uint32_t> targets;
    const Bytes bank = draft.own_bank ? Bytes(draft.own_bank->value) : Bytes();
    for (std::size_t at = 0; unkern::fits(bank, at, sizeof(std::uint32_t));
         at += sizeof(std::uint32_t)) {
      const auto word = read_at<std::uint32_t>(bank, at, "a word");
      if (word != 0 && std::ranges::binary_search(draft.labelled, word)) targets.push_back(word);
    }
    return targets;
  });
  return found;
}

}  // namespace

analysis::Verdict Analysis::find_hazards() const {
  return find_hazards([&](analysis::StepIndex step) {
    return concat("the ", mnemonic_of(step), " at ", Hex{program.steps[step].offset});
  });
}

std::string Analysis::mnemonic_of(analysis::StepIndex step) const {
  const std::string text = text_of(step);
  std::string_view rest = text;
  if (rest.starts_with('@')) take_until(rest, ' ');
  rest = trim(rest);
  return std::string(rest.substr(0, rest.find_first_of(" .", 1)));
}

analysis::Program read_program(gcn::Effects& effects, Bytes code,
                               std::span<const amdgpu::Extent> data) {
  const gcn::Decoder& decoder = effects.printer().decoder();
  std::vector<gcn::Effects::Placed> instructions;
  instructions.reserve(code.size() / 4);
  bool reads_counter = false;
  const auto add = [&](std::uint64_t offset, const gcn::Instruction& instruction) {
    instructions.push_back({offset, instruction});
    reads_counter |= instruction.role == gcn::Role::kGetPc || instruction.role == gcn::Role::kAddPc;
  };
  amdgpu::for_each_instruction(decoder, code, data, add,
                               [&](amdgpu::Extent extent) { add(extent.offset, {}); });
  std::map<std::uint64_t, std::uint64_t> far_targets;
  if (reads_counter) {
    for (const amdgpu::Reference& reference : amdgpu::find_references(decoder, code, data).list) {
      if (reference.field.kind != amdgpu::Field::Kind::kBranch && reference.target < code.size())
        far_targets[reference.instruction] = reference.target;
    }
  }
  return effects.read(instructions, code.size(), far_targets);
}

sass::Effects& Analyser::effects_for(const Table& table) {
  auto& [owner, effects] =
      nvidia_.try_emplace(table.arch(), Entry<sass::Effects>{table}).first->second;
  if (!effects) effects = std::make_unique<sass::Effects>(owner.impl());
  return *effects;
}

gcn::Effects& Analyser::effects_for(const Table& table, gcn::Wave wave) {
  if (!table.gcn()->processor().has(wave)) wave = table.gcn()->processor().default_wave();
  auto& [owner, effects] =
      amd_.try_emplace({table.arch(), wave}, Entry<gcn::Effects>{table}).first->second;
  if (!effects) effects = std::make_unique<gcn::Effects>(*owner.gcn(), wave);
  return *effects;
}

std::unique_ptr<Analysis> Analyser::analyse(const Module& module, const Kernel& kernel) {
  auto known = tables_.find(module.arch());
  if (known == tables_.end())
    known = tables_.emplace(module.arch(), choose_table(table_, module.arch())).first;
  const Table& table = known->second;
  if (table.gcn() == nullptr) {
    sass::Effects& effects = effects_for(table);
    auto code = std::make_unique<sass::Code>(effects.generation(), kernel.code);
    const sass::Surroundings surroundings = surroundings_of(module, kernel, effects.table(), *code);
    return std::make_unique<NvidiaAnalysis>(effects, std::move(code), surroundings);
  }
  const std::optional<amdgpu::CodeObject>& object = module.impl().code_object;
  gcn::Effects& effects = effects_for(table, static_cast<gcn::Wave>(kernel.wave_size));
  analysis::Program program =
      read_program(effects, kernel.code,
                   object ? std::span(object->functions[kernel.number - 1].data)
                          : std::span<const amdgpu::Extent>());
  program.entries[0].name = kernel.name;
  return std::make_unique<AmdAnalysis>(effects, kernel.code, std::move(program));
}

std::unique_ptr<Analysis> Analyser::analyse(const KernelDraft& draft) {
  if (draft.function) {
    gcn::Effects& effects = effects_for(draft.table.value(), draft.function->wave);
    return std::make_unique<AmdAnalysis>(effects, draft.code(),
                                         read_program(effects, draft.code(), draft.function->data));
  }
  auto code = std::make_unique<sass::Code>(draft.layout, draft.words);
  const sass::Surroundings surroundings = surroundings_of(draft, *code);
  return std::make_unique<NvidiaAnalysis>(effects_for(draft.table.value()), std::move(code),
                                          surroundings);
}

}  // namespace unkern::listing
