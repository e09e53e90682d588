// Reading the text that a pass inserts: its macros, its own names, and whether it can go in.

#include "driver/passes/code.h"
#include "support/fail.h"
#include "target/dialects.h"
#include "text/expansion.h"
#include "text/lines.h"
#include "transform/registers/allocate.h"
#include "transform/registers/virtual_code.h"

namespace unkern::passes {

Code::Fragment Code::cut_fragment(std::string_view text, std::string_view replaced,
                                  bool may_have_numbers) {
  const Expansion expansion(
      text,
      {.name = "the new text",
       .default_arch = std::string(target_.table ? target_.table->arch() : "")},
      target::dialect_of, Expansion::When::kAlways);
  const Source* source = &expansion.source();
  std::optional<Source> other;
  std::string_view code;
  ir::Function function;
  Faults faults;
  const auto cut = [&] {
    code = keep(std::string(source->code()));
    function.instructions.clear();
    function.marks.clear();
    cut_lines(code, syntax().lines, function, faults = {});
  };
  cut();
  LocalNames::Renaming names = names_.rename(function.marks);
  std::optional<std::string> renamed;
  faults.attempt([&] { renamed = names_.apply(code, names, replaced); });
  if (renamed) {
    source = &other.emplace(*renamed, source->name());
    cut();
  }

  std::unordered_set<std::string_view> labels;
  for (const ir::Mark& mark : function.marks) {
    const char* place = mark.text.data();
    if (!mark.is_label && !transform::is_allocators(mark)) {
      faults.list.push_back(
          {place, "only instructions and labels can be inserted, and directives about registers"});
    } else if (mark.is_label && !labels.insert(mark.text).second) {
      faults.list.push_back({place, concat("the label `", mark.text, "` is defined twice")});
    }
  }
  for (const ir::Instruction& instruction : function.instructions) {
    const std::string_view own = trim(instruction.text.substr(0, instruction.text.find(';')));
    if (!may_have_numbers && target_.leads_to_a_number(own))
      faults.list.push_back(
          {instruction.line(),
           "a number would not follow later edits; insert a label, and branch to that"});
  }
  function.lines = code;
  const bool needs_allocation = transform::needs_allocation(function);
  if (needs_allocation && faults.list.empty()) check_virtual_lines(function, faults);
  for (Fault& fault : faults.list) {
    const bool is_own =
        !std::less<>()(fault.at, code.data()) && std::less<>()(fault.at, code.data() + code.size());
    fault.at = source->code().data() + (is_own ? fault.at - code.data() : 0);
  }
  within([&] { return name(); }, [&] { source->report(std::move(faults.list)); });

  const auto declarations = std::ranges::stable_partition(function.marks, [](const ir::Mark& mark) {
    return !transform::is_directive(mark, transform::kRegisterDirective) &&
           !transform::is_directive(mark, transform::kMaxRegisters);
  });
  Marks hoisted(declarations.begin(), declarations.end());
  function.marks.resize(function.marks.size() - hoisted.size());
  Fragment fragment = fragment_of(function);
  fragment.declarations = std::move(hoisted);
  fragment.names = std::move(names);
  fragment.needs_allocation = needs_allocation;
  return fragment;
}

// They are assembled with stand-ins for their registers, and for the kernel's labels.
void Code::check_virtual_lines(const ir::Function& lines, Faults& faults) {
  ir::Function function = blank_function();
  function.at = lines.lines.data();
  function.wave_size = kernel_.wave_size;
  function.instructions = lines.instructions;
  std::unordered_set<std::string_view> named;
  for (const ir::Instruction& instruction : lines.instructions) {
    for (std::string_view rest = instruction.text; !rest.empty();) {
      const std::string_view name =
          rest.substr(0, std::max({transform::virtual_name_size(rest), name_size(rest), 1UL}));
      rest.remove_prefix(name.size());
      const bool is_virtual = name[0] == '%';
      const std::string_view known = is_virtual ? names_.declaration_of(name)
                                     : name.size() > 1 && names_.is_label(name) ? name
                                                                                : "";
      if (!known.empty() && named.insert(name).second)
        function.marks.push_back({0, known, !is_virtual});
    }
  }
  function.marks.insert(function.marks.end(), lines.marks.begin(), lines.marks.end());
  transform::VirtualCode code(function, faults);
  if (faults.list.empty() && !function.instructions.empty()) code.lift(faults);
}

std::string Code::new_register(std::string_view kind, unsigned width) {
  if (!is_bare_name(kind)) fail(name(), ": `", printable(kind), "` is no class of registers");
  std::string fresh = names_.fresh(concat("%", kind));
  splice(0, concat(transform::kRegisterDirective, " ", fresh, ", ", kind, ", ", width),
         Placement::kBefore);
  return fresh;
}

}  // namespace unkern::passes
