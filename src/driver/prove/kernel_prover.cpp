#include "driver/prove/kernel_prover.h"

#include "analysis/proof/proof.h"
#include "analysis/proof/timing.h"
#include "target/module_data.h"

namespace unkern::proving {
namespace {

/// The lines of a function's instructions, found when the first is asked for.
class Lines {
 public:
  Lines(const Version& version, const ir::Function& lifted) : version_(version), lifted_(lifted) {}

  // Installing may have moved an instruction, and then it has no line.
  std::string operator()(ir::Index index) {
    if (!version_.listed) return "";
    const auto [function, source] = version_.listed();
    if (function == nullptr || source == nullptr) return "";
    if (!listed_) listed_.emplace(*function).target->lift(*listed_);
    const ir::Instruction& own = lifted_.instructions[index];
    const ir::Index same = listed_->index_at(own.offset);
    if (same == ir::kNowhere ||
        listed_->instructions[same].opcode->mnemonic != own.opcode->mnemonic)
      return "";
    return source->name(listed_->instructions[same].line());
  }

 private:
  const Version& version_;
  const ir::Function& lifted_;
  std::optional<ir::Function> listed_;
};

const ir::Function* listed_without_module(const Version& version) {
  return version.lacks_module && version.listed ? version.listed().first : nullptr;
}

// What it says of its module counts only for a kernel that uses that.
std::string compare_contracts(ir::Target& target, const Version& old, const Version& fresh,
                              bool uses_module) {
  const Kernel& a = old.kernel;
  const Kernel& b = fresh.kernel;
  if (a.is_entry != b.is_entry) return "only one of the two is a kernel that the host launches";
  const auto is_alike = [](const Parameter& one, const Parameter& other) {
    return one.offset == other.offset && one.size == other.size && one.kind == other.kind;
  };
  if (!std::ranges::equal(a.parameters, b.parameters, is_alike)) return "it has other parameters";
  if (target.declared_threads({old.module, a}) != target.declared_threads({fresh.module, b}))
    return "it declares another size of block";
  if (a.shared != b.shared)
    return concat("it has ", b.shared, " bytes of shared memory, and the original ", a.shared);
  const ir::Contract before = target.contract_of({old.module, a}, listed_without_module(old));
  const ir::Contract after = target.contract_of({fresh.module, b}, listed_without_module(fresh));
  for (const auto& [own, other] : {std::tie(after, before), std::tie(before, after)}) {
    for (const auto& [name, value] : own) {
      const auto twin = other.find(name);
      if (!value || (!uses_module && name.starts_with("module's"))) continue;
      if (twin == other.end() || (twin->second && twin->second != value))
        return concat("its ", name, " differs");
    }
  }
  const std::vector<ir::Contradiction> now = target.find_contradictions({fresh.module, b}, true);
  if (!now.empty() && now.size() > target.find_contradictions({old.module, a}, true).size())
    return now[0].problem;
  return "";
}

std::string compare_data(const Module& old, const Module& fresh) {
  std::multimap<std::string, target::Datum> had;
  for (target::Datum& datum : target::data_of(old)) had.emplace(datum.name, std::move(datum));
  for (const target::Datum& datum : target::data_of(fresh)) {
    const auto same = had.lower_bound(datum.name);
    if (same == had.end() || same->first != datum.name) continue;
    if (same->second != datum) return concat("its module's ", quote_name(datum.name), " differs");
    had.erase(same);
  }
  return had.empty() ? "" : concat("its module lacks ", quote_name(had.begin()->first));
}

}  // namespace

Proof unproved(const Module& module, const Kernel& kernel, std::string why) {
  return {std::string(kernel.name), kernel.id(), module.arch(), false, {}, std::move(why)};
}

KernelProver::Outcome KernelProver::prove_alone(const Version& old, const Version& fresh) {
  if (old.module.arch() != fresh.module.arch())
    return {
        {},
        concat("it is for ", fresh.module.arch(), ", and the original for ", old.module.arch())};
  ir::Target& target = targets_.of(fresh.module);
  if (!target.table) return {{}, "its file does not say its processor"};
  if (old.kernel.wave_size != fresh.kernel.wave_size) return {{}, "its waves have another size"};
  ir::Function before = target.lift({old.module, old.kernel});
  ir::Function after = target.lift({fresh.module, fresh.kernel});
  before.is_entry = old.kernel.is_entry;
  after.is_entry = fresh.kernel.is_entry;
  const ir::Semantics old_semantics =
      target.semantics_of(before, ir::Placed{old.module, old.kernel});
  const ir::Semantics new_semantics =
      target.semantics_of(after, ir::Placed{fresh.module, fresh.kernel});
  Outcome outcome{.uses_module = old_semantics.uses_module || new_semantics.uses_module};
  outcome.may_call =
      outcome.uses_module || std::ranges::any_of(after.instructions, &ir::Instruction::is_unknown);
  outcome.objection = compare_contracts(target, old, fresh, outcome.uses_module);
  if (const std::uint32_t added = new_semantics.banks & ~old_semantics.banks;
      added != 0 && outcome.objection.empty())
    outcome.objection =
        concat("it reads constant bank ", std::countr_zero(added), ", and the original does not");
  if (!outcome.objection.empty()) return outcome;

  Lines old_lines(old, before);
  Lines new_lines(fresh, after);
  const proof::Subjects subjects = {
      {{before, old_semantics, old.kernel.frame_size, std::ref(old_lines)},
       {after, new_semantics, fresh.kernel.frame_size, std::ref(new_lines)}}};
  auto difference = proof::find_difference(subjects);
  if (!difference) difference = proof::find_new_hazard(subjects);
  if (!difference) return outcome;
  if (difference->index < after.instructions.size())
    outcome.offset = after.instructions[difference->index].offset;
  outcome.objection = std::move(difference->message);
  return outcome;
}

// Each is proved by itself, with its own calls taken on trust. That is sound for recursion too.
std::vector<std::pair<const Kernel*, std::string>> KernelProver::find_doubtful_functions(
    const Module& old, const Module& fresh) {
  std::multimap<std::string_view, const Kernel*> had;
  for (const Kernel& kernel : old.kernels()) {
    if (!kernel.is_entry) had.emplace(kernel.name, &kernel);
  }
  std::vector<std::pair<const Kernel*, std::string>> doubtful;
  for (const Kernel& kernel : fresh.kernels()) {
    if (kernel.is_entry) continue;
    const auto same = had.lower_bound(kernel.name);
    const bool is_there = same != had.end() && same->first == kernel.name;
    std::string objection =
        is_there ? prove_alone({old, *had.extract(same).mapped()}, {fresh, kernel}).objection
                 : "the original's module has no such function";
    if (!objection.empty()) doubtful.emplace_back(&kernel, std::move(objection));
  }
  return doubtful;
}

std::string KernelProver::compare_modules(const Version& old, const Version& fresh,
                                          const Outcome& outcome) {
  if (!outcome.may_call) return "";
  if (!modules_ || &modules_->old.impl() != &old.module.impl() ||
      &modules_->fresh.impl() != &fresh.module.impl())
    modules_ = {old.module, fresh.module};
  if (!old.lacks_module && !fresh.lacks_module) {
    if (!modules_->data_difference)
      modules_->data_difference = compare_data(old.module, fresh.module);
    if (!modules_->data_difference->empty()) return *modules_->data_difference;
  }
  if (!modules_->doubtful_functions)
    modules_->doubtful_functions = find_doubtful_functions(old.module, fresh.module);
  for (const auto& [function, objection] : *modules_->doubtful_functions) {
    const bool is_unlisted =
        old.lacks_module &&
        std::ranges::count(old.module.kernels(), function->name, &Kernel::name) == 0;
    if (!is_unlisted && targets_.of(fresh.module).may_call({fresh.module, fresh.kernel}, *function))
      return concat("it may call ", quote_name(function->demangled()),
                    ", which is not proved: ", objection);
  }
  return "";
}

Proof KernelProver::prove(const Version& old, const Version& fresh) try {
  Outcome outcome = prove_alone(old, fresh);
  if (outcome.objection.empty()) outcome.objection = compare_modules(old, fresh, outcome);
  Proof proof = unproved(fresh.module, fresh.kernel, std::move(outcome.objection));
  proof.offset = outcome.offset;
  proof.proved = proof.message.empty();
  if (proof.proved) proof.message = "it computes the same";
  return proof;
} catch (const Unsupported& error) {
  return unproved(fresh.module, fresh.kernel, error.what());
}

}  // namespace unkern::proving
