#include "driver/passes/linker.h"

#include "analysis/forward.h"
#include "driver/passes/growth.h"
#include "driver/passes/rename.h"
#include "ir/register_rules.h"
#include "ir/target.h"
#include "support/fail.h"
#include "support/rounding.h"
#include "support/strings.h"
#include "target/module_data.h"
#include "text/lines.h"
#include "text/operands.h"

namespace unkern::passes {
namespace {

using ir::RegisterSet;

/// What a function does to its caller's registers, with all that it calls.
struct Footprint {
  RegisterSet named;
  RegisterSet inputs;  // it reads them where it cannot have written them
  RegisterSet destroyed;
  std::uint32_t frame = 0;
};

struct Written {
  RegisterSet maybe;

  bool absorb(const Written& other) { return std::exchange(maybe, maybe | other.maybe) != maybe; }
  void resume(const Written& /*at_call*/) {}
};

Footprint footprint_of(const ir::Function& function) {
  Footprint own;
  const auto accessed = [&](ir::Index at, bool writes) {
    RegisterSet set;
    for (const ir::Access& access : function.accesses_of(function.instructions[at])) {
      if (access.writes == writes && access.slot != ir::kAssumed)
        set.insert(access.first, access.count);
    }
    return set;
  };
  for (ir::Index at = 0; at < function.instructions.size(); ++at) {
    own.destroyed |= accessed(at, true);
    own.named |= accessed(at, false);
  }
  own.named |= own.destroyed;
  if (function.is_entry) return own;
  analysis::for_each_state(
      function, Written(), [&](ir::Index at, Written& state) { state.maybe |= accessed(at, true); },
      [&](ir::Index at, const Written& state) { own.inputs |= accessed(at, false) - state.maybe; });
  return own;
}

class Linker {
 public:
  Linker(ir::Target& target, const Module& module)
      : target_(target), rules_(target.call_rules()), module_(module) {
    linkage_.convention = rules_.convention();
  }

  Linkage run(const Kernel& callee, ir::Placed caller, std::optional<std::uint32_t> frame) && {
    const ir::Convention& convention = linkage_.convention;
    // Where registers are renamed, each callee has its own copies of what it calls.
    if (!convention.shares_code)
      suffix_ = concat("$", digest_text(digest_of(module_.bytes()) + callee.number));
    const auto [name, footprint] = link(callee);
    if (!frame && rules_.frame_of(callee)) frame = footprint.frame;
    const bool has_stack = (footprint.inputs & convention.stack) != RegisterSet();
    if (!frame) frame = has_stack ? bound_frame(callee) : 0;

    std::map<ir::Register, ir::Register> renaming;
    if (!convention.shares_code) {
      ir::Function kernel = target_.lift(caller);
      kernel.is_entry = true;
      renaming = rules_.renaming(footprint.named | convention.link, footprint_of(kernel).named);
    }
    const auto list = [&](const RegisterSet& set) {
      std::string names;
      set.for_each([&](ir::Register id) {
        if (renaming.contains(id)) id = renaming.at(id);
        if (std::ranges::any_of(target_.register_rules().classes(),
                                [&](const ir::RegisterClass& kind) { return kind.has(id); }))
          put(names, " ", machine_->name_of(id));
      });
      return names;
    };
    const std::string effects = concat(
        ".call ", std::max(*frame, has_stack ? 1U : 0U), ", destroys", list(footprint.destroyed),
        ", reads", list(has_stack ? convention.link | convention.stack : convention.link),
        Linkage::kArgumentsHere);
    linkage_.call = renamed(rules_.call(name, effects), renaming);
    for (Linkage::Function& function : linkage_.functions)
      function.lines = renamed(function.lines, renaming);
    linkage_.caller = {caller.kernel.image, caller.kernel.number};
    return std::move(linkage_);
  }

 private:
  using Linked = std::pair<std::string, Footprint>;

  struct Visit : ir::Import {
    explicit Visit(Linker& of) : linker(of) {}

    std::string function(std::string_view callee) override {
      const std::span<const Kernel> all = module->kernels();
      const auto found = std::ranges::find(all, callee, &Kernel::name);
      if (found == all.end()) fail("it calls ", quote_name(callee), ", which its module lacks");
      const auto& [label, footprint] = linker.link(*found);
      callees.named |= footprint.named;
      callees.destroyed |= footprint.destroyed;
      callees.inputs |= footprint.inputs & linker.linkage_.convention.stack;
      callees.frame = std::max(callees.frame, footprint.frame);
      return label;
    }

    std::string variable(std::string_view symbol) override {
      const std::optional<ir::Variable> found = target::export_variable(*module, symbol);
      if (!found) return std::string(symbol);
      std::string line = directive_of(*found);
      if (std::ranges::count(variables, line) == 0) variables.push_back(std::move(line));
      return found->name;
    }

    Linker& linker;
    Footprint callees;
    std::vector<std::string> variables;
  };

  const Linked& link(const Kernel& kernel) {
    constexpr std::size_t kMostFunctions = 256;
    const auto [entry, is_new] = linked_.try_emplace(kernel.number);
    std::optional<Linked>& linked = entry->second;
    if (!is_new && !linked) fail("it calls ", quote_name(kernel.name), " recursively");
    if (linked_.size() > kMostFunctions) fail("it calls more than ", kMostFunctions, " functions");
    if (is_new)
      linked = within([&] { return quote_name(kernel.name); }, [&] { return take(kernel); });
    return linked.value();
  }

  Linked take(const Kernel& kernel) {
    constexpr std::uint32_t kStackAlignment = 16;
    const ir::Convention& convention = linkage_.convention;
    if (kernel.is_entry) fail("it is a kernel, and no device function");
    Visit visit(*this);
    visit.module = &module_;
    visit.kernel = &kernel;
    visit.name = concat(ir::kLinkedPrefix, kernel.name, suffix_);
    visit.lifted = target_.lift({module_, kernel});
    visit.lifted.is_entry = false;
    machine_ = visit.lifted.machine;
    check_instructions(visit.lifted.instructions);

    TextBuffer printed;
    target_.print({module_, kernel}, {}, printed);
    const Source source(printed.view(), std::string(kernel.name));
    const std::string_view code = source.code();
    Faults faults;
    cut_lines(code.substr(code.find('\n', code.find(".kernel "))), target_.vendor.syntax().lines,
              visit.listed, faults);
    source.report(std::move(faults.list));
    std::string lines = rules_.translate(visit);
    linkage_.functions.push_back({visit.name, std::move(lines), std::move(visit.variables)});

    Footprint own = footprint_of(visit.lifted);
    (own.inputs & convention.hidden_arguments).for_each([&](ir::Register id) {
      fail("it expects a hidden argument in ", machine_->name_of(id),
           ", such as an index of its work-item or workgroup");
    });
    // A register is taken to be put back only if the function has looked at its old value.
    (own.destroyed |= visit.callees.destroyed) -= convention.preserved & own.inputs;
    own.named |= visit.callees.named;
    own.inputs |= visit.callees.inputs;
    own.frame =
        align_up(rules_.frame_of(kernel).value_or(0), kStackAlignment) + visit.callees.frame;
    return {visit.name, own};
  }

  void check_instructions(std::span<const ir::Instruction> instructions) const {
    // NVIDIA's code for a generic address asks which space that is in, and has a path for each.
    const bool is_generic = std::ranges::any_of(
        instructions, [](const ir::Instruction& one) { return one.opcode->mnemonic == "QSPC"; });
    for (const ir::Instruction& instruction : instructions) {
      if (instruction.is_unknown && instruction.flow == ir::Flow::kNext)
        fail("what its instruction at ", Hex{instruction.offset}, " does is not known");
      if (!is_generic && target_.may_access(*instruction.opcode, "shared"))
        fail("it uses shared memory");
    }
  }

  // A kernel's frame includes those of its callees.
  std::uint32_t bound_frame(const Kernel& callee) {
    std::uint32_t most = 0;
    for (const Kernel& kernel : module_.kernels()) {
      if (kernel.is_entry && kernel.stack_size && target_.may_call({module_, kernel}, callee))
        most = std::max(most, kernel.frame_size);
    }
    if (most == 0)
      fail(quote_name(callee.name),
           ": its module does not say how large its frame is; give `frame`",
           " the ScratchSize that `clang -S` prints");
    return most;
  }

  std::string renamed(std::string_view lines,
                      const std::map<ir::Register, ir::Register>& renaming) const {
    if (renaming.empty()) return std::string(lines);
    const ir::Syntax& syntax = target_.vendor.syntax();
    const auto rename = [&](ir::Operand& operand) {
      std::vector<std::string> firsts;
      for (const ir::RegisterRange& range : operand.registers) {
        const auto found = range.first && range.file != "SB"
                               ? renaming.find(register_named(*machine_, range.names()[0]))
                               : renaming.end();
        firsts.push_back(found != renaming.end() ? machine_->name_of(found->second) : "");
      }
      operand.move_registers(firsts);
    };
    std::string text;
    for (const std::string_view line : split(lines, '\n')) {
      if (line.starts_with('.') || line.ends_with(':')) {
        put(text, line, "\n");
        continue;
      }
      ir::Parts parts = parse_parts(syntax, line);
      if (parts.guard) rename(*parts.guard);
      std::ranges::for_each(parts.operands, rename);
      put(text, print_parts(syntax, parts), "\n");
    }
    return text;
  }

  ir::Target& target_;
  const ir::CallRules& rules_;
  const Module& module_;
  std::string suffix_;  // of the new names
  const ir::Machine* machine_ = nullptr;
  std::map<std::size_t, std::optional<Linked>> linked_;  // none while it is being linked
  Linkage linkage_;
};

}  // namespace

Linkage link_function(ir::Target& target, ir::Placed callee, ir::Placed caller,
                      std::optional<std::uint32_t> frame) {
  if (!caller.kernel.is_entry)
    fail("only a kernel can be given calls, and this is a device function");
  // Code for sm_90 serves sm_90a, and code for gfx90a serves gfx90a:xnack+.
  if (!caller.module.arch().starts_with(callee.module.arch()))
    fail(quote_name(callee.kernel.name), " is for ", callee.module.arch(), ", and this kernel for ",
         caller.module.arch());
  if (caller.kernel.wave_size != callee.kernel.wave_size)
    fail(quote_name(callee.kernel.name), " is for waves of ", callee.kernel.wave_size,
         ", and this kernel for waves of ", caller.kernel.wave_size);
  return Linker(target, callee.module).run(callee.kernel, caller, frame);
}

}  // namespace unkern::passes
